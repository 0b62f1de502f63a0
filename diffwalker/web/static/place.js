// Where the reader is in the document: keeping that still, moving it, and writing it into the address.

export const doc = document.getElementById("document");
const bar = document.getElementById("bar");
const dock = document.getElementById("dock");
const NEAR_PX = 1200;

let chosen = null;

const top = () => bar.getBoundingClientRect().bottom;
const bottom = () => dock.getBoundingClientRect().top;

/** The files, changes and groups of the document, in order. */
export const stops = () => [...doc.querySelectorAll(":scope > [data-seq]")];

export function isInView(element, margin = 0) {
  const box = element.getBoundingClientRect();
  return box.height > 0 && box.bottom > top() - margin && box.top < bottom() + margin;
}

export const isNear = (element) => isInView(element, NEAR_PX);

export const firstInView = (elements) => [...elements].find((element) => isInView(element, -24));

/** The stop that keys apply to: the one last chosen while that is in view, or else the first in view. */
export function currentStop() {
  return chosen?.isConnected && isInView(chosen) ? chosen : (firstInView(stops()) ?? stops()[0]);
}

export function choose(stop) {
  chosen?.classList.remove("chosen");
  chosen = stop;
  stop?.classList.add("chosen");
  markInList();
}

export function scrollToStop(stop, offset = 8) {
  scrollBy(0, stop.getBoundingClientRect().top - top() - offset);
}

/** A selector that finds a line in its section, also after the diff has been drawn again. */
export const selectorOf = ({ dataset }) =>
  `.line[data-side="${dataset.side}"][data-${dataset.side}="${dataset[dataset.side]}"]`;

/** Make a change to the page without moving what is being read. */
export function keepingPlace(change) {
  const children = [...doc.children].filter((child) => isInView(child));
  const section = children.find((child) => child.matches("section"));
  const line = section && firstInView(section.querySelectorAll(".line"));
  // Each of these finds one thing that is in view, also after it has been replaced by its like.
  const finders = children
    .filter((child) => child.id && !child.matches("#summary, .more"))
    .map((child) => () => document.getElementById(child.id));
  if (line) {
    const selector = `#${section.id} ${selectorOf(line)}`;
    finders.unshift(() => doc.querySelector(selector));
  }
  const tops = finders.map((find) => find().getBoundingClientRect().top);
  const wasAtTop = scrollY === 0;
  const firstStop = stops()[0];
  change();
  if (wasAtTop && stops()[0] === firstStop) return;
  const kept = finders.findIndex((find) => find()?.getBoundingClientRect().height);
  if (kept >= 0) scrollBy(0, finders[kept]().getBoundingClientRect().top - tops[kept]);
}

/** This page's address, with some of its query changed. An empty value removes a name. */
export function addressWith(changed, path = location.pathname) {
  const query = new URLSearchParams(location.search);
  for (const [name, value] of Object.entries(changed)) {
    if (value === null || value === "") query.delete(name);
    else query.set(name, value);
  }
  return query.size ? `${path}?${query}` : path;
}

/** Put the reader's place into the address, so that a reload, Back or a copied link returns to it. */
export function rememberPlace(isFollowing) {
  const stop = firstInView(stops());
  if (!doc.dataset.view || !stop) return;
  const isAtStart = isFollowing || (scrollY === 0 && stop === stops()[0] && !document.getElementById("before"));
  const at = isAtStart ? null : stop.dataset.seq;
  const lines = at === new URLSearchParams(location.search).get("at") ? {} : { line: null, old_line: null };
  const state = at && { offset: stop.getBoundingClientRect().top - top() };
  history.replaceState(state, "", addressWith({ at, ...lines }));
}

export function markInList() {
  const list = document.getElementById("list");
  const entry = document.getElementById(`to-${currentStop()?.id}`);
  if (!list || !entry || entry.matches(".current")) return;
  list.querySelector(".current")?.classList.remove("current");
  entry.classList.add("current");
  const box = entry.getBoundingClientRect();
  if (box.top < top() || box.bottom > bottom()) list.scrollBy(0, box.top - (top() + bottom()) / 2);
}

function measure() {
  document.documentElement.style.setProperty("--top", `${bar.offsetHeight}px`);
  document.documentElement.style.setProperty("--bottom", `${dock.offsetHeight}px`);
}

/** Bring the end of the selection above the dock, which may have grown since it was last measured. */
export function revealSelection() {
  measure();
  [...doc.querySelectorAll(".line.selected")].at(-1)?.scrollIntoView({ block: "nearest" });
}

/** Tell the style sheet how high the bars are, now and whenever that changes. */
export function measureBars() {
  const observer = new ResizeObserver(measure);
  observer.observe(bar);
  observer.observe(dock);
  measure();
}
