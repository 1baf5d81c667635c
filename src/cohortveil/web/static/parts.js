// The pieces that every step is made of.

import { h } from "./dom.js";
import { busy, set, store } from "./store.js";
import { percent, quoted } from "./words.js";

export const card = (id, title, ...body) => h("section.card", { id }, title && h("h2", title), ...body);
export const list = (items) => items.length > 0 && h("ul", items.map((item) => h("li", item)));
export const box = (tone, title, ...body) => h(`div.box.${tone}`, title && h("p.title", title), ...body);
export const notes = (items) => items.length > 0 && box("plain", "Notes", list(items));
export const limits = (items, aside = "") => items.length > 0 && box("warn", `What this does not cover${aside}`, list(items));
export const actions = (...controls) => h("div.actions", ...controls);
export const next = (step, label) => h("a.button.primary", { href: `#${step}` }, label);
export const page = (name, label) => h("a.button", { href: `page/${name}`, target: "_blank" }, `${label} (new tab)`);
export const tile = (figure, words) => h("div.tile", h("strong", figure), h("span", words));
export const bar = (share, tone, text = percent(share), aside = null) =>
  h("span.bar", h("span", text), h(`meter.${tone}`, { value: share, "aria-hidden": "true" }), aside && h("small", aside));

/** While long work runs it is marked as unavailable, and not disabled, which would lose the keyboard's place. */
export function button(label, onclick, style = "quiet", attributes = {}) {
  const unavailable = busy();
  return h(`button.${style}`, { ...attributes, "aria-disabled": String(unavailable), onclick: unavailable ? null : onclick }, label);
}

export function chooser(id, label, chosen, { style = "quiet", multiple = false } = {}) {
  const onchange = ({ target }) => {
    const files = [...target.files];
    target.value = "";
    if (files.length) chosen(files);
  };
  return h(`label.button.${style}`, label, h("input.unseen", { id, type: "file", multiple, onchange }));
}

export function table(label, head, rows) {
  const heads = h("thead", h("tr", head.map((text) => h("th", { scope: "col" }, text))));
  return h("div.scroll", { tabindex: 0, role: "region", "aria-label": label }, h("table", heads, h("tbody", rows)));
}

/** A table whose rows become short lists on a narrow screen. */
export function stacked(label, head, rows) {
  for (const { cells } of rows) for (const cell of cells) cell.dataset.label = head[cell.cellIndex];
  return h("div.stacked", table(label, head, rows));
}

export const row = (name, ...cells) => h("tr", h("th", { scope: "row" }, name), cells.map((cell) => h("td", cell)));

export const field = (label, control, hint) => h("label.field", h("span", label), control, hint && h("small", hint));

export function select(attributes, options) {
  return h("select", attributes, options.map(([value, label, disabled]) => h("option", { value, disabled }, label)));
}

export const asList = (text) => text.split(",").map((item) => item.trim()).filter(Boolean);

/** A box for one setting of the spec. Emptying it removes the setting. */
export function setting(keys, attributes = {}) {
  const value = keys.reduce((within, key) => within?.[key], store.state.spec) ?? attributes.value ?? "";
  const read = (text) => (text === "" ? null : ["number", "range"].includes(attributes.type) ? Number(text) : text);
  return h("input", { ...attributes, value, onchange: ({ target }) => set([keys, read(target.value)]) });
}

/** Why work of these kinds stopped, in the command line's own words. */
export function problems(...kinds) {
  const texts = kinds.map((kind) => store.state.problems[kind]).filter(Boolean);
  return texts.map((text) => h("div.box.bad", { role: "alert" }, h("p.message", text)));
}

/** A warning of the columns that were proposed as identifiers, and have a role that releases them. */
export function identifying() {
  const { table: opened, roles, facts, spec } = store.state;
  const released = (name, role) => ["keep", "sensitive"].includes(role) && !facts.includes(name) && !spec.columns[name]?.action;
  const names = opened.columns
    .filter(({ name, role, undecided }, at) => ["identifier", "person"].includes(role) && !undecided && released(name, roles[at][1]))
    .map(({ name }) => name);
  return names.length > 0 && box("bad", `These look like identifiers, and are not left out: ${quoted(names)}`,
    h("p", "Neither “Sensitive” nor “Keep as written” hides a column. If one names a patient, ", h("a", { href: "#columns" }, "leave it out"), "."));
}

export function pending(kind, words, again) {
  if (!store.state.problems[kind]) return h("p.waiting", words);
  return [problems(kind), actions(button("Try again", again), h("a.button", { href: "#columns" }, "Back to the columns"))];
}
