// Where the reader is in the document: keeping that still, and moving it.

export const doc = document.getElementById("document");
const bar = document.getElementById("bar");
const dock = document.getElementById("dock");
const NEAR_PX = 1200;

let chosen = null;

export const top = () => bar.getBoundingClientRect().bottom;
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
  markInList();
}

/** Scroll until an element is so far below the top bar. */
export function scrollToStop(element, offset = 8) {
  scrollBy(0, element.getBoundingClientRect().top - top() - offset);
}

/** A selector that finds a line in its section, also after the diff has been drawn again. */
export const lineSelector = (side, number) => `.line[data-side="${side}"][data-${side}="${number}"]`;
export const selectorOf = ({ dataset }) => lineSelector(dataset.side, dataset[dataset.side]);

/** Make a change to the page without moving what is being read. */
export function keepingPlace(change) {
  // A diff that is about to be loaded above the view must grow upwards.
  const isAbout = (child) =>
    child.querySelector(".body:not([data-loaded])") && child.getBoundingClientRect().top < top();
  const children = [...doc.children].filter((child) => isInView(child) && !isAbout(child));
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
  const step = firstInView(doc.querySelectorAll("#summary details[id][open]"));
  if (step) finders.unshift(() => document.getElementById(step.id));
  const tops = finders.map((find) => find().getBoundingClientRect().top);
  const wasAtTop = scrollY === 0;
  const firstStop = stops()[0];
  change();
  if (wasAtTop && stops()[0] === firstStop) return;
  const kept = finders.findIndex((find) => find()?.getBoundingClientRect().height);
  if (kept >= 0) scrollBy(0, finders[kept]().getBoundingClientRect().top - tops[kept]);
}

export const query = () => new URLSearchParams(location.search);

// Clears the parts of an address that name a place within a file.
export const NO_LINE = { line: null, old_line: null, top: null, shown: null };

/** This page's address, with some of its query changed. An empty value removes a name. */
export function addressWith(changed, path = location.pathname) {
  const names = query();
  for (const [name, value] of Object.entries(changed)) {
    if (value === null || value === undefined || value === "") names.delete(name);
    else names.set(name, value);
  }
  return names.size ? `${path}?${names}` : path;
}

export function markInList() {
  chosen?.classList.add("chosen");
  const list = document.getElementById("list");
  const entry = document.getElementById(`to-${currentStop()?.id}`);
  if (!list || !entry || entry.matches(".current")) return;
  const isAnother = list.dataset.current !== entry.id;
  list.querySelector(".current")?.classList.remove("current");
  entry.classList.add("current");
  list.dataset.current = entry.id;
  const box = entry.getBoundingClientRect();
  if (isAnother && (box.top < top() || box.bottom > bottom())) list.scrollBy(0, box.top - (top() + bottom()) / 2);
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
