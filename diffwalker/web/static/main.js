// Starting a page, and turning keys, clicks and scrolling into actions.

import { ACTIONS, arriveAtFlag, goToStop, showVersion, toggle } from "./actions.js";
import { addText, hideOwnDraft, isEditing, startEditor } from "./editor.js";
import { isFollowing, refresh, setFollowing, startLive } from "./live.js";
import { addressWith, doc, isNear, markInList, measureBars, rememberPlace, scrollToStop, stops } from "./place.js";
import { load, watchSections } from "./sections.js";
import { paint, select, watchPointer } from "./selection.js";
import { attempt, post, takeWriteKey } from "./server.js";

const SETTLE_MS = 120;
// Keys as the help names them.
const KEY_LABELS = {
  ArrowUp: "↑",
  ArrowDown: "↓",
  ArrowLeft: "←",
  ArrowRight: "→",
  Escape: "esc",
  Backspace: "bksp",
  " ": "space",
};
const KEEP_FOLLOWING = new Set(["live", "hold", "help", "zoom", "dismiss"]);
const OPEN_EDITOR = new Set(["annotate", "annotate_file", "annotate_all", "reply", "edit_draft", "send_review"]);
const FOCUS_FIELD = new Set(["filter", "search"]);

// After Back, the address is ahead of the page, and must not be overwritten with the place that is being left.
let returnsUnderWay = 0;

const keys = new Map(
  [...document.querySelectorAll("kbd[data-runs]")].map((kbd) => [kbd.textContent, kbd.dataset.runs]),
);
const slider = document.getElementById("slider");

let actions = Promise.resolve();
let typedAhead = null; // What is typed while the editor opens is text for it, and must not run actions.

/** Actions run in the order asked, so that keys typed ahead apply to what the earlier ones led to. */
function run(name, button) {
  if (!KEEP_FOLLOWING.has(name)) setFollowing(false);
  if (FOCUS_FIELD.has(name)) return ACTIONS[name]();
  actions = actions.then(() => attempt(() => ACTIONS[name](button))).catch(reportError);
  if (OPEN_EDITOR.has(name)) {
    typedAhead ??= "";
    actions = actions.then(() => {
      if (typedAhead && isEditing()) addText(typedAhead);
      typedAhead = null;
    });
  }
}

function labelOf(event) {
  const name = KEY_LABELS[event.key] ?? (event.key.length > 1 ? event.key.toLowerCase() : event.key);
  if (event.getModifierState("AltGraph")) return name;
  if (event.ctrlKey || event.metaKey) return `^${name}`;
  // With Option, a Mac types characters such as [ and @.
  return event.altKey && event.key.length > 1 ? `alt-${name}` : name;
}

function onKey(event) {
  if (event.isComposing || document.querySelector("dialog[open]")) return;
  const label = labelOf(event);
  if (typedAhead !== null && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    if (event.key.length === 1) typedAhead += event.key;
    return;
  }
  let name = label === "^enter" ? "send" : keys.get(label);
  if (event.target.closest("#editor")) {
    if (label !== "esc" && name !== "send") return;
  } else if (event.target.matches("input:not(#slider)")) {
    if (label === "esc") doc.focus({ preventScroll: true });
    return;
  } else if (event.target.matches("a, button, summary") && ["enter", "space"].includes(label)) {
    return;
  } else if (event.target === slider && ["←", "→", "↑", "↓", "home", "end"].includes(label)) {
    return;
  }
  if (name === "send" && !isEditing()) name = undefined;
  if (!name) {
    if (event.key.startsWith("Page")) setFollowing(false);
    return;
  }
  event.preventDefault();
  // A held key must not send the same note again and again.
  if (!(event.repeat && ["explain", "undo"].includes(name))) run(name);
}

function onClick(event) {
  const control = event.target.closest("[data-action], [data-post], [data-switch], #list .entry");
  if (!control || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  const { action, post: posted, switch: switched } = control.dataset;
  if (action) run(action, control);
  else if (posted)
    attempt(() => post(posted, { id: control.dataset.id ?? control.closest("[data-note]")?.dataset.note }));
  else if (switched) toggle(switched);
  else goToEntry(control);
}

function goToEntry(entry) {
  rememberPlace(isFollowing());
  setFollowing(false);
  history.pushState(null, "", entry.href);
  if (getComputedStyle(entry.parentElement).position === "fixed") document.body.classList.remove("list-switched");
  goToStop(document.getElementById(entry.id.slice("to-".length)));
}

/** Go to what the address names: a line, or a file at the height that it was left at. */
async function openAtAddress() {
  const query = new URLSearchParams(location.search);
  const stop =
    document.getElementById(doc.dataset.opensAt) ?? stops().find((each) => each.dataset.seq === query.get("at"));
  if (!stop) return;
  const offset = history.state?.offset;
  if (doc.dataset.view) scrollToStop(stop);
  if (stop.matches("section:not(.closed)")) await load(stop);
  if (doc.dataset.view) scrollToStop(stop, offset);
  const [side, number] = query.has("old_line") ? ["before", query.get("old_line")] : ["after", query.get("line")];
  const cell = [...stop.querySelectorAll(`.n.${side}`)].find((each) => each.textContent === number);
  if (cell) {
    select(cell.parentElement);
    cell.scrollIntoView({ block: "center" });
  }
}

function watchScrolling() {
  let timer = null;
  let ownScroll = scrollY;
  const settle = () => {
    timer = null;
    markInList();
    if (isFollowing() || returnsUnderWay) return;
    rememberPlace(false);
    // The page holds only the entries around its address, so near either end it is fetched again.
    if ([...doc.querySelectorAll("#before, #after")].some(isNear)) attempt(refresh);
  };
  addEventListener("scroll", () => {
    if (doc.dataset.view === "changes" && scrollY > 0 && ownScroll === 0) setFollowing(false);
    ownScroll = scrollY;
    timer ??= setTimeout(settle, SETTLE_MS);
  });
  for (const type of ["wheel", "touchmove"]) addEventListener(type, () => setFollowing(false), { passive: true });
  addEventListener("pointerdown", (event) => {
    if (!event.target.closest("#dock, #bar")) setFollowing(false);
  });
}

function onRefreshed() {
  if (slider && !slider.matches(":active")) {
    slider.max = doc.dataset.seqs.split(" ").length;
    if (location.pathname.endsWith(`/${stops()[0].dataset.seq}`)) slider.value = doc.dataset.version;
  }
  paint();
  hideOwnDraft();
}

takeWriteKey();
if (doc.dataset.view) history.scrollRestoration = "manual";
startLive();
measureBars();
watchSections();
watchScrolling();
watchPointer(() => run("annotate"));
startEditor();
if (isEditing()) setFollowing(false);

document.addEventListener("keydown", onKey);
document.addEventListener("click", onClick);
doc.addEventListener("refreshed", onRefreshed);
doc.addEventListener("diffloaded", onRefreshed);
slider?.addEventListener("input", () => attempt(() => showVersion(slider.valueAsNumber)));
document.getElementById("editor").addEventListener("submit", (event) => {
  event.preventDefault();
  run("send");
});
document.getElementById("find")?.addEventListener("submit", (event) => {
  event.preventDefault();
  const { filter, search } = Object.fromEntries(new FormData(event.target));
  location.assign(addressWith({ filter, search, at: null, line: null, old_line: null }));
});
addEventListener("hashchange", takeWriteKey);
addEventListener("popstate", () =>
  attempt(async () => {
    if (location.hash) return; // The link that skips to the diffs.
    const isAtStart = !new URLSearchParams(location.search).has("at");
    setFollowing(false);
    returnsUnderWay++;
    try {
      await refresh();
      if (isAtStart) scrollTo(0, 0);
      else await openAtAddress();
    } finally {
      returnsUnderWay--;
    }
  }),
);

await openAtAddress();
await arriveAtFlag();
markInList();
document.body.dataset.ready = "";
