// Talking to the server, and telling the reader what it said.

const TOKEN = "diffwalker-token";
const BRIEF_MS = 4000;
const WITH_BUTTON_MS = 15000;
const MS_PER_CHARACTER = 60;

let messageTimer;

/** The server's refusal, in its own words. `status` is 0 if it could not be reached. */
export class Refusal extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

export const keepToken = (token) => localStorage.setItem(TOKEN, token);

/** A path within this page's workspace. */
export const within = (path) => document.body.dataset.base + path;

/** A value that this tab keeps for this workspace, through reloads. */
export function keptInTab(name) {
  const key = `diffwalker-${name}${within("")}`;
  const kept = {
    get: () => JSON.parse(sessionStorage.getItem(key)),
    set: (value) => sessionStorage.setItem(key, JSON.stringify(value)),
    take() {
      const value = kept.get();
      sessionStorage.removeItem(key);
      return value;
    },
  };
  return kept;
}

function unreachable() {
  throw new Refusal("The server cannot be reached.", 0);
}

export function request(url, options = {}) {
  const headers = { "X-Token": localStorage.getItem(TOKEN) ?? "none", ...options.headers };
  return fetch(url, { ...options, headers }).catch(unreachable);
}

export async function get(url, options) {
  const response = await request(url, options);
  const text = await response.text().catch(unreachable);
  if (!response.ok) throw new Refusal(text, response.status);
  return text;
}

/** Run an operation, by default in this page's workspace, and show what it says. */
export async function post(name, values = {}, { base, isQuiet } = {}) {
  // What a page shows means nothing in the session that follows a reset.
  if (values.on) values = { ...values, on: { ...values.on, layout: location.search } };
  const body = JSON.stringify(base === undefined ? { session: document.body.dataset.session, ...values } : values);
  const options = { method: "POST", headers: { "Content-Type": "application/json" }, body };
  const result = JSON.parse(await get(`${base ?? within("")}/do/${name.replaceAll("_", "-")}`, options));
  if (result.message && !isQuiet)
    say(result.message, { button: result.take_back && takeBackButton(result.take_back, base) });
  return result;
}

function takeBackButton([name, values], base) {
  const button = Object.assign(document.createElement("button"), { textContent: "Take back" });
  Object.assign(button.dataset, { do: name, with: JSON.stringify(values) }, base === undefined ? {} : { base });
  return button;
}

/** Show a message for as long as it takes to read. */
export function say(text, { button, lasting } = {}) {
  const message = document.getElementById("message");
  if (message.matches(":focus-within")) document.getElementById("document").focus({ preventScroll: true });
  message.replaceChildren(...[text, button].filter(Boolean));
  clearTimeout(messageTimer);
  const clear = () => (message.matches(":focus-within") ? (messageTimer = setTimeout(clear, BRIEF_MS)) : say(""));
  if (text && !lasting)
    messageTimer = setTimeout(clear, (button ? WITH_BUTTON_MS : BRIEF_MS) + MS_PER_CHARACTER * text.length);
}

/** Run something that the reader asked for, and say why if the server refuses. */
export async function attempt(work) {
  try {
    await work();
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    say(error.message);
  }
}
