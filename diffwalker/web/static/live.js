// Keeping the page up with the session: asking for news, fetching the page again, and following the newest change.

import { setTitle, showNeeds } from "./attention.js";
import { keepingFocus, morph, morphChildren } from "./morph.js";
import { NO_LINE, addressWith, choose, doc, isInView, keepingPlace, query, scrollToStop, stops } from "./place.js";
import { rememberPlace } from "./returning.js";
import { seenDiffs, update, watchSections } from "./sections.js";
import { Refusal, get, keptInTab, within } from "./server.js";

const RETRY_MS = 1000;
const NEWS_TIMEOUT_MS = 30000;
const HIDDEN_MS = 3000;
// Clears the parts of an address that name a place in the session.
const NO_PLACE = { ...NO_LINE, at: null, turn: null, since: null, until: null };
const TROUBLE = {
  0: "The connection is lost. Trying again…",
  401: "The server was restarted. Open the address that it printed; this page then goes on by itself.",
};

export const wasReset = keptInTab("was-reset"); // Set while the page reloads because its session was reset.

const mode = document.getElementById("mode");
const trouble = document.getElementById("trouble");

let revision = document.body.dataset.revision;
let following = false;
let seenSeq = Number(doc.dataset.lastSeq ?? 0);
let refreshing = null;
let isAskedAgain = false;

export const isFollowing = () => following;

/** The last change that there was when the reader took over. What came later they may not have seen. */
export const lastSeen = () => seenSeq;

export function catchUp() {
  seenSeq = Number(doc.dataset.lastSeq ?? 0);
  doc.dataset.unseen = 0;
}

export function setFollowing(wanted) {
  following = wanted && Boolean(doc.dataset.view);
  // With no number in its address, the page would go on to the next turn while this one is being read.
  if (!following && doc.dataset.turn && !query().has("turn")) {
    history.replaceState(history.state, "", addressWith({ turn: doc.dataset.turn }));
  }
  showMode();
}

function showMode() {
  if (following) catchUp();
  const unseen = Number(doc.dataset.unseen);
  mode.hidden = !doc.dataset.view;
  mode.classList.toggle("following", following);
  mode.textContent = following ? "Following" : unseen > 0 ? `${unseen.toLocaleString("en")} new · Follow` : "Follow";
}

/** Go to the newest change, and stay with it. Back returns. */
export async function goLive() {
  if (!doc.dataset.view || following) return;
  rememberPlace();
  history.pushState(null, "", addressWith(NO_PLACE));
  choose(null);
  setFollowing(true);
  await refresh();
  showNewest();
}

function showNewest() {
  if (doc.dataset.view === "changes") scrollTo(0, 0);
  // These are lists to work through, so they never move by themselves.
  if (["changes", "unreviewed", "uncommitted"].includes(doc.dataset.view)) return;
  const newest = stops().find((stop) => stop.dataset.seq === doc.dataset.newest);
  if (newest && !isInView(newest, -80)) scrollToStop(newest);
  if (!newest && doc.dataset.newest && query().get("at") !== doc.dataset.newest) {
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
        // How the page is arranged now, so that what was found since it opened moves nothing about.
        const held = new URLSearchParams({
          order: doc.dataset.order ?? "",
          steps: doc.dataset.steps ?? "",
          seen: seenSeq,
        });
        const html = await get(location.pathname + location.search, { headers: { "X-Refresh": held } });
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
  if (!("fixed" in doc.dataset)) setTitle(page.title);
  seenDiffs();
  const updateChild = (old, fresh) => (old.nodeName === "SECTION" ? update(old, fresh, following) : morph(old, fresh));
  keepingPlace(() =>
    keepingFocus(doc, () => {
      for (const region of document.querySelectorAll("[data-region]:not([data-fixed])")) {
        const fresh = page.getElementById(region.id);
        Object.assign(region.dataset, fresh.dataset);
        morphChildren(region, fresh, updateChild);
      }
    }),
  );
  if (following && doc.dataset.lastSeq !== lastSeq) showNewest();
  watchSections();
  showMode();
  doc.dispatchEvent(new Event("redrawn"));
}

/** Start again in the session that has taken this one's place. Its changes have nothing to do with ours. */
function startOver() {
  wasReset.set(true);
  const address = doc.dataset.view
    ? addressWith({ ...NO_PLACE, blame: null })
    : within(doc.dataset.restart ?? "/changes");
  history.replaceState(null, "", address);
  location.reload();
  return new Promise(() => {});
}

/** Wait so long, or until the tab is hidden or shown. */
function pause(milliseconds) {
  const over = new AbortController();
  return new Promise((resolve) => {
    setTimeout(resolve, milliseconds);
    document.addEventListener("visibilitychange", resolve, { signal: over.signal });
  }).then(() => over.abort());
}

/** The server answers when it has news. A browser has only six connections to it, so a hidden tab holds none. */
async function askForNews(after) {
  for (;;) {
    const asking = new AbortController();
    const timer = setTimeout(() => asking.abort(), NEWS_TIMEOUT_MS);
    document.addEventListener("visibilitychange", () => asking.abort("hidden"), { signal: asking.signal });
    const asked = `after=${document.hidden ? 0 : after}${"board" in doc.dataset ? "&board=1" : ""}`;
    try {
      return JSON.parse(await get(within(`/news?${asked}`), { signal: asking.signal }));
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
      showNeeds(news.needs);
      if (document.hidden) {
        await pause(HIDDEN_MS);
        continue;
      }
      if (news.session !== document.body.dataset.session) await startOver();
      const startedAt = performance.now();
      if (String(news.revision) !== String(trouble.hidden ? revision : 0)) await refresh();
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
  document.getElementById("reset").hidden = !wasReset.take();
  const isPlaced = ["at", "turn", "until", "search"].some((name) => query().has(name)) || history.state?.scrollY;
  setFollowing(!isPlaced);
  showNeeds(JSON.parse(document.body.dataset.needs));
  keepUp();
}
