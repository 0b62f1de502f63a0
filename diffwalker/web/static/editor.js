// Writing a note, a reply or a review's summary. The text is kept in the tab at once, and in the session soon after.

import { wasReset } from "./live.js";
import { doc } from "./place.js";
import { Refusal, attempt, keptInTab, post, say } from "./server.js";

const SAVE_AFTER_MS = 300;
const NO_PLACE = "Select lines, and your text goes with them.";

const form = document.getElementById("editor");
const text = document.getElementById("editor-text");
const recipient = document.getElementById("editor-to");
const pausing = document.getElementById("editor-pause");
const state = document.getElementById("editor-state");
const button = (action) => form.querySelector(`[data-action="${action}"]`);

const keptEdit = keptInTab("editor");
const keptSummary = keptInTab("summary");

// What is being written: its `title` and `body`, and either `isSummary` or, once it has a place, the server's `draft`.
// `seen` is the draft's text in the session, and `on` the lines of a diff that it was opened on.
let edit = null;
let isSending = false;
let saveTimer;
let requests = Promise.resolve();

export const isEditing = () => edit !== null;
export const editedLines = () => (edit?.on?.first ? edit.on : null);
/** Whether what is being written is about code, and so goes with the lines that are selected. */
export const followsSelection = () => Boolean(edit) && !edit.isSummary && !edit.draft?.reply_to;
export const focusEditor = () => text.focus();

/** Requests about drafts go one after another, so that a late save cannot bring back what was sent or discarded. */
function inOrder(work) {
  const done = requests.then(work);
  requests = done.catch(() => {}); // Whoever asked gets the failure.
  return done;
}

const fieldsOf = ({ draft, body, seen, session }) => ({ draft: { ...draft, body }, seen, session });

function draw() {
  form.hidden = !edit;
  hideOwnDraft();
  if (!edit) return void keptEdit.take();
  const { draft, isSummary, audience } = edit;
  document.getElementById("editor-title").textContent = edit.title;
  if (text.value !== edit.body) text.value = edit.body;
  text.placeholder = isSummary ? "A summary, if you like" : "";
  const choices = new Set([...(audience?.choices ?? []), draft?.addressed_to].filter(Boolean));
  const names = JSON.parse(document.getElementById("agents").dataset.names);
  const others = [...choices].filter((id) => id !== audience?.default || id === draft?.addressed_to);
  const options = others.map((id) => new Option(`To ${names[id] ?? id}`, id));
  recipient.replaceChildren(new Option(`To ${audience?.usual}`, ""), ...options);
  recipient.value = draft?.addressed_to ?? "";
  recipient.hidden = !audience;
  pausing.parentElement.hidden = !audience?.listening;
  button("keep").hidden = Boolean(isSummary);
  button("discard").textContent = isSummary ? "Cancel" : "Discard";
  button("suggest").hidden = !(draft?.target.line_start && draft.target.side === "after");
  keptEdit.set(edit);
}

function show(shown) {
  clearTimeout(saveTimer);
  edit = shown;
  state.textContent = "";
  pausing.checked = false;
  draw();
  if (edit) text.focus();
  else doc.focus({ preventScroll: true });
}

/** The draft in the editor is not also shown under its lines. */
export function hideOwnDraft() {
  for (const note of doc.querySelectorAll(".note.draft")) note.hidden = note.dataset.note === edit?.draft?.id;
}

function checkSize({ body }) {
  const [size, limit] = [new Blob([body]).size, Number(form.dataset.limit)];
  const [has, may] = [size, limit].map((number) => number.toLocaleString("en"));
  if (size > limit)
    throw new Refusal(`The note has ${has} bytes, and the limit is ${may}. Shorten it, or name a file.`);
}

const save = (saved) =>
  inOrder(async () => {
    if (!saved?.draft || !saved.isChanged) return;
    saved.isChanged = false;
    try {
      checkSize(saved);
      const [{ draft, seen }] = (await post("save_draft", fieldsOf(saved))).records;
      Object.assign(saved, { draft: { ...saved.draft, id: draft.id }, seen });
    } catch (error) {
      saved.isChanged = true;
      if (saved === edit) state.textContent = "Kept in this tab only";
      throw error;
    }
    if (saved !== edit) return;
    if (!saved.isChanged) state.textContent = saved.body.trim() ? "Draft saved" : "";
    keptEdit.set(edit);
    hideOwnDraft();
  });

function changed() {
  edit.body = text.value;
  edit.isChanged = true;
  if (edit.draft) {
    edit.draft.addressed_to = recipient.hidden ? edit.draft.addressed_to : recipient.value || null;
    state.textContent = "";
  }
  if (edit.isSummary) keptSummary.set(edit.body);
  keptEdit.set(edit);
  clearTimeout(saveTimer);
  saveTimer = setTimeout(() => attempt(() => save(edit)), SAVE_AFTER_MS);
}

/**
 * Show an empty editor at once, so that whatever is typed next is text. Returns the function that gives it a place:
 * that takes a function which opens a draft.
 */
export function begin() {
  const hasNoPlace = edit && !edit.draft && !edit.isSummary;
  const earlier = hasNoPlace ? null : edit;
  const begun = hasNoPlace ? edit : { title: "Note", body: "" };
  show(begun);
  return async (open) => {
    try {
      await save(earlier);
    } catch (error) {
      if (edit === begun) show(Object.assign(earlier, { body: earlier.body + begun.body }));
      throw error;
    }
    try {
      const opened = await inOrder(open);
      // The page may be behind this tab's own last save.
      const known =
        earlier?.draft?.id === opened.draft.id ? { draft: fieldsOf(earlier).draft, seen: earlier.seen } : {};
      await place(begun, { ...opened, ...known });
    } catch (error) {
      if (edit === begun && !begun.draft) state.textContent = NO_PLACE;
      throw error;
    }
  };
}

async function place(placed, { draft, seen, title, on }) {
  const typed = placed.body;
  const body = draft.body && typed ? `${draft.body}${/\s$/.test(draft.body) ? "" : " "}${typed}` : draft.body + typed;
  Object.assign(placed, {
    draft,
    seen,
    title,
    on,
    body,
    isChanged: Boolean(typed),
    session: document.body.dataset.session,
  });
  if (placed === edit) draw();
  await findAudience(placed);
  await save(placed);
}

async function findAudience(asked) {
  const draft = { ...asked.draft, body: "", addressed_to: null };
  const { records, message } = await post("audience", { draft }, { isQuiet: true });
  asked.audience = { ...records[0], usual: message };
  if (asked === edit) draw();
}

/** Make the note in the editor one about other lines. */
export async function moveTo(on) {
  const moved = edit;
  if (!moved || !on) return;
  const [opened] = (await inOrder(() => post("open_note", { on }))).records;
  if (!moved.draft) {
    if (moved === edit) state.textContent = "";
    return place(moved, { ...opened, on });
  }
  Object.assign(moved, { draft: { ...moved.draft, target: opened.draft.target }, title: opened.title, on });
  moved.isChanged ||= Boolean(moved.seen);
  if (moved === edit) draw();
  await findAudience(moved);
  await save(moved);
}

/** Show the summary of the next review. Returns the function that saves what was being written. */
export function beginReview() {
  const earlier = edit;
  if (earlier && !earlier.draft && !earlier.isSummary && earlier.body) return () => say(NO_PLACE);
  show({ title: "Send all drafts as one review", body: keptSummary.get() ?? "", isSummary: true });
  return () =>
    save(earlier).catch((error) => {
      show(earlier);
      throw error;
    });
}

/** Close the editor. What was written stays: as a draft, or as the summary of the next review. */
export async function keep() {
  const kept = edit;
  if (!kept) return;
  if (!kept.draft && !kept.isSummary && kept.body.trim()) throw new Refusal(NO_PLACE);
  while (kept.draft && kept.isChanged) await save(kept);
  if (edit === kept) show(null);
}

export async function discard() {
  const gone = edit;
  if (!gone) return;
  if (gone.draft && (gone.seen || gone.isChanged) && gone.body.length <= form.dataset.limit) {
    gone.isChanged = false;
    await inOrder(() => post("discard_draft", fieldsOf(gone)));
  } else if (gone.body.trim() && !gone.isSummary && (gone.isChanged || !gone.draft)) {
    // The session cannot hold this text, so the way back is in the page.
    const back = Object.assign(document.createElement("button"), { textContent: "Take back" });
    back.addEventListener("click", () => edit ?? show(gone));
    say("Discarded.", { button: back });
  }
  if (edit === gone) show(null);
}

/** Returns whether it went. */
export async function send(withPause) {
  const sent = edit;
  if (!sent || isSending) return false;
  if (!sent.draft && !sent.isSummary) throw new Refusal(NO_PLACE);
  checkSize(sent);
  clearTimeout(saveTimer);
  const pause = withPause || pausing.checked;
  isSending = text.readOnly = true;
  try {
    await inOrder(() =>
      sent.isSummary ? post("send_review", { summary: sent.body }) : post("send_note", { ...fieldsOf(sent), pause }),
    );
  } finally {
    isSending = text.readOnly = false;
  }
  sent.isChanged = false;
  if (sent.isSummary) keptSummary.take();
  if (edit === sent) show(null);
  return true;
}

export async function suggest() {
  if (!edit?.draft) throw new Refusal("Write a note on some lines first.");
  const [{ text: block }] = (await post("suggest", { anchor: edit.draft.target })).records;
  text.value += text.value && !text.value.endsWith("\n") ? `\n${block}` : block;
  text.focus();
  changed();
}

export function startEditor() {
  form.addEventListener("input", (event) => event.target === pausing || changed());
  doc.addEventListener("reconnected", () => attempt(() => save(edit)));
  // Closing the tab would lose text that the session does not have.
  addEventListener("beforeunload", (event) => {
    if (edit?.isChanged && edit.body && state.textContent && !wasReset.get()) event.preventDefault();
  });
  const kept = keptEdit.get();
  if (!kept) return;
  const isOfThisSession = kept.isSummary || kept.session === document.body.dataset.session;
  if (!kept.body.trim()) return void keptEdit.take();
  show(isOfThisSession ? kept : { title: "Note", body: kept.body });
  if (!isOfThisSession) state.textContent = NO_PLACE;
  attempt(() => save(edit));
}
