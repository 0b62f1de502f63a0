// The service worker. It only opens the page of a notification that was clicked.

globalThis.addEventListener("notificationclick", (event) => {
  event.notification.close();
  event.waitUntil(clients.openWindow(event.notification.data));
});
