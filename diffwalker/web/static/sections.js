// The sections of the document: loading their diffs as they come near, folding them, and bringing them up to date.

import { keepingFocus, morph } from "./morph.js";
import { doc, isInView, isNear, keepingPlace, query } from "./place.js";
import { Refusal, get, within } from "./server.js";

const PASSED_ON = ["context", "split", "ignore_whitespace", "search", "blame", "outline"];

const shown = new WeakMap(); // What the reader has opened in a section, as a query.
const folded = new WeakMap(); // Whether the reader has closed or opened a section.
const loading = new WeakMap();
const latest = new WeakMap(); // A newer version of a section that is being read.
const seenKeys = new Set();
const nearby = new IntersectionObserver((entries) => entries.forEach(({ target }) => loadIfNear(target)), {
  rootMargin: "1000px",
});

export const sections = () => [...doc.querySelectorAll(":scope > section")];
export const isClosed = (section) => section.matches(".closed");
export const shownOf = (section) => shown.get(section) ?? "";

const bodyOf = (section) => section.querySelector(".body");
const signature = (section) => `${section.dataset.key} ${section.dataset.stamp} ${shownOf(section)}`.trim();
const hasOwnDiff = (section) => bodyOf(section).dataset.loaded?.startsWith(section.dataset.key);

export function watchSections() {
  nearby.disconnect();
  sections().forEach((section) => nearby.observe(section));
}

function loadIfNear(section) {
  if (section.isConnected && !isClosed(section) && isNear(section)) load(section);
}

/** The keys of the diffs that have been on screen, with those that are there now. */
export function seenDiffs() {
  for (const section of sections()) {
    if (isInView(section) && (isClosed(section) || hasOwnDiff(section))) seenKeys.add(section.dataset.key);
  }
  return seenKeys;
}

function sourceOf(section) {
  const page = query();
  const asked = new URLSearchParams(shownOf(section));
  const names = section.id === doc.dataset.opensAt ? [...PASSED_ON, "line", "old_line"] : PASSED_ON;
  for (const name of names) if (page.has(name)) asked.set(name, page.get(name));
  if ("whole" in doc.dataset) asked.set("whole", 1);
  return within(`/diff/${section.dataset.key}?${asked}`);
}

/** Resolves once the section has its diff. */
export function load(section) {
  const wanted = signature(section);
  if (bodyOf(section).dataset.loaded === wanted) {
    loading.delete(section);
    return Promise.resolve();
  }
  if (loading.get(section)?.wanted === wanted) return loading.get(section).done;
  const request = { wanted };
  loading.set(section, request);
  request.done = (async () => {
    const body = Object.assign(document.createElement("div"), { className: "body" });
    try {
      body.innerHTML = await get(sourceOf(section));
      body.dataset.loaded = wanted;
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      body.append(Object.assign(document.createElement("p"), { className: "remark", textContent: error.message }));
    }
    if (loading.get(section) !== request) return loading.get(section)?.done;
    loading.delete(section);
    // A diff that could not be loaded again is better left as it was.
    if (body.dataset.loaded || !bodyOf(section).dataset.loaded) keepingPlace(() => setBody(section, body));
  })();
  return request.done;
}

function setBody(section, body) {
  keepingFocus(doc, () => morph(bodyOf(section), body));
  doc.dispatchEvent(new Event("redrawn"));
}

/** Change what a section shows. `change` gets that as a query. */
export function show(section, change) {
  const asked = new URLSearchParams(shownOf(section));
  change(asked);
  shown.set(section, asked.toString());
  return setClosed(section, false);
}

function showClosed(section, closed) {
  section.classList.toggle("closed", closed);
  section.querySelector(".name").setAttribute("aria-expanded", !closed);
}

export function setClosed(section, closed) {
  folded.set(section, closed);
  showClosed(section, closed);
  doc.dispatchEvent(new Event("redrawn"));
  return closed ? Promise.resolve() : load(section);
}

/** What the reader has chosen for a section, if anything, as plain data. */
export function choicesOf(section) {
  return folded.has(section) ? { shown: shownOf(section), closed: folded.get(section) } : null;
}

export function restoreChoices(section, choices) {
  if (!choices) return;
  shown.set(section, choices.shown);
  folded.set(section, choices.closed);
  showClosed(section, choices.closed);
}

/** Bring a section up to date. If it is being read and its file has changed again, it only offers the new diff. */
export function update(section, fresh, isFollowing) {
  const isBeingRead = !isFollowing && !isClosed(section) && bodyOf(section).dataset.loaded && isInView(section);
  const isNewDiff = section.dataset.key !== fresh.dataset.key;
  if (isBeingRead && isNewDiff) {
    latest.set(section, fresh);
    section.classList.add("outdated");
    section.dataset.stamp = fresh.dataset.stamp;
    return;
  }
  let closed = isClosed(section);
  if (section.dataset.reviewed !== fresh.dataset.reviewed) {
    folded.delete(section);
    closed = isClosed(fresh);
  } else if (section.dataset.closed !== fresh.dataset.closed && !isBeingRead && !folded.has(section)) {
    closed = isClosed(fresh);
  }
  latest.delete(section);
  section.classList.remove("outdated");
  Object.assign(section.dataset, fresh.dataset);
  morph(section.querySelector("header"), fresh.querySelector("header"));
  showClosed(section, closed);
  const { loaded } = bodyOf(fresh).dataset;
  if (loaded === signature(section) && loaded !== bodyOf(section).dataset.loaded) setBody(section, bodyOf(fresh));
}

export function showLatest(section) {
  if (!latest.has(section)) return;
  keepingPlace(() => update(section, latest.get(section), true));
  loadIfNear(section);
}

/** Whether all of a section's present diff is on the page. */
export const isWhole = (section) => hasOwnDiff(section) && !section.querySelector('.cut, [data-action="expand"]');
