// Opening an address: fetching its page with the token, putting it on screen, and starting it.

import { keepToken, request } from "./server.js";

const AS_PAGE = { Accept: "text/html" };

/** The response for this address. A token in the address is taken out of it, and kept if the server accepts it. */
async function fetchPage() {
  const address = new URL(location);
  const token = address.searchParams.get("token");
  if (token) {
    address.searchParams.delete("token");
    history.replaceState(history.state, "", address);
    const response = await request(address, { headers: { ...AS_PAGE, "X-Token": encodeURIComponent(token) } });
    if (response.status !== 401) {
      keepToken(token);
      return response;
    }
  }
  return request(address, { headers: AS_PAGE });
}

function showWords(words) {
  const main = Object.assign(document.createElement("main"), { className: "empty" });
  main.append(Object.assign(document.createElement("h1"), { textContent: words }));
  document.body.replaceChildren(main);
}

async function open() {
  const response = await fetchPage();
  const text = await response.text();
  if (!response.headers.get("Content-Type")?.startsWith("text/html")) return showWords(text);
  if (response.redirected) history.replaceState(null, "", response.url);
  const page = new DOMParser().parseFromString(text, "text/html");
  document.title = page.title;
  document.body = page.body;
  if (response.ok) await import("./main.js");
}

open().catch((error) => {
  if (error.status !== 0) throw error;
  showWords(error.message);
});
