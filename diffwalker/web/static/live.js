// Keeping the page up with the session: asking for news, fetching the page again, and following the newest change.

import {
  addressWith,
  choose,
  doc,
  isInView,
  keepingPlace,
  markInList,
  rememberPlace,
  scrollToStop,
  stops,
} from "./place.js";
import { update, watchSections } from "./sections.js";
import { Refusal, WAS_RESET, attempt, get } from "./server.js";

const RETRY_MS = 1000;
const NEWS_TIMEOUT_MS = 30000;
// Clears the parts of an address that name a place in the session.
const NO_PLACE = { at: null, line: null, old_line: null, turn: null, since: null, until: null };
const TROUBLE = {
  0: "The connection is lost. Trying again…",
  401: "The server was restarted. Open the address that it printed; this page then goes on by itself.",
};

const mode = document.getElementById("mode");
const trouble = document.getElementById("trouble");
const sources = new WeakMap(); // Each child of a region, as the server wrote it.

let revision = document.body.dataset.revision;
let following = false;
let changesSeen = Number(doc.dataset.lastSeq);
let refreshing = null;
let isAskedAgain = false;

export const isFollowing = () => following;

export function setFollowing(wanted) {
  following = wanted && Boolean(doc.dataset.view);
  // With no number in its address, the page would go on to the next turn while this one is being read.
  if (!following && doc.dataset.turn && !new URLSearchParams(location.search).has("turn")) {
    history.replaceState(history.state, "", addressWith({ turn: doc.dataset.turn }));
  }
  showMode();
}

function showMode() {
  if (following) changesSeen = Number(doc.dataset.lastSeq);
  const unseen = Number(doc.dataset.lastSeq) - changesSeen;
  mode.hidden = !doc.dataset.view;
  mode.classList.toggle("following", following);
  mode.textContent = following ? "Following" : unseen > 0 ? `${unseen.toLocaleString("en")} new · Follow` : "Follow";
}

/** Go to the newest change, and stay with it. Back returns. */
export async function goLive() {
  if (!doc.dataset.view || following) return;
  rememberPlace(false);
  history.pushState(null, "", addressWith(NO_PLACE));
  choose(null);
  setFollowing(true);
  await refresh();
  showNewest();
}

function showNewest() {
  if (doc.dataset.view === "changes") scrollTo(0, 0);
  // What is unreviewed is a list to work through, so it never moves by itself.
  if (doc.dataset.view === "changes" || doc.dataset.view === "unreviewed") return;
  const newest = stops().find((stop) => stop.dataset.seq === doc.dataset.newest);
  if (newest && !isInView(newest, -80)) scrollToStop(newest);
  if (!newest && doc.dataset.newest && new URLSearchParams(location.search).get("at") !== doc.dataset.newest) {
    history.replaceState(null, "", addressWith({ at: doc.dataset.newest }));
    refresh().then(showNewest);
  }
}

/** Fetch this page again. Calls that come while it is being fetched are served by one more fetch. */
export function refresh() {
  isAskedAgain = true;
  refreshing ??= (async () => {
    try {
      while (isAskedAgain) {
        isAskedAgain = false;
        // Flags that were found since the page opened must not move its files about.
        const headers = { "X-Refresh": "1", "X-Order": doc.dataset.order ?? "" };
        const html = await get(location.pathname + location.search, { headers });
        apply(new DOMParser().parseFromString(html, "text/html"));
      }
    } finally {
      refreshing = null;
    }
  })();
  return refreshing;
}

function apply(page) {
  if (page.body.dataset.session !== document.body.dataset.session) return startOver();
  const lastSeq = doc.dataset.lastSeq;
  revision = page.body.dataset.revision;
  document.title = page.title;
  keepingPlace(() => {
    for (const region of document.querySelectorAll("[data-region]")) patch(region, page.getElementById(region.id));
  });
  if (following && doc.dataset.lastSeq !== lastSeq) showNewest();
  watchSections();
  markInList();
  showMode();
  doc.dispatchEvent(new Event("refreshed"));
}

/** Give a region the children of its fresh copy, leaving those that are the same where they are. */
function patch(region, fresh) {
  Object.assign(region.dataset, fresh.dataset);
  const old = new Map([...region.children].map((child) => [child.id || sources.get(child), child]));
  const focusedId = region.querySelector(":scope > :focus-within")?.id;
  const wanted = [...fresh.children].map((child) => {
    const isSection = child.matches("section");
    const source = isSection ? "" : child.outerHTML;
    const same = old.get(child.id || source);
    old.delete(child.id || source);
    if (same && isSection) update(same, child, following);
    if (same && (isSection || sources.get(same) === source)) return same;
    sources.set(child, source);
    return child;
  });
  const kept = new Set(wanted);
  for (const child of [...region.children]) if (!kept.has(child)) child.remove();
  let next = region.firstElementChild;
  for (const child of wanted) {
    if (child === next) next = next.nextElementSibling;
    else region.insertBefore(child, next);
  }
  if (focusedId && document.activeElement === document.body) {
    const holder = document.getElementById(focusedId) ?? doc;
    (holder.querySelector("summary, button") ?? holder).focus({ preventScroll: true });
  }
}

/** Start again in the session that has taken this one's place. Its changes have nothing to do with ours. */
function startOver() {
  sessionStorage.setItem(WAS_RESET, "1");
  location.replace(doc.dataset.view ? addressWith({ ...NO_PLACE, blame: null }) : "/");
}

const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

const visibilityChange = () =>
  new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));

/** The server answers when it has news. A browser has only six connections to it, so a hidden tab holds none. */
async function askForNews(after) {
  for (;;) {
    while (document.hidden) await visibilityChange();
    const asking = new AbortController();
    const timer = setTimeout(() => asking.abort(), NEWS_TIMEOUT_MS);
    document.addEventListener("visibilitychange", () => asking.abort("hidden"), { signal: asking.signal });
    try {
      return JSON.parse(await get(`/news?after=${after}`, { signal: asking.signal }));
    } catch (error) {
      if (asking.signal.reason !== "hidden") throw error;
    } finally {
      clearTimeout(timer);
      asking.abort();
    }
  }
}

async function keepUp() {
  for (;;) {
    try {
      const after = trouble.hidden ? revision : 0;
      const news = await askForNews(after);
      if (news.session !== document.body.dataset.session) return startOver();
      const startedAt = performance.now();
      if (String(news.revision) !== String(after)) await refresh();
      if (!trouble.hidden) {
        keepingPlace(() => (trouble.hidden = true));
        doc.dispatchEvent(new Event("reconnected"));
      }
      await pause(performance.now() - startedAt); // The server is left at least half of its time.
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      keepingPlace(() =>
        Object.assign(trouble, { hidden: false, textContent: TROUBLE[error.status] ?? error.message }),
      );
      await pause(RETRY_MS);
    }
  }
}

export function startLive() {
  for (const child of document.querySelectorAll("[data-region] > :not(section)")) sources.set(child, child.outerHTML);
  document.getElementById("reset").hidden = !sessionStorage.getItem(WAS_RESET);
  sessionStorage.removeItem(WAS_RESET);
  const query = new URLSearchParams(location.search);
  setFollowing(!["at", "turn", "until", "search"].some((name) => query.has(name)));
  keepUp();
  if (doc.dataset.pollMs) setInterval(() => document.hidden || attempt(refresh), Number(doc.dataset.pollMs));
}
