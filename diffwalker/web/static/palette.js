// The palette, which finds any command by its words, and the form that asks for an operation's arguments.

import { post, say } from "./server.js";

const palette = document.getElementById("palette");
const field = document.getElementById("palette-text");
const asking = document.getElementById("asking");
const entries = [...palette.querySelectorAll("[role=option]")];

const matching = () => [...palette.querySelectorAll("[role=option]:not([hidden])")];
const chosen = () => palette.querySelector("[aria-selected=true]");

/** How far from its title the words had to be looked for, or -1 if one is nowhere in an entry. */
function rank(entry, words) {
  const texts = JSON.parse(entry.dataset.words);
  if (words.join(" ") === texts[0]) return 0;
  const found = texts.findIndex((_, last) =>
    words.every((word) =>
      texts
        .slice(0, last + 1)
        .join(" ")
        .includes(word),
    ),
  );
  return found < 0 ? found : found + 1;
}

function chooseEntry(entry) {
  for (const each of entries) each.setAttribute("aria-selected", each === entry);
  if (entry) field.setAttribute("aria-activedescendant", entry.id);
  else field.removeAttribute("aria-activedescendant");
  entry?.scrollIntoView({ block: "nearest" });
}

function narrow() {
  const words = field.value.toLowerCase().replaceAll("_", " ").split(" ").filter(Boolean);
  const ranks = new Map(entries.map((entry) => [entry, rank(entry, words)]));
  for (const entry of entries) entry.hidden = ranks.get(entry) < 0;
  entries[0].parentElement.append(...entries.toSorted((one, other) => ranks.get(one) - ranks.get(other)));
  document.getElementById("palette-none").hidden = matching().length > 0;
  chooseEntry(matching()[0]);
}

export function openPalette() {
  field.value = "";
  palette.showModal();
  narrow();
}

/** `run` gets the name of each command that is chosen. */
export function startPalette(run) {
  const runEntry = (entry) => {
    palette.close();
    run(entry.dataset.name);
  };
  field.addEventListener("input", narrow);
  field.addEventListener("keydown", (event) => {
    const by = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (by) chooseEntry(matching()[matching().indexOf(chosen()) + by] ?? chosen());
    else if (event.key !== "Enter" || event.isComposing) return;
    else if (chosen()) runEntry(chosen());
    event.preventDefault();
    event.stopPropagation();
  });
  for (const entry of entries) entry.addEventListener("click", () => runEntry(entry));
}

/** How the server declares an operation that needs no code of ours, or undefined. */
export function declarationOf(name) {
  const declared = document.getElementById(`run-${name}`)?.dataset.operation;
  return declared && JSON.parse(declared);
}

function controlFor({ name, kind, choices, required, value }) {
  const control = document.createElement(kind === "choice" ? "select" : "input");
  if (kind === "choice") control.append(...[...(required ? [] : [""]), ...choices].map((each) => new Option(each)));
  else Object.assign(control, { type: kind, autocomplete: "off", autocapitalize: "off", step: "any" });
  Object.assign(control, { name, required: required && kind !== "checkbox" });
  control[kind === "checkbox" ? "checked" : "value"] = value ?? "";
  return control;
}

function valueOf(control) {
  if (control.type === "checkbox") return control.checked;
  return control.value === "" ? null : control.type === "number" ? control.valueAsNumber : control.value;
}

/** Ask for some arguments in a form. Resolves to their values by name, or to null if the reader cancels. */
export function ask({ title, help, fields }) {
  const controls = fields.map(controlFor);
  const labels = fields.map(({ label }, index) => {
    const element = document.createElement("label");
    element.append(Object.assign(document.createElement("span"), { textContent: label }), controls[index]);
    return element;
  });
  asking.querySelector("h2").textContent = title[0].toUpperCase() + title.slice(1);
  asking.querySelector(".help").textContent = help;
  asking.querySelector(".fields").replaceChildren(...labels);
  asking.querySelector(".primary").hidden = false;
  asking.returnValue = "";
  asking.showModal();
  (controls[0] ?? asking.querySelector("[data-action=close]")).focus();
  const values = () => Object.fromEntries(controls.map((control) => [control.name, valueOf(control)]));
  return new Promise((resolve) =>
    asking.addEventListener("close", () => resolve(asking.returnValue ? values() : null), { once: true }),
  );
}

/** Run a declared operation with the arguments that the page gives it, and any that have to be asked for. */
export async function runDeclared(name, given) {
  const declared = declarationOf(name);
  const isAsked = declared.confirm || declared.fields.some((each) => each.required);
  const asked = isAsked ? await ask(declared) : {};
  if (!asked) return;
  const { message } = await post(name, { ...given, ...asked });
  if (!message.includes("\n")) return;
  say("");
  ask({ title: declared.title, help: message, fields: [] });
  asking.querySelector(".primary").hidden = true;
}
