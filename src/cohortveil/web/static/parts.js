// The pieces that every step is made of.

import { h } from "./dom.js";
import { columnsOf } from "./cohort.js";
import { busy, store } from "./store.js";
import { percent, quoted } from "./words.js";

export const card = (id, title, ...body) => h("section.card", { id }, title && h("h2", title), ...body);
export const list = (items) => items.length > 0 && h("ul", items.map((item) => h("li", item)));
export const box = (tone, title, ...body) => h(`div.box.${tone}`, title && h("p.title", title), ...body);
export const notes = (items) => items.length > 0 && box("plain", "Notes", list(items));
export const limits = (items, aside = "") => items.length > 0 && box("warn", `What this does not cover${aside}`, list(items));
export const actions = (...controls) => h("div.actions", ...controls);
export const next = (step, label) => h("a.button.primary", { href: `#${step}` }, label);
export const page = (name, label) => h("a.button", { href: `page/${name}`, target: "_blank" }, `${label} (new tab)`);
export const save = (part, label, style = "quiet") => h(`a.button.${style}`, { href: `download/${part}`, download: true }, label);
export const tile = (figure, words) => h("div.tile", h("strong", figure), h("span", words));
export const bar = (share, tone, text = percent(share), aside = null) =>
  h("span.bar", h("span", text), h(`meter.${tone}`, { value: share, "aria-hidden": "true" }), aside && h("small", aside));

/** While long work runs it is marked as unavailable, and not disabled, which would lose the keyboard's place. */
export function button(label, onclick, style = "quiet", attributes = {}) {
  const unavailable = busy();
  return h(`button.${style}`, { ...attributes, "aria-disabled": String(unavailable), onclick: unavailable ? null : onclick }, label);
}

export function chooser(id, label, chosen, { style = "quiet", multiple = false, folder = false } = {}) {
  const onchange = ({ target }) => {
    const files = [...target.files];
    target.value = "";
    if (files.length) chosen(files);
  };
  return h(`label.button.${style}`, label, h("input.unseen", { id, type: "file", multiple, webkitdirectory: folder, onchange }));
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

/** Named shares, each with its bar. */
export const shares = (label, head, pairs, tone) => table(label, head, pairs.map(([name, share]) => row(name, bar(share, tone))));

/** Why work of these kinds stopped. */
export function problems(...kinds) {
  const texts = kinds.map((kind) => store.state.problems[kind]).filter(Boolean);
  return texts.map((text) => h("div.box.bad", { role: "alert" }, h("p.message", text)));
}

/** A warning of the columns that were proposed as identifiers, and have a role that releases them. */
export function identifying() {
  const names = columnsOf("keep", "sensitive")
    .filter(({ proposed, settings }) => ["identifier", "person"].includes(proposed) && !settings.action)
    .map(({ title }) => title);
  return names.length > 0 && box("bad", `These look like identifiers, and are not left out: ${quoted(names)}`,
    h("p", "Neither “Sensitive” nor “Keep as written” hides a column. If one names a patient, ", h("a", { href: "#columns" }, "leave it out"), "."));
}

/** Where the rule is less than the steward may take it to be. */
export function weakened() {
  const { spec: { context, privacy, method }, knows, controls } = store.state;
  const dropped = store.dropped.filter((key) => !privacy[key] && !method[key]).map((key) => controls.privacy[key]?.label ?? key.replaceAll("_", " "));
  return [
    dropped.length > 0 && box("warn", null, h("p", `This method cannot use ${quoted(dropped)}. That is set aside, and comes back with a method that can.`)),
    context?.setting === "public" && ((privacy.k && privacy.k < 11) || knows === 1) &&
      box("bad", "This rule is weaker than is usual for a public file", h("p", "That takes at least 11 people, and two facts.")),
  ];
}

export const outdated = (found, words) => found?.outdated && h("div.box.warn", { role: "status" }, h("p", h("span.tag", "Outdated"), words));

/** Figures that follow the settings by themselves. Old ones stay, marked, until new ones exist. */
export function following(kind, words, again, view) {
  const { results: { [kind]: found }, problems: { [kind]: problem } } = store.state;
  return h("div", { id: `${kind}-figures` },
    problem && [problems(kind), actions(button("Try again", again), h("a.button", { href: "#columns" }, "Back to the columns"))],
    outdated(found, problem ? "These figures are for earlier settings." : `These figures are for earlier settings. ${words}`),
    found ? h(found.outdated ? "div.stale" : "div", { id: `${kind}-found` }, view(found)) : !problem && h("p.waiting", words));
}
