// Confirming the plan of an undo, a redo or a commit. The server carries out that plan or none.

import { Refusal, keptInTab, post, say, within } from "./server.js";

const outcome = keptInTab("outcome"); // What to say on the next page.
const keptFields = keptInTab("plan-fields");

const form = document.querySelector("form.plan");
const fields = [...(form?.querySelectorAll("textarea, input") ?? [])];
const nameOf = (field) => `${field.name} ${field.dataset.name}`;

export async function confirmPlan() {
  const button = document.getElementById("confirm");
  if (!button || button.disabled) return;
  const { operation, then } = form.dataset;
  const typed = new FormData(form);
  const values = { ...JSON.parse(form.dataset.with), messages: typed.getAll("messages"), check: typed.get("check") };
  button.disabled = true;
  say("Working…", { lasting: true });
  try {
    const { message } = await post(operation, values, { isQuiet: true });
    if (fields.length) keptFields.take();
    outcome.set({ message, canRedo: operation === "undo" });
    location.replace(within(then));
  } catch (error) {
    button.disabled = false;
    if (!(error instanceof Refusal) || error.status !== 409) throw error;
    outcome.set({ message: error.message, isRefusal: true });
    location.reload();
  }
}

/** Say what became of a plan that was confirmed on the page before, and bring back what was typed for this one. */
export function startPlan(onSubmit) {
  const { message, canRedo, isRefusal } = outcome.take() ?? {};
  if (isRefusal && form) {
    const words = Object.assign(document.createElement("p"), { className: "refusal words", role: "alert" });
    words.textContent = message;
    form.prepend(words);
  } else if (message) {
    const redo = Object.assign(document.createElement("button"), { textContent: "Redo…" });
    redo.dataset.action = "redo";
    say(message, { button: canRedo && redo });
  }
  if (!form) return;
  for (const field of fields) field.value = keptFields.get()?.[nameOf(field)] ?? JSON.parse(field.dataset.text ?? '""');
  // No prompt may enter a commit unseen.
  for (const text of form.querySelectorAll("textarea")) text.style.height = `${text.scrollHeight + 2}px`;
  form.addEventListener("input", ({ target }) =>
    keptFields.set({ ...keptFields.get(), [nameOf(target)]: target.value }),
  );
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    onSubmit();
  });
}
