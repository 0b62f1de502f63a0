// What keys and buttons do, by the names of the pane's actions. Each gets the button, if one was pressed.

import { nextNeed, toggleNotifying } from "./attention.js";
import * as editor from "./editor.js";
import { catchUp, goLive, isFollowing, lastSeen, refresh, setFollowing } from "./live.js";
import { declarationOf, openPalette, runDeclared } from "./palette.js";
import {
  NO_LINE,
  addressWith,
  choose,
  currentStop,
  doc,
  firstInView,
  isInView,
  lineSelector,
  query,
  revealSelection,
  scrollToStop,
  stops,
} from "./place.js";
import { confirmPlan } from "./plan.js";
import { rememberPlace } from "./returning.js";
import { isClosed, isWhole, sections, seenDiffs, setClosed, show, showLatest } from "./sections.js";
import {
  beginsEdit,
  clearSelection,
  fileLines,
  moveCursor,
  select,
  selected,
  selectedSection,
  toggleExtending,
} from "./selection.js";
import { Refusal, get, keptInTab, post, say, within } from "./server.js";

const USUAL_CONTEXT = 3;
const CONTEXTS = [0, USUAL_CONTEXT, 10, 25, 100];

const lastFlag = keptInTab("last-flag"); // The flag that was gone to last.
const flagWords = keptInTab("flag-words"); // What to say on the page that shows it.

const hasLines = () => doc.querySelector("section:not(.preview)");
const isPlanOf = (operation) => doc.querySelector(`.plan[data-operation="${operation}"]`);
const click = (id) => document.getElementById(id)?.click();

/** The thing of some kind that a button is in, or else the one with the focus, or else the first in view. */
function itemOf(button, selector, what) {
  const item = (button ?? document.activeElement).closest(selector) ?? firstInView(doc.querySelectorAll(selector));
  if (!item) throw new Refusal(`There is no ${what} in view.`);
  return item;
}

const threadOf = (button) => itemOf(button, ".note:not(.draft)", "thread");
const noteOf = (button) => ({ note_id: threadOf(button).dataset.note });

function sectionOf(button) {
  const section = button?.closest("section") ?? selectedSection() ?? currentStop();
  if (!section?.matches("section")) throw new Refusal("Go to a file first.");
  return section;
}

/** What an action is about, as the server wants it: a button's own part of a diff, or the selected lines, or a file. */
function subject(button) {
  const part = button?.closest("[data-on]");
  if (part) return { key: part.closest("section")?.dataset.key, ...JSON.parse(part.dataset.on) };
  const section = sectionOf(button);
  if (section.matches(".preview")) throw new Refusal("This is only a preview.");
  if (button?.closest("section") || !selected()) return { key: section.dataset.key };
  return { ...selected(), lines: fileLines("after", ".added"), old_lines: fileLines("before", ".removed") };
}

/** All that this page lists: as it was when the reader took over, and with the later diffs that they have seen. */
function everything() {
  if (!doc.dataset.view) throw new Refusal("Go to a list of changes or files first.");
  const present = sections().map((section) => section.dataset.key);
  const keys = present.filter((key) => seenDiffs().has(key));
  return { url: addressWith({ turn: doc.dataset.turn }), last_seq: lastSeen(), keys };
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

/** Leave for another address. Back returns to this very place. */
export function go(address) {
  rememberPlace(isFollowing());
  location.assign(address);
}

/** Show the same place with another layout. */
function rearrange(changed) {
  rememberPlace();
  history.replaceState(history.state, "", addressWith(changed));
  location.reload();
}

export const toggle = (name) => rearrange({ [name]: query().has(name) ? null : 1 });

function changeContext(by) {
  const now = Number(query().get("context") ?? USUAL_CONTEXT);
  const next = by > 0 ? CONTEXTS.find((lines) => lines > now) : CONTEXTS.findLast((lines) => lines < now);
  if (next !== undefined) rearrange({ context: next === USUAL_CONTEXT ? null : next });
}

/** Blame the file that is being read, at the line that is being read. */
function blame() {
  if (document.getElementById("blame")) return toggle("blame");
  const section = sectionOf();
  if (!Number(section.dataset.seq)) throw new Refusal("This is only a preview.");
  const inView = firstInView(section.querySelectorAll(".line[data-after]"))?.querySelector(".n.after")?.textContent;
  const line = fileLines("after")?.split("-")[0] ?? inView;
  go(within(`/file/${section.dataset.seq}?blame=1${line ? `&line=${line}` : ""}`));
}

async function markSeen(button) {
  const section = sectionOf(button);
  if (section.dataset.reviewed === "0" && !button) {
    if (!isClosed(section) && !isWhole(section)) {
      throw new Refusal("Not all of this file is shown. Its Reviewed button marks it anyway.");
    }
    if (section.getBoundingClientRect().bottom > innerHeight) {
      scrollBy(0, innerHeight * 0.75);
      return say("There is more of this file.");
    }
  }
  await markFile(button);
}

async function markFile(button) {
  const section = sectionOf(button);
  const reviewed = section.dataset.reviewed === "0";
  const all = sections();
  const following = all.slice(all.indexOf(section) + 1).find((each) => each.dataset.reviewed === "0");
  const wasScrolledInto = !isInView(section.previousElementSibling ?? section);
  await post("mark_files", { on: { key: section.dataset.key }, reviewed });
  await refresh();
  showLatest(section);
  if (reviewed && !button && following?.isConnected) goToStop(following);
  else if (wasScrolledInto && section.isConnected) scrollToStop(section);
}

/** The hunk of a button, or else that of the cursor, or else the first in view. */
function hunkOf(button) {
  if (button?.closest(".hunk")) return button.closest(".hunk");
  const section = sectionOf();
  const line = section.querySelector(".line.selected") ?? firstInView(section.querySelectorAll(".line:not(.same)"));
  const isAbove = (hunk) => line && hunk.compareDocumentPosition(line) & Node.DOCUMENT_POSITION_FOLLOWING;
  const hunk = [...section.querySelectorAll(".hunk")].findLast(isAbove);
  if (!hunk) throw new Refusal("There is no hunk here.");
  return hunk;
}

async function markHunk(button) {
  const hunk = hunkOf(button);
  const { edits, reviewed } = hunk.dataset;
  await post("mark_hunks", { on: subject(hunk), edits: JSON.parse(edits), reviewed: reviewed === "0" });
}

async function markAll() {
  await post("mark_files", { on: everything() });
  await refresh();
  sections().forEach(showLatest);
  catchUp();
}

/** Open the page that shows what an undo or a commit of something would do. */
const preview = (page, on) => go(within(`/${page}?${new URLSearchParams({ on: JSON.stringify(on) })}`));

const undoGroup = () => currentStop().querySelector("a:last-child").click();

/** Preview undoing the turn that is being read, or else its group, or else all that is listed. */
function undoAll() {
  const turn = doc.dataset.turn || (doc.dataset.view === "changes" && currentStop()?.dataset.turn);
  if (turn && !query().has("filter")) go(within(`/undo?turn=${turn}`));
  else if (doc.dataset.view !== "changes") preview("undo", everything());
  else ACTIONS.restore();
}

/** Preview committing a button's part, or the selected lines, or the change being read, or else what the view is of. */
function commit(button) {
  const { view, turn } = doc.dataset;
  const isOfPart = button
    ? button.id !== "commit-all"
    : selected() || (sections().length && (!view || view === "changes"));
  const isNarrowed = ["filter", "search", "since", "until"].some((name) => query().has(name));
  if (isOfPart) preview("commit", subject(button));
  else if (!view || view === "unreviewed") go(within("/commit?reviewed=1"));
  else if (isNarrowed) preview("commit", everything());
  else go(within(turn ? `/commit?turn=${turn}` : "/commit?since=0"));
}

/** Show one version on a file's page, counting from 1. */
export async function showVersion(number) {
  const seq = doc.dataset.seqs.split(" ")[number - 1];
  if (!seq) return;
  history.replaceState(null, "", addressWith(NO_LINE, within(`/file/${seq}`)));
  await refresh();
}

async function stepVersion(by) {
  const slider = document.getElementById("slider");
  if (!slider) return go(within(`/file/${sectionOf().dataset.seq}?step=${by > 0 ? "later" : "earlier"}`));
  slider.valueAsNumber += by;
  await showVersion(slider.valueAsNumber);
}

function toEnd(isTop) {
  if (!document.getElementById(isTop ? "before" : "after")) return scrollTo(0, isTop ? 0 : document.body.scrollHeight);
  go(addressWith({ ...NO_LINE, at: isTop ? null : doc.dataset.end }));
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
  const asked = { after: lastFlag.get(), turn: doc.dataset.turn };
  const path = within(`/next-flag/${doc.dataset.view ?? "changes"}`);
  const { id, url, message } = JSON.parse(await get(addressWith(asked, path)));
  if (id) lastFlag.set(id);
  if (!url) return say(message);
  flagWords.set(message);
  go(url);
}

/** If this page was opened to show a flag, open its file and say which flag it is. */
export async function arriveAtFlag() {
  const words = flagWords.take();
  const section = document.getElementById(doc.dataset.opensAt);
  if (!words || !section) return;
  choose(section);
  await setClosed(section, false);
  say(words);
}

/** The flag of a button, or else the one under the selected line, or else the first in view. */
function flagOf(button) {
  const under = doc.querySelector(".line.selected + .insets [data-flag]");
  return itemOf(button ?? under, "[data-flag]", "flag");
}

/** Go to the first changed line of a function in a diff's list of them. */
async function showFunction(button) {
  const [section, { near }] = [sectionOf(button), button.dataset];
  await show(section, (shown) => shown.set("near", near));
  const line = section.querySelector(lineSelector(...near.split("-")));
  if (!line) return;
  select(line);
  line.scrollIntoView({ block: "center" });
}

/** List the uses of a button's function, or else of the one at the cursor, or else of the file's first. */
async function showUses(button) {
  const [section, lines] = [sectionOf(button), selected()];
  await show(section, (shown) => shown.set("functions", 1));
  const all = [...section.querySelectorAll(".function")];
  const holds = ({ side, first, last }) => lines?.side === side && first <= lines.first && lines.first <= last;
  const one = button?.closest(".function") ?? all.findLast((each) => holds(subject(each))) ?? all[0];
  if (!one) throw new Refusal("No function or class changed here.");
  await show(section, (shown) => shown.append("uses", subject(one).definition));
  if (!isInView(one)) one.scrollIntoView({ block: "nearest" });
  one.querySelector(".uses a")?.focus();
}

async function send(withPause) {
  if (await editor.send(withPause)) clearSelection();
}

async function escape() {
  if (editor.isEditing()) await editor.keep();
  else if (!clearSelection()) await goLive();
}

/** Run an operation that is known only by its declaration, on whatever it takes from the page. */
export function runOperation(name, button) {
  const { takes } = declarationOf(name);
  const on = takes.includes("on") ? subject(button) : undefined;
  return runDeclared(name, { on, ...(takes.includes("note_id") ? noteOf(button) : {}) });
}

/** An action that opens the editor. That shows at once, and gets its place when the actions before it are done. */
function writing(place, begin = editor.begin) {
  return Object.assign((button, attach) => place(attach, button), { begin });
}

const opened = async (operation, values) => (await post(operation, values)).records[0];

const noteOn = (operation, subjectOf) =>
  writing(async (attach, button) => {
    if (button?.closest("main")) clearSelection();
    await attach(async () => {
      const on = subjectOf(button);
      return { ...(await opened(operation, { on })), on };
    });
    revealSelection();
  });

export const ACTIONS = {
  down: () => (hasLines() ? moveCursor(1) : scrollBy(0, 60)),
  up: () => (hasLines() ? moveCursor(-1) : scrollBy(0, -60)),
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
  uncommitted: () => click("tab-uncommitted"),
  notes: () => click("tab-notes"),
  board: () => click("tab-board"),
  next_need() {
    if (!nextNeed()) throw new Refusal("Nobody needs you.");
    go(nextNeed().url);
  },
  rewind: () => go(within(`/session?until=${currentStop()?.dataset.seq ?? 0}`)),
  previous_turn: () => click("previous-turn"),
  next_turn: () => click("next-turn"),
  filter: () => document.getElementById("filter")?.select(),
  search: () => document.getElementById("search")?.select(),
  next_match: () => toMatch(1),
  previous_match: () => toMatch(-1),
  help: () => document.getElementById("help").showModal(),
  palette: openPalette,
  close: (button) => button.closest("dialog").close(),
  dismiss: (button) => (button.parentElement.hidden = true),
  notify: toggleNotifying,

  side_by_side: () => toggle("split"),
  whitespace: () => toggle("ignore_whitespace"),
  blame,
  blame_jump() {
    const lines = [...sectionOf().querySelectorAll(".line")];
    const upToCursor = lines.slice(0, lines.findIndex((line) => line.matches(".selected")) + 1);
    const origin = upToCursor.findLast((line) => line.querySelector(".blame:not(:empty)"))?.querySelector(".blame a");
    if (!origin) throw new Refusal("Show who wrote each line, and select one that was changed in this session.");
    go(origin.href);
  },
  zoom: () => document.body.classList.toggle("list-switched"),
  more_context: () => changeContext(1),
  less_context: () => changeContext(-1),
  whole_file: () => show(sectionOf(), (shown) => (shown.has("whole") ? shown.delete("whole") : shown.set("whole", 1))),
  open_gap: (button) =>
    show(sectionOf(button), (shown) =>
      JSON.parse(button.dataset.lines).forEach((lines) => shown.append("open", lines)),
    ),
  more_rows: (button) => show(sectionOf(button), (shown) => shown.append("more", button.dataset.row)),
  expand: (button) => show(sectionOf(button), (shown) => shown.set("expanded", 1)),
  functions: (button) =>
    show(sectionOf(button), (shown) =>
      shown.has("functions") ? shown.delete("functions") : shown.set("functions", 1),
    ),
  outline: () => toggle("outline"),
  show_function: showFunction,
  uses: showUses,
  workspace: () => go(within("/files")),
  show_tools: (button) => sectionOf(button).classList.toggle("with-tools"),
  show_latest: (button) => showLatest(sectionOf(button)),
  fold(button) {
    if (!button && currentStop()?.matches(".group")) return currentStop().querySelector("a").click();
    const section = sectionOf(button);
    const done = setClosed(section, !isClosed(section));
    if (!isInView(section)) scrollToStop(section);
    return done;
  },

  reviewed: markSeen,
  reviewed_row: markFile,
  reviewed_hunk: markHunk,
  reviewed_function: (button) => post("mark", { on: subject(button), clear: button.ariaPressed === "true" }),
  reviewed_all: markAll,
  unmark: () => post("take_back_mark"),

  next_flag: nextFlag,
  dismiss_flag(button) {
    const flag = flagOf(button);
    const on = { flag: flag.dataset.flag, key: flag.closest("section")?.dataset.key };
    return post("dismiss_flag", { on, dismissed: !flag.querySelector("[data-back]") });
  },
  note_flag: writing(async (attach, button) => {
    await attach(async () => {
      const flag = flagOf(button);
      const line = flag.closest(".insets")?.previousElementSibling;
      if (line?.matches(".line")) select(line);
      else clearSelection();
      const on = selected() ?? { key: sectionOf(flag).dataset.key };
      const { draft, ...others } = await opened("open_note", { on });
      return {
        ...others,
        on,
        draft: { ...draft, body: draft.body || `${flag.querySelector("[data-words]").dataset.words}. ` },
      };
    });
    revealSelection();
  }),

  mark: async () => say((await toggleExtending()) ? "Move to the other end of the selection." : ""),
  clear: clearSelection,
  annotate: noteOn("open_note", subject),
  annotate_all: noteOn("open_note", everything),
  explain: noteOn("ask_to_explain", subject),
  undo: noteOn("ask_to_undo", subject),
  reply: writing((attach, button) => {
    clearSelection();
    return attach(() => opened("open_reply", noteOf(button)));
  }),
  edit_draft: writing((attach, button) => {
    clearSelection();
    return attach(() => JSON.parse(button.dataset.opened));
  }),
  send_review: writing((saveEarlier) => saveEarlier(), editor.beginReview),
  resolve: (button) =>
    threadOf(button).matches(".resolved") ? post("reopen", noteOf(button)) : post("resolve", noteOf(button)),
  withdraw: (button) => post("withdraw", { note_id: itemOf(button, ".note", "note").dataset.note }),
  since_note: () => go(within(`/notes/${noteOf().note_id}`)),
  next_thread: nextThread,
  retry: () => post("retry"),
  async keep() {
    await editor.keep();
    clearSelection();
  },
  discard: editor.discard,
  suggest: editor.suggest,
  send: () => send(false),
  send_and_pause: () => send(true),

  restore(button) {
    if (isPlanOf("undo")) return confirmPlan();
    if (currentStop()?.matches(".group") && !button) undoGroup();
    else preview("undo", subject(button));
  },
  restore_all: undoAll,
  redo: () => (isPlanOf("redo") ? confirmPlan() : go(within("/redo"))),
  commit,
  guesses: () => click("guesses"),
  confirm: confirmPlan,
  pause: () => post("toggle_pause"),
  undo_reset: () => post("undo_reset"),
  record: () => post("record_again"),
};
