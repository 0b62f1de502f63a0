// Starting a page, and turning keys, clicks and scrolling into actions.

import { ACTIONS, arriveAtFlag, go, goToStop, runOperation, showVersion, toggle } from "./actions.js";
import { showAges, showNotifySwitch } from "./attention.js";
import * as editor from "./editor.js";
import { isFollowing, refresh, setFollowing, startLive } from "./live.js";
import { declarationOf, startPalette } from "./palette.js";
import { NO_LINE, addressWith, doc, isInView, isNear, markInList, measureBars, query, stops } from "./place.js";
import { startPlan } from "./plan.js";
import { isReturning, rememberPlace, returnToPlace } from "./returning.js";
import { seenDiffs, watchSections } from "./sections.js";
import { moveCursor, paint, selectLines, selected, watchPointer } from "./selection.js";
import { attempt, post } from "./server.js";

const SETTLE_MS = 150;
const AGES_MS = 5000;
const READ_REPLY_MS = 1500;
const DOUBLE_CLICK_MS = 400;
const DOUBLE_CLICK_PX = 32;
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
const KEEP_FOLLOWING = new Set(["live", "hold", "help", "palette", "close", "zoom", "dismiss", "notify"]);
// These take the focus or ask the browser's leave, which cannot wait for the actions before them.
const AT_ONCE = new Set(["filter", "search", "palette", "close", "notify"]);
// Only these happen again for a second click or a held key.
const REPEATING = /^(down|up|newer|older|earlier|later|(next|previous)_(hunk|match))$/;

const keysIn = (context) =>
  new Map([...document.querySelectorAll(`kbd[data-in~=${context}]`)].map((kbd) => [kbd.textContent, kbd.dataset.runs]));
const pageKeys = keysIn("panes");
for (const [label, name] of keysIn("list"))
  if (name === "guesses" && document.getElementById(name)) pageKeys.set(label, name);
const editorKeys = keysIn("editor").set("^enter", "send").set("esc", "live");
const slider = document.getElementById("slider");

let actions = Promise.resolve();
let lastClick = null;
let settleTimer = null;

/** Work runs in the order asked, so that keys typed ahead apply to what the earlier ones led to. */
function inTurn(work) {
  actions = actions.then(() => attempt(work)).catch(reportError);
}

function run(name, button) {
  if (!KEEP_FOLLOWING.has(name)) setFollowing(false);
  const action = ACTIONS[name] ?? (declarationOf(name) && ((pressed) => runOperation(name, pressed)));
  if (AT_ONCE.has(name)) return attempt(() => action(button));
  const begun = action.begin?.();
  inTurn(() => action(button, begun));
}

function labelOf(event) {
  const name = KEY_LABELS[event.key] ?? (event.key.length > 1 ? event.key.toLowerCase() : event.key);
  if (event.getModifierState("AltGraph")) return name;
  if (event.ctrlKey || event.metaKey) return `^${name}`;
  // With Option, a Mac types characters such as [ and @.
  return event.altKey && event.key.length > 1 ? `alt-${name}` : name;
}

function onKey(event) {
  const label = labelOf(event);
  const { target } = event;
  if (target.matches("a, button, summary, [type=checkbox]") && ["enter", "space"].includes(label)) {
    if (event.repeat) event.preventDefault();
    return;
  }
  if (event.isComposing || document.querySelector("dialog[open]")) return;
  if (target.matches("main :is(input:not(#slider, [type=checkbox]), textarea)")) {
    if (label === "esc") doc.focus({ preventScroll: true });
    if (label === "^enter" && !event.repeat) run("confirm");
    return;
  }
  if (target === slider && ["←", "→", "↑", "↓", "home", "end"].includes(label)) return;
  // While something is being written, what is typed belongs to it, wherever the focus has been meanwhile.
  const isWriting = editor.isEditing() || (doc.querySelector("textarea") && label !== "esc");
  const name = (editor.isEditing() ? editorKeys : isWriting ? new Map() : pageKeys).get(label);
  if (name) {
    event.preventDefault();
    if (!event.repeat || REPEATING.test(name)) run(name);
  } else if (isWriting && !target.matches("select") && /^(.|space|bksp|enter|dead|process|\^v)$/u.test(label)) {
    if (editor.isEditing()) editor.focusEditor();
    else doc.querySelector("textarea").focus();
  } else if (event.key.startsWith("Page")) {
    setFollowing(false);
  }
}

/** The second half of a double click would hit whatever the first half has brought under the pointer. */
function dropSecondClick(event) {
  if (!lastClick || (event.type === "click" && !event.detail)) return;
  const isNearby = Math.hypot(event.clientX - lastClick.clientX, event.clientY - lastClick.clientY) < DOUBLE_CLICK_PX;
  if (!isNearby || (event.timeStamp - lastClick.timeStamp > DOUBLE_CLICK_MS && event.detail < 2)) return;
  event.preventDefault();
  event.stopImmediatePropagation();
}

function onClick(event) {
  const pressed = event.target.closest("button, a, [role=option]");
  const isOnce = pressed && event.detail && !REPEATING.test(pressed.dataset.action);
  lastClick = isOnce ? event : null;
  if (pressed?.matches("a")) rememberPlace(isFollowing());
  const control = event.target.closest("[data-action], [data-do], [data-switch], #list .entry");
  if (!control || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  const { action, do: name, with: values, base, switch: switched } = control.dataset;
  if (action) run(action, control);
  else if (name) inTurn(() => post(name, JSON.parse(values ?? "{}"), { base }).then(refresh));
  else if (switched) toggle(switched);
  else goToEntry(control);
}

function goToEntry(entry) {
  setFollowing(false);
  history.pushState(null, "", entry.href);
  if (getComputedStyle(entry.parentElement).position === "fixed") document.body.classList.remove("list-switched");
  goToStop(document.getElementById(entry.id.slice("to-".length)));
}

/** The reader has selected lines with the pointer. A note that is being written goes with them. */
function onSelected({ isTouch, isExtending }) {
  const on = selected();
  const isMoved = isTouch || isExtending;
  if (editor.followsSelection() && isMoved) inTurn(() => editor.moveTo(on).then(showEditedLines));
  else if (!isTouch) run("annotate");
  else if (editor.isEditing()) inTurn(editor.keep);
}

function showEditedLines() {
  if (editor.editedLines() && !selected()) selectLines(editor.editedLines());
}

function settleSoon() {
  settleTimer ??= setTimeout(() => {
    settleTimer = null;
    markInList();
    seenDiffs();
    if (isFollowing() || isReturning()) return;
    rememberPlace();
    // The page holds only the entries around its address, so near either end it is fetched again.
    const end = [...doc.querySelectorAll("#before, #after")].find(isNear);
    if (end && end.dataset.askedAt !== location.search)
      attempt(refresh).then(() => (end.dataset.askedAt = location.search));
  }, SETTLE_MS);
}

function watchScrolling() {
  let ownScroll = scrollY;
  addEventListener("scroll", () => {
    if (doc.dataset.view === "changes" && scrollY > 0 && ownScroll === 0) setFollowing(false);
    ownScroll = scrollY;
    settleSoon();
  });
  for (const type of ["wheel", "touchmove"]) addEventListener(type, () => setFollowing(false), { passive: true });
  addEventListener("pointerdown", (event) => {
    if (!event.target.closest("#dock, #bar, dialog")) setFollowing(false);
  });
  doc.addEventListener("toggle", settleSoon, { capture: true });
  addEventListener("beforeunload", () => settleTimer && rememberPlace(isFollowing()));
}

/** A reply counts as read once it has been on screen for a moment. */
function watchReplies() {
  let earlier = [];
  setInterval(() => {
    const unread = document.hidden
      ? []
      : [...doc.querySelectorAll(".note[open] [data-unread]")].filter((each) => isInView(each));
    for (const reply of unread.filter((each) => earlier.includes(each))) {
      attempt(() => post("see_replies", { note_id: reply.dataset.unread }));
    }
    earlier = unread;
  }, READ_REPLY_MS);
}

function onRedrawn() {
  if (slider && !slider.matches(":active")) {
    slider.max = doc.dataset.seqs.split(" ").length;
    if (location.pathname.endsWith(`/${stops()[0].dataset.seq}`)) slider.value = doc.dataset.version;
  }
  paint();
  showEditedLines();
  editor.hideOwnDraft();
  markInList();
  showAges();
  showNotifySwitch();
  settleSoon();
}

history.scrollRestoration = "manual";
startLive();
measureBars();
watchSections();
watchScrolling();
watchReplies();
watchPointer(onSelected);
startPalette(run);
startPlan(() => run("confirm"));
editor.startEditor();
if (editor.isEditing()) setFollowing(false);
setInterval(showAges, AGES_MS);

document.addEventListener("keydown", onKey);
for (const type of ["pointerdown", "mousedown", "click"]) addEventListener(type, dropSecondClick, { capture: true });
document.addEventListener("click", onClick);
doc.addEventListener("redrawn", onRedrawn);
slider?.addEventListener("input", () => attempt(() => showVersion(slider.valueAsNumber)));
document.getElementById("editor").addEventListener("submit", (event) => {
  event.preventDefault();
  run("send");
});
document.getElementById("find")?.addEventListener("submit", (event) => {
  event.preventDefault();
  const { filter, search } = Object.fromEntries(new FormData(event.target));
  go(addressWith({ ...NO_LINE, filter, search, at: null }));
});
addEventListener("popstate", () => {
  if (location.hash) return; // The link that skips to the diffs.
  setFollowing(false);
  attempt(() => returnToPlace(refresh));
});

const isNewSearch = doc.dataset.view && query().get("search") && !query().has("at") && !history.state;
await returnToPlace();
if (isNewSearch) await moveCursor(1, (line) => line.matches(".hit"));
await arriveAtFlag();
onRedrawn();
document.body.dataset.ready = "";
