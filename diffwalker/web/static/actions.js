// What keys and buttons do, by the names of the terminal's commands. Each gets the button, if one was pressed.

import * as editor from "./editor.js";
import { goLive, isFollowing, refresh, setFollowing } from "./live.js";
import {
  addressWith,
  choose,
  currentStop,
  doc,
  firstInView,
  isInView,
  rememberPlace,
  revealSelection,
  scrollToStop,
  stops,
} from "./place.js";
import { isClosed, isWhole, reload, sections, setClosed, showLatest } from "./sections.js";
import {
  beginsEdit,
  clearSelection,
  fileLines,
  moveCursor,
  selected,
  selectedSection,
  toggleExtending,
} from "./selection.js";
import { Refusal, get, post, say } from "./server.js";

const USUAL_CONTEXT = 3;
const CONTEXTS = [0, USUAL_CONTEXT, 10, 25, 100];

// In the tab's storage: the flag that was gone to last, and what to say on the page that shows it.
const LAST_FLAG = "diffwalker-last-flag";
const FLAG_WORDS = "diffwalker-flag-words";

const query = () => new URLSearchParams(location.search);
const click = (id) => document.getElementById(id)?.click();

/** The thread of a button, or else the one with the focus, or else the first in view. */
function threadOf(button) {
  const thread =
    (button ?? document.activeElement).closest("[data-note]") ?? firstInView(doc.querySelectorAll(".note:not(.draft)"));
  if (!thread) throw new Refusal("There is no thread in view.");
  return thread;
}

const noteOf = (button) => threadOf(button).dataset.note;

function sectionOf(button) {
  const section = button?.closest("section") ?? selectedSection() ?? currentStop();
  if (!section?.matches("section")) throw new Refusal("Go to a file first.");
  return section;
}

const subject = () => selected() ?? { key: sectionOf().dataset.key };

/** All that this page lists, as far as it has been shown the session. */
function everything() {
  if (!doc.dataset.view) throw new Refusal("Go to a list of changes or files first.");
  const url = addressWith({ turn: doc.dataset.turn });
  return { url, last_seq: Number(doc.dataset.lastSeq), session: document.body.dataset.session };
}

export function goToStop(stop) {
  clearSelection();
  scrollToStop(stop);
  choose(stop);
}

function step(by) {
  const all = stops();
  // The feed has its newest change at the top.
  const next = all[all.indexOf(currentStop()) + (doc.dataset.view === "changes" ? -by : by)];
  if (next) goToStop(next);
}

/** Show the same place with another layout. */
export function rearrange(changed) {
  rememberPlace(false);
  location.replace(addressWith(changed));
}

export const toggle = (name) => rearrange({ [name]: query().has(name) ? null : 1 });

function changeContext(by) {
  const now = Number(query().get("context") ?? USUAL_CONTEXT);
  const next = by > 0 ? CONTEXTS.find((lines) => lines > now) : CONTEXTS.findLast((lines) => lines < now);
  if (next !== undefined) rearrange({ context: next === USUAL_CONTEXT ? null : next });
}

async function markReviewed(button) {
  const section = sectionOf(button);
  const reviewed = section.dataset.reviewed === "0";
  if (reviewed && !button && !isClosed(section) && !isWhole(section)) {
    throw new Refusal("Not all of this file is shown. Its Reviewed button marks it anyway.");
  }
  if (reviewed && !button && section.getBoundingClientRect().bottom > innerHeight) {
    scrollBy(0, innerHeight * 0.75);
    return say("There is more of this file.");
  }
  const all = sections();
  const following = all.slice(all.indexOf(section) + 1).find((each) => each.dataset.reviewed === "0");
  const wasScrolledInto = !isInView(section.previousElementSibling ?? section);
  await post("mark", { key: section.dataset.key, reviewed });
  await refresh();
  showLatest(section);
  if (reviewed && !button && following?.isConnected) goToStop(following);
  else if (wasScrolledInto && section.isConnected) scrollToStop(section);
}

async function markAll() {
  await post("mark-all", everything());
  const takeBack = Object.assign(document.createElement("button"), { textContent: "Take back" });
  takeBack.dataset.action = "unmark";
  document.getElementById("message").append(takeBack);
}

function previewUndo(section, lines = {}) {
  const { seq, firstSeq } = section.dataset;
  const target = new URLSearchParams(doc.dataset.turn ? { turn: doc.dataset.turn } : { changes: `${firstSeq}-${seq}` });
  if (seq !== firstSeq || doc.dataset.turn) target.set("of", seq);
  for (const [name, value] of Object.entries(lines)) if (value) target.set(name, value);
  location.assign(`/undo?${target}`);
}

/** Show one version on a file's page, counting from 1. */
export async function showVersion(number) {
  const seq = doc.dataset.seqs.split(" ")[number - 1];
  if (!seq) return;
  history.replaceState(null, "", addressWith({ line: null, old_line: null }, `/file/${seq}`));
  await refresh();
}

async function stepVersion(by) {
  const slider = document.getElementById("slider");
  if (!slider) return location.assign(`/file/${sectionOf().dataset.seq}?step=${by > 0 ? "later" : "earlier"}`);
  slider.valueAsNumber += by;
  await showVersion(slider.valueAsNumber);
}

function toEnd(isTop) {
  if (!document.getElementById(isTop ? "before" : "after")) return scrollTo(0, isTop ? 0 : document.body.scrollHeight);
  location.assign(addressWith({ at: isTop ? null : doc.dataset.end }));
}

async function toMatch(by) {
  if (!query().get("search")) return say("Search for something first.");
  if (!(await moveCursor(by, (line) => line.matches(".hit")))) say("No more matches that way.");
}

/** Among the diffs that are loaded. Past the last, it goes to the list of notes. */
function nextThread() {
  const threads = [...doc.querySelectorAll(".note:not(.draft, .resolved, .closed *)")];
  const next = threads[threads.indexOf(document.activeElement.closest(".note")) + 1];
  if (next) next.querySelector("summary").focus();
  else click("tab-notes");
}

async function nextFlag() {
  const asked = { after: sessionStorage.getItem(LAST_FLAG), turn: doc.dataset.turn ?? null };
  const { id, url, message } = JSON.parse(await get(addressWith(asked, `/next-flag/${doc.dataset.view ?? "changes"}`)));
  if (id) sessionStorage.setItem(LAST_FLAG, id);
  if (!url) return say(message);
  sessionStorage.setItem(FLAG_WORDS, message);
  location.assign(url);
}

/** If this page was opened to show a flag, open its file and say which flag it is. */
export async function arriveAtFlag() {
  const words = sessionStorage.getItem(FLAG_WORDS);
  sessionStorage.removeItem(FLAG_WORDS);
  const section = document.getElementById(doc.dataset.opensAt);
  if (!words || !section) return;
  choose(section);
  await setClosed(section, false);
  say(words);
}

async function escape() {
  if (editor.isEditing()) await editor.keepDraft();
  else if (!clearSelection()) await goLive();
}

async function annotate(about) {
  await editor.openEditor(about);
  revealSelection();
}

export const ACTIONS = {
  down: () => (sections().length ? moveCursor(1) : scrollBy(0, 60)),
  up: () => (sections().length ? moveCursor(-1) : scrollBy(0, -60)),
  newer: () => step(1),
  older: () => step(-1),
  next_hunk: () => moveCursor(1, beginsEdit),
  previous_hunk: () => moveCursor(-1, beginsEdit),
  top: () => toEnd(true),
  bottom: () => toEnd(false),
  live: escape,
  hold: () => (isFollowing() ? setFollowing(false) : goLive()),
  earlier: () => stepVersion(-1),
  later: () => stepVersion(1),

  changes: () => click("tab-changes"),
  turn: () => click("tab-turn"),
  session: () => click("tab-session"),
  unreviewed: () => click("tab-unreviewed"),
  notes: () => click("tab-notes"),
  previous_turn: () => click("previous-turn"),
  next_turn: () => click("next-turn"),
  filter: () => document.getElementById("filter")?.select(),
  search: () => document.getElementById("search")?.select(),
  next_match: () => toMatch(1),
  previous_match: () => toMatch(-1),
  help: () => document.getElementById("help").showModal(),
  dismiss: (button) => (button.parentElement.hidden = true),

  side_by_side: () => toggle("split"),
  whitespace: () => toggle("ignore_whitespace"),
  blame: () =>
    document.getElementById("blame") ? toggle("blame") : location.assign(`/file/${sectionOf().dataset.seq}?blame=1`),
  zoom: () => document.body.classList.toggle("list-switched"),
  more_context: () => changeContext(1),
  less_context: () => changeContext(-1),
  whole_file: () =>
    reload(sectionOf(), (options) => (options.has("whole") ? options.delete("whole") : options.set("whole", 1))),
  open_gap: (button) =>
    reload(sectionOf(button), (options) =>
      button.dataset.lines
        .trim()
        .split(" ")
        .forEach((lines) => options.append("open", lines)),
    ),
  more_rows: (button) => reload(sectionOf(button), (options) => options.set("rows", button.dataset.rows)),
  expand: (button) => reload(sectionOf(button), (options) => options.set("expanded", 1)),
  show_tools: (button) => sectionOf(button).classList.toggle("with-tools"),
  show_latest: (button) => showLatest(sectionOf(button)),
  fold(button) {
    if (!button && currentStop()?.matches(".group")) return currentStop().querySelector("a").click();
    const section = sectionOf(button);
    const done = setClosed(section, !isClosed(section));
    if (!isInView(section)) scrollToStop(section);
    return done;
  },

  reviewed: markReviewed,
  mark_all: markAll,
  unmark: () => post("take-back-mark"),

  mark: async () => say((await toggleExtending()) ? "Move to the other end of the selection." : ""),
  clear: clearSelection,
  annotate: () => annotate(subject()),
  annotate_file(button) {
    clearSelection();
    return annotate({ key: sectionOf(button).dataset.key });
  },
  annotate_all() {
    clearSelection();
    return annotate(everything());
  },
  explain: () => post("explain", subject()),
  undo: () => post("ask-to-undo", subject()),
  restore: () =>
    previewUndo(sectionOf(), { lines: fileLines("after", ".added"), old_lines: fileLines("before", ".removed") }),
  restore_file: (button) => previewUndo(sectionOf(button)),
  reply: (button) => editor.openEditor({ reply_to: noteOf(button) }),
  edit_draft: (button) => editor.openEditor({ id: noteOf(button) }),
  resolve: () => post(threadOf().matches(".resolved") ? "reopen" : "resolve", { id: noteOf() }),
  since_note: () => location.assign(`/notes/${noteOf()}`),
  next_thread: nextThread,
  next_flag: nextFlag,
  send_review: editor.openReview,
  async keep() {
    await editor.keepDraft();
    clearSelection();
  },
  discard: editor.discard,
  suggest: editor.suggest,
  async send() {
    if (await editor.send()) clearSelection();
  },
  async copy(button) {
    const command = button.parentElement.querySelector("code");
    getSelection().selectAllChildren(command);
    // Only a secure page has a clipboard. On another, the command is left selected.
    await navigator.clipboard?.writeText(command.textContent).then(() => say("Copied."));
  },
};
