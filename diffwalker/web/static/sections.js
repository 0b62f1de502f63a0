// The sections of the document: loading their diffs as they come near, folding them, and bringing them up to date.

import { doc, isInView, isNear, keepingPlace } from "./place.js";
import { Refusal, get } from "./server.js";

const PASSED_ON = ["context", "split", "ignore_whitespace", "search", "blame"];

const options = new WeakMap(); // What the reader has opened in a section, as a query.
const loading = new WeakMap();
const latest = new WeakMap(); // A newer version of a section that is being read.
const nearby = new IntersectionObserver((entries) => entries.forEach(({ target }) => loadIfNear(target)), {
  rootMargin: "1000px",
});

export const sections = () => [...doc.querySelectorAll(":scope > section")];
export const isClosed = (section) => section.matches(".closed");

const bodyOf = (section) => section.querySelector(".body");
const signature = ({ dataset }) => `${dataset.key} ${dataset.stamp}`;

export function watchSections() {
  nearby.disconnect();
  sections().forEach((section) => nearby.observe(section));
}

function loadIfNear(section) {
  if (section.isConnected && !isClosed(section) && isNear(section)) load(section);
}

function sourceOf(section) {
  const page = new URLSearchParams(location.search);
  const query = new URLSearchParams(options.get(section));
  const names = section.id === doc.dataset.opensAt ? [...PASSED_ON, "line", "old_line"] : PASSED_ON;
  for (const name of names) if (page.has(name)) query.set(name, page.get(name));
  return `/diff/${section.dataset.key}?${query}`;
}

/** Resolves once the section has its diff. */
export function load(section, again = false) {
  const wanted = signature(section);
  if (!again && bodyOf(section).dataset.loaded === wanted) return Promise.resolve();
  if (!again && loading.get(section)?.wanted === wanted) return loading.get(section).done;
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
    if (loading.get(section) !== request) return;
    loading.delete(section);
    // A diff that could not be loaded again is better left as it was.
    if (body.dataset.loaded || !bodyOf(section).dataset.loaded) keepingPlace(() => setBody(section, body));
  })();
  return request.done;
}

function setBody(section, body) {
  const focused = section.querySelector(".body :focus");
  const note = focused?.closest("[data-note]")?.dataset.note;
  bodyOf(section).replaceWith(body);
  if (focused) (body.querySelector(`[data-note="${note}"] summary`) ?? doc).focus({ preventScroll: true });
  doc.dispatchEvent(new Event("diffloaded"));
}

/** Change what a section shows. `change` gets its options. */
export function reload(section, change) {
  if (!options.has(section)) options.set(section, new URLSearchParams());
  change(options.get(section));
  return load(section, true);
}

export function setClosed(section, closed) {
  section.classList.toggle("closed", closed);
  section.querySelector(".name").setAttribute("aria-expanded", !closed);
  return closed ? Promise.resolve() : load(section);
}

/** Bring a section up to date. If it is being read and its file has changed again, it only offers the new diff. */
export function update(section, fresh, isFollowing) {
  const isBeingRead = !isFollowing && !isClosed(section) && bodyOf(section).dataset.loaded && isInView(section);
  if (isBeingRead && section.dataset.key !== fresh.dataset.key) {
    latest.set(section, fresh);
    section.classList.add("outdated");
    section.dataset.stamp = fresh.dataset.stamp;
    return;
  }
  const isNewDiff = section.dataset.key !== fresh.dataset.key;
  const wasMarked = section.dataset.reviewed !== fresh.dataset.reviewed;
  if (wasMarked || (section.dataset.closed !== fresh.dataset.closed && !isBeingRead)) {
    section.classList.toggle("closed", isClosed(fresh));
  }
  latest.delete(section);
  section.classList.remove("outdated");
  Object.assign(section.dataset, fresh.dataset);
  const header = section.querySelector("header");
  const freshHeader = fresh.querySelector("header");
  freshHeader.querySelector(".name").setAttribute("aria-expanded", !isClosed(section));
  if (!header.isEqualNode(freshHeader)) {
    const action = header.querySelector(":focus")?.dataset.action;
    header.replaceWith(freshHeader);
    freshHeader.querySelector(`[data-action="${action}"]`)?.focus({ preventScroll: true });
  }
  if (isNewDiff) options.get(section)?.delete("open");
  const { loaded } = bodyOf(fresh).dataset;
  if (loaded && loaded !== bodyOf(section).dataset.loaded && !options.has(section)) setBody(section, bodyOf(fresh));
}

export function showLatest(section) {
  if (!latest.has(section)) return;
  keepingPlace(() => update(section, latest.get(section), true));
  loadIfNear(section);
}

/** Whether all of a section's present diff is on the page. */
export function isWhole(section) {
  const body = bodyOf(section);
  const isCut = body.querySelector('.cut, [data-action="expand"]');
  return !isCut && body.dataset.loaded?.startsWith(section.dataset.key);
}
