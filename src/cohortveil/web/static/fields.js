// Labelled controls. A box shows what was typed until the server holds it, and a refusal stands beside it.

import { valueAt } from "./cohort.js";
import { h } from "./dom.js";
import { ask, saveTyped, store, typed } from "./store.js";

const number = (text) => (Number.isFinite(Number(text)) ? Number(text) : text); // The server refuses any other text.
const tidy = (value) => Number(value.toPrecision(12));
const KINDS = {
  whole: { read: number },
  number: { read: number },
  percent: { read: (text) => (number(text) === text ? text : tidy(text / 100)), write: (share) => tidy(100 * share) },
  numbers: { read: (text) => text.split(/[\s,;]+/).filter(Boolean).map(number), write: (all) => all.join(", ") },
  lines: { read: (text) => text.split("\n").map((line) => line.trim()).filter(Boolean), write: (all) => all.filter(Boolean).join("\n") },
};

export const idOf = (...keys) => encodeURIComponent(keys.join("."));

function described(id) {
  const error = typed.get(id)?.error ?? store.refused[id];
  const refusal = error && h("p.refusal", { id: `${id}-refusal`, role: "alert" }, error);
  return [{ id, "aria-invalid": Boolean(error) && "true", "aria-describedby": error && `${id}-refusal` }, refusal];
}

/** With no `label`, the control names itself. */
const field = (id, label, ...rest) => h("div.field", { id: `${id}-field` }, label && h("label", { for: id }, label), rest);
const aside = (hint) => hint && h("small", hint);

/** `request` turns the text into what is sent. A date is sent only when it is left, as each digit of its year makes a date. */
export function box(id, { label, name, hint, value, request, tag = "input", type = null, slider = null }) {
  const [attributes, refusal] = described(id);
  const note = ({ target }) => typed.set(id, { text: target.value, label: name ?? label, request: target.validity.badInput ? () => request("?") : request });
  const text = typed.get(id)?.text ?? String(value ?? "");
  const leave = (event) => {
    if (event.target.validity.badInput) note(event);
    if (typed.has(id)) saveTyped();
  };
  const control = h(tag, { ...attributes, type, "aria-label": name, value: text, oninput: note, onblur: leave, onchange: type === "date" ? null : leave });
  const slide = (event) => (note(event), (document.getElementById(id).value = event.target.value));
  const range = slider && h("input", { id: `${id}-slider`, type: "range", "aria-label": `${label}, slider`, ...slider, value: text, oninput: slide, onchange: saveTyped });
  return field(id, label, range ? h("div.dial", range, control) : control, refusal, aside(hint));
}

/** Each option is its value, its label, and whether it cannot be chosen. */
export function choice(id, { label, name, hint, value, options, chosen }) {
  const [attributes, refusal] = described(id);
  const onchange = ({ target }) => chosen(options[target.selectedIndex][0], id);
  return field(id, label,
    h("select", { ...attributes, "aria-label": name, value: String(value ?? ""), onchange },
      options.map(([own, text, disabled]) => h("option", { value: String(own ?? ""), disabled }, text))),
    refusal, aside(hint));
}

export function tick(id, { label, hint, checked, ticked, type = "checkbox", group = null }) {
  const [attributes, refusal] = described(id);
  const onchange = ({ target }) => ticked(target.checked, id);
  return h("div", h("label.tick", h("input", { ...attributes, type, name: group, checked, onchange }), h("span", label, aside(hint))), refusal);
}

/** The boxes of one group that are ticked now, which the server may not yet know. */
export const tickedIn = (group, names) => names.filter((name) => document.getElementById(idOf(group, name))?.checked);

/** The control for one setting. Emptying it removes the setting. `of` names the column that it is about. */
export function setting(keys, { value = null, of = null, slider = null } = {}) {
  const { controls, forms, spec } = store.state;
  const { kind, label, hint, options } = controls[keys.at(-3) === "columns" ? "columns" : keys[0]][keys.at(-1)];
  const held = valueAt(keys, keys[0] in forms ? forms : spec) ?? value;
  const [id, name] = [idOf(...keys), of && `${label}: ${of}`];
  const set = (next) => ask("set", { keys, value: next }, id);
  if (kind === "flag") return tick(id, { label, hint, checked: Boolean(held), ticked: set });
  if (kind === "choice") return choice(id, { label, name, hint, value: held, options: [[null, "Not said"], ...options], chosen: set });
  const { read = String, write = String } = KINDS[kind] ?? {};
  const blank = Array.isArray(held) && held.includes("") ? [""] : []; // No line can stand for it, and it must not be lost.
  const request = (text) => ["set", { keys, value: blank.length ? [...read(text), ""] : text.trim() ? read(text.trim()) : null }];
  return box(id, { label, name, hint, slider, request, value: held === null ? "" : write(held), tag: kind === "lines" ? "textarea" : "input", type: kind === "date" ? kind : null });
}
