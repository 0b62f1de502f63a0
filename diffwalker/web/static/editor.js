// Writing a note, a reply or a review's summary. The text is kept in the tab at once, and in the session soon after.

import { doc } from "./place.js";
import { Refusal, WAS_RESET, attempt, post, say } from "./server.js";

const KEPT = "diffwalker-editor";
const SAVE_AFTER_MS = 300;

const form = document.getElementById("editor");
const text = document.getElementById("editor-text");
const recipient = document.getElementById("editor-to");
const state = document.getElementById("editor-state");
const button = (action) => form.querySelector(`[data-action="${action}"]`);

let draft = null; // As the server opened it. A review's summary has no id.
let isSaved = true;
let isSending = false;
let saveTimer;
let requests = Promise.resolve();

export const isEditing = () => draft !== null;

/** Requests about a draft go one after another, so that a late save cannot bring back what was sent or discarded. */
function inOrder(work) {
  const done = requests.then(work);
  requests = done.catch(() => {}); // Whoever asked gets the failure.
  return done;
}

const fields = () => ({ id: draft.id, body: text.value, to: recipient.value || null });

function show(opened) {
  draft = opened;
  form.hidden = false;
  document.getElementById("editor-title").textContent = draft.title;
  text.value = draft.body;
  text.placeholder = draft.id ? "" : "A summary, if you like";
  const choices = new Set([...(draft.recipients ?? []), ...(draft.to ? [draft.to] : [])]);
  recipient.replaceChildren(
    new Option(`To ${draft.usual_recipient}`, ""),
    ...[...choices].map((id) => new Option(id, id)),
  );
  recipient.value = draft.to ?? "";
  recipient.hidden = button("keep").hidden = !draft.id;
  button("discard").textContent = draft.id ? "Discard" : "Cancel";
  button("suggest").hidden = !draft.can_suggest;
  state.textContent = "";
  keepInTab();
  hideOwnDraft();
  text.focus();
}

function close() {
  clearTimeout(saveTimer);
  draft = null;
  isSaved = true;
  form.hidden = true;
  sessionStorage.removeItem(KEPT);
  hideOwnDraft();
  doc.focus({ preventScroll: true });
}

function keepInTab() {
  sessionStorage.setItem(KEPT, JSON.stringify({ draft: { ...draft, ...fields() }, isSaved }));
}

/** The draft in the editor is not also shown under its lines. */
export function hideOwnDraft() {
  for (const note of doc.querySelectorAll(".note.draft")) note.hidden = note.dataset.note === draft?.id;
}

async function save() {
  clearTimeout(saveTimer);
  if (!draft?.id || isSaved) return;
  const saving = fields();
  try {
    await inOrder(() => post("save-draft", saving));
  } catch (error) {
    state.textContent = "Kept in this tab only";
    throw error;
  }
  if (draft?.id === saving.id && JSON.stringify(fields()) === JSON.stringify(saving)) {
    isSaved = true;
    state.textContent = saving.body ? "Draft saved" : "";
    keepInTab();
  }
}

function edited() {
  isSaved = false;
  state.textContent = "";
  keepInTab();
  clearTimeout(saveTimer);
  saveTimer = setTimeout(() => attempt(save), SAVE_AFTER_MS);
}

/** Open the editor on a place, a thread or a kept draft. Text that has lost its own place comes along. */
export async function openEditor(about) {
  let carried = draft && !draft.id ? text.value : "";
  try {
    await save();
  } catch (error) {
    if (!(error instanceof Refusal) || error.status !== 410) throw error;
    carried = text.value;
  }
  const opened = await inOrder(() => post("open-draft", about));
  isSaved = true;
  show({ ...opened, body: [opened.body, carried].filter(Boolean).join("\n\n") });
  if (carried) edited();
}

export async function openReview() {
  if (draft && !draft.id) return text.focus();
  await save();
  show({ title: "Send all drafts as one review", body: "" });
}

/** Close the editor. What was written stays as a draft. */
export async function keepDraft() {
  if (!draft.id && text.value) return say("Send the summary, or cancel.");
  await save();
  close();
}

export async function discard() {
  const emptied = { ...fields(), body: "" };
  close();
  if (!emptied.id) return;
  try {
    await inOrder(() => post("save-draft", emptied));
  } catch (error) {
    if (error.status !== 410) throw error;
  }
}

/** Returns whether it went. */
export async function send() {
  if (!draft || isSending) return false;
  clearTimeout(saveTimer);
  const sending = fields();
  isSending = text.readOnly = true;
  try {
    await inOrder(() => (sending.id ? post("send-draft", sending) : post("send-review", { summary: sending.body })));
  } finally {
    isSending = text.readOnly = false;
  }
  close();
  return true;
}

export function addText(added) {
  text.value += added;
  text.focus();
  edited();
}

export async function suggest() {
  const { text: block } = await post("suggest", { id: draft.id });
  addText(text.value && !text.value.endsWith("\n") ? `\n${block}` : block);
}

export function startEditor() {
  form.addEventListener("input", edited);
  doc.addEventListener("reconnected", () => attempt(save));
  // Closing the tab would lose text that the session does not have.
  addEventListener("beforeunload", (event) => {
    if (!isSaved && state.textContent && !sessionStorage.getItem(WAS_RESET)) event.preventDefault();
  });
  const kept = JSON.parse(sessionStorage.getItem(KEPT));
  if (kept) {
    isSaved = kept.isSaved;
    show(kept.draft);
    attempt(save);
  }
}
