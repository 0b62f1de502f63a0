// Talking to the server, and telling the reader what it said.

const WRITE_KEY = "diffwalker-write-key";
// In the tab's storage while the page reloads because its session was reset.
export const WAS_RESET = "diffwalker-was-reset";
const BRIEF_MS = 4000;
const MS_PER_CHARACTER = 60;

let messageTimer;

/** The server's refusal, in its own words. `status` is 0 if it could not be reached. */
export class Refusal extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** Take the write key out of the address, where the server put it in exchange for the token. */
export function takeWriteKey() {
  if (location.hash.startsWith("#key=")) {
    localStorage.setItem(WRITE_KEY, location.hash.slice("#key=".length));
    history.replaceState(history.state, "", location.pathname + location.search);
  }
}

export async function get(url, options = {}) {
  let response, text;
  try {
    response = await fetch(url, options);
    text = await response.text();
  } catch {
    throw new Refusal("The server cannot be reached.", 0);
  }
  if (!response.ok) throw new Refusal(text, response.status);
  return text;
}

export async function post(action, fields = {}) {
  const headers = { "Content-Type": "application/json", "X-Write-Key": localStorage.getItem(WRITE_KEY) ?? "" };
  const result = JSON.parse(await get(`/do/${action}`, { method: "POST", headers, body: JSON.stringify(fields) }));
  if (result.message) say(result.message);
  return result;
}

/** Show a message for as long as it takes to read. */
export function say(text) {
  const message = document.getElementById("message");
  message.textContent = text;
  clearTimeout(messageTimer);
  messageTimer = setTimeout(() => message.replaceChildren(), BRIEF_MS + MS_PER_CHARACTER * text.length);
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
