// The selected lines of one diff. They are kept by number, so the selection outlasts the diff being drawn again.

import { choose, currentStop, doc, firstInView, isInView, selectorOf } from "./place.js";
import { load, sections } from "./sections.js";

const bar = document.getElementById("selection");

let selection = null; // { section, key, anchor, head }, of which the last two are selectors of lines.
let isExtending = false;

const head = () => selection?.section.querySelector(selection.head);

/** The lines of a section in reading order. Side by side, that is down the column of the line given. */
function linesOf(section, like) {
  const column = section.querySelector(".split") ? `[data-side="${like?.dataset.side ?? "after"}"]` : "";
  return [...section.querySelectorAll(`.line${column}`)];
}

function selectedLines() {
  const anchor = selection?.section.querySelector(selection.anchor);
  if (!anchor?.isConnected || selection.section.dataset.key !== selection.key) return [];
  const lines = linesOf(selection.section, anchor);
  const ends = [anchor, head()].map((line) => lines.indexOf(line)).filter((index) => index >= 0);
  return lines.slice(Math.min(...ends), Math.max(...ends) + 1);
}

/** What a note on the selection is about, or null. Lines of both sides count as the new ones. */
export function selected() {
  const lines = selectedLines();
  if (!lines.length) return null;
  const has = (kind) => lines.some((line) => line.matches(kind));
  const side = has(".added") ? "after" : has(".removed") ? "before" : lines[0].dataset.side;
  const numbers = lines.map((line) => Number(line.dataset[side])).filter(Boolean);
  return { key: selection.key, side, first: numbers[0], last: numbers.at(-1) };
}

/** The selected lines of one side as the file numbers them, such as `4-6`, or null. */
export function fileLines(side, only = ".line") {
  const cells = selectedLines()
    .filter((line) => line.matches(only))
    .map((line) => line.querySelector(`.n.${side}`));
  const numbers = cells.map((cell) => cell?.textContent).filter(Boolean);
  if (!numbers.length) return null;
  return numbers[0] === numbers.at(-1) ? numbers[0] : `${numbers[0]}-${numbers.at(-1)}`;
}

export const selectedSection = () => (selected() ? selection.section : null);

export function select(line, extend = false) {
  const section = line.closest("section");
  const anchor = extend && selectedSection() === section ? selection.anchor : selectorOf(line);
  selection = { section, key: section.dataset.key, anchor, head: selectorOf(line) };
  choose(section);
  paint();
}

/** Select what `selected` once gave, if its diff is on the page. */
export function selectLines({ key, side, first, last }) {
  const section = doc.querySelector(`section[data-key="${key}"]`);
  const column = section?.querySelector(".split") ? `[data-side="${side}"]` : "";
  const [from, to] = [first, last].map((number) => section?.querySelector(`.line${column}[data-${side}="${number}"]`));
  if (!from || !to) return;
  select(from);
  select(to, true);
}

export function clearSelection() {
  const hadOne = Boolean(selected());
  selection = null;
  isExtending = false;
  paint();
  return hadOne;
}

export function paint() {
  for (const line of doc.querySelectorAll(".line.selected")) line.classList.remove("selected");
  for (const line of selectedLines()) line.classList.add("selected");
  const about = selected();
  bar.hidden = !about;
  if (about) {
    const place = `${selection.section.getAttribute("aria-label")}:${fileLines(about.side)}`;
    bar.querySelector("bdi").textContent = place;
  }
}

export async function toggleExtending() {
  if (!selected()) await moveCursor(1);
  isExtending = !isExtending;
  return isExtending;
}

/**
 * Move to the next or previous line that `isStop` accepts, on into other sections.
 * With no cursor in view it starts from the top of the view. Returns whether there was such a line.
 */
export async function moveCursor(step, isStop = () => true) {
  const from = selected() && isInView(head() ?? doc, 40) ? head() : null;
  const open = sections().filter((section) => !section.matches(".closed, .preview"));
  const start = from?.closest("section") ?? currentStop();
  const direction = step > 0 ? Node.DOCUMENT_POSITION_FOLLOWING : Node.DOCUMENT_POSITION_PRECEDING;
  const isOnward = (section) => section === start || Boolean(start.compareDocumentPosition(section) & direction);
  const onward = isExtending && from ? [start] : open.filter(isOnward);
  for (const section of step > 0 ? onward : onward.reverse()) {
    await load(section);
    const all = isExtending || !section.querySelector(".split") ? linesOf(section, from) : rowsOf(section, from);
    let lines = step > 0 ? all : all.reverse();
    if (section === start && from)
      lines = lines.slice(lines.findIndex((line) => selectorOf(line) === selection.head) + 1);
    else if (section === start) lines = lines.slice(Math.max(lines.indexOf(firstInView(lines)), 0));
    const line = lines.find(isStop);
    if (line) {
      select(line, isExtending);
      line.scrollIntoView({ block: line !== lines[0] && !isInView(line, -60) ? "center" : "nearest" });
      return true;
    }
  }
  return false;
}

/** Side by side, the lines that a cursor visits: the new side, and the removed lines of the old. */
function rowsOf(section, from) {
  return [...section.querySelectorAll(".line")].filter(
    (line) => line === from || line.matches('[data-side="after"], .removed'),
  );
}

/** Whether a line is the first of a run of changed ones. */
export function beginsEdit(line) {
  let before = line.previousElementSibling;
  while (before && !before.matches(".line, .between")) before = before.previousElementSibling;
  return !line.matches(".same") && (!before || before.matches(".same, .between"));
}

/** Select by dragging over line numbers, or by tapping a first and a last line. `done` follows either. */
export function watchPointer(done) {
  const lineAt = (event) => event.target.closest?.("section:not(.preview) .line");
  let isDragging = false;
  let isTouch = false;
  let isShifted = false;
  doc.addEventListener("pointerdown", (event) => {
    isTouch = event.pointerType !== "mouse";
    if (isTouch || event.button !== 0 || !event.target.matches("section:not(.preview) .n")) return;
    event.preventDefault();
    isDragging = true;
    isShifted = event.shiftKey;
    select(lineAt(event), event.shiftKey);
  });
  doc.addEventListener("pointerover", (event) => {
    if (isDragging && lineAt(event)?.closest("section") === selection.section) select(lineAt(event), true);
  });
  document.addEventListener("pointerup", () => {
    if (isDragging) done({ isExtending: isShifted });
    isDragging = false;
  });
  doc.addEventListener("click", (event) => {
    const line = lineAt(event);
    if (!isTouch || !line || event.target.closest("a, button")) return;
    const lines = selectedLines();
    if (lines.length === 1 && lines[0] === line) clearSelection();
    else select(line, lines.length === 1);
    done({ isTouch });
  });
}
