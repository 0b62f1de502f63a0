// Telling the reader that somebody needs them: in the tab's title, in its icon, and by a notification.

import { Refusal, say, within } from "./server.js";

const WANTED = "diffwalker-notify";

const icon = document.getElementById("icon");
const canNotify = "Notification" in window && "serviceWorker" in navigator;

let title = document.title;
let needs = null;

const isNotifying = () => canNotify && Notification.permission === "granted" && localStorage.getItem(WANTED) === "1";

export function setTitle(wanted = title) {
  title = wanted;
  document.title = needs?.length ? `(${needs.length}) ${needs[0].words} · ${title}` : title;
}

/** `now` is all that needs the reader: each has an `id`, `words` and a `url`. */
export function showNeeds(now) {
  const known = needs && new Set(needs.map((need) => need.id));
  needs = now;
  setTitle();
  const href = new URL(needs.length ? "icon-needs.svg" : "icon.svg", import.meta.url).href;
  if (icon.href !== href) icon.href = href;
  if (known && isNotifying() && !document.hasFocus()) needs.filter((need) => !known.has(need.id)).forEach(notify);
}

/** The most pressing need after those of this page's workspace. */
export function nextNeed() {
  const own = needs.findIndex(({ url }) => url.replace(/\/[^/]+$/, "") === within(""));
  return needs[own + 1] ?? needs[0];
}

/** A phone shows notifications only through a service worker. The tag makes one of those that several tabs send. */
async function notify({ id, words, url }) {
  const registration = await navigator.serviceWorker.register(new URL("notified.js", import.meta.url));
  const worker = registration.installing ?? registration.waiting;
  while (!registration.active) await new Promise((resolve) => worker.addEventListener("statechange", resolve));
  await registration.showNotification("diffwalker", { body: words, tag: id, data: url, icon: icon.href });
}

export function showNotifySwitch() {
  for (const button of document.querySelectorAll('[data-action="notify"][aria-pressed]')) {
    button.hidden = !canNotify;
    button.setAttribute("aria-pressed", isNotifying());
  }
}

export async function toggleNotifying() {
  if (!canNotify) throw new Refusal("A browser shows notifications only for localhost or an https address.");
  const wanted = !isNotifying();
  if (wanted && (await Notification.requestPermission()) !== "granted") {
    throw new Refusal("The browser refuses notifications from this page. Allow them in its settings.");
  }
  localStorage.setItem(WANTED, wanted ? "1" : "0");
  showNotifySwitch();
  say(wanted ? "While this tab is open, you are notified when somebody needs you." : "Notifications are off.");
}

/** Bring each "for so long" up to the present, as the terminal words it. */
export function showAges() {
  for (const time of document.querySelectorAll("time[data-since]")) {
    const seconds = Math.max(Date.now() / 1000 - time.dataset.since, 0);
    const [size, unit] = seconds < 3600 ? [60, "m"] : seconds < 48 * 3600 ? [3600, "h"] : [86400, "d"];
    time.textContent = seconds < 60 ? `${Math.floor(seconds / 5) * 5}s` : `${Math.floor(seconds / size)}${unit}`;
  }
}
