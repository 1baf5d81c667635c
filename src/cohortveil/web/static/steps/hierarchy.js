import { columnsOf } from "../cohort.js";
import { h } from "../dom.js";
import { box, choice, idOf, setting } from "../fields.js";
import { actions, button, card, chooser, outdated, problems, row, table } from "../parts.js";
import { ask, start, store, upload } from "../store.js";
import { count } from "../words.js";

const PAGE = 25;
const SOURCES = { "": "Made from the values", age: "Ages", zip: "US ZIP codes", icd9: "ICD-9 codes", icd10: "ICD-10 codes", omop: "OMOP concepts" };

const starts = new Map();

const look = ({ table: key, column }, source) => start("hierarchy", { table: key, column, source });

function grid(found, lines) {
  const of = idOf(found.table, found.column, found.source);
  const from = starts.get(of) ?? 0;
  const [to, last] = [Math.min(from + PAGE, lines.length), lines[0].length - 1];
  const turn = (first) => () => (starts.set(of, first), store.draw());
  const cell = (labels, line) => (label, level) => h("td", !level || level === last ? label || "(blank)" : box(idOf(of, line, level), {
    name: `Level ${level} of ${labels[0] || "the blank"}`, value: label, request: (text) => ["edit", { edit: "label", line, level, text }],
  }));
  return [
    table("Hierarchy", lines[0].map((_, level) => (level ? `Level ${level}` : "Value")), lines.slice(from, to).map((labels, at) => h("tr", labels.map(cell(labels, from + at))))),
    lines.length > PAGE && actions(
      button("Earlier lines", turn(Math.max(from - PAGE, 0))), button("Later lines", turn(to < lines.length ? to : from)),
      h("span.soft", { role: "status" }, `${count(from + 1)} to ${count(to)} of ${count(lines.length)}`)),
    actions(button("Add a level", () => ask("edit", { edit: "add" })), button("Remove the broadest level", () => ask("edit", { edit: "remove" }))),
  ];
}

function levels(found) {
  const line = ({ count: many, labels }, level) => row(level ? `Level ${level}` : "Values", count(many), labels.map((label) => label || "(blank)").join(" · ") + (many > labels.length ? " …" : ""));
  return table("Levels", ["Level", "Labels", "The first of them"], found.levels.map(line));
}

function editor(found, { keys, title }, { edits, problems: stopped }) {
  const { kind, source, lines } = found;
  const saved = source === found.in_use && !edits && !stopped["save-hierarchy"];
  const banded = ["number", "date"].includes(kind) && ["", "age"].includes(source) && source === found.in_use;
  const options = found.sources.map((each) => [each, (SOURCES[each] ?? `Your own: ${each}`) + (each === found.in_use ? " (in use)" : "")]);
  return card("editor", title,
    choice("source", { label: "Source", hint: "Looking at another changes nothing.", value: source, options, chosen: (other) => look(found, other) }),
    banded && h("div.pair", (kind === "date" ? ["widths"] : ["widths", "bottom", "top"]).map((key) => setting([...keys, key]))),
    !lines && outdated(found, "These labels are for earlier settings."),
    lines ? grid(found, edits ?? lines) : levels(found),
    h("p", { id: "saved", role: "status" }, saved
      ? [h("span.tag.exact", "In use"), "The release uses this."]
      : [h("span.tag", "Not saved"), "The release does not use this yet."]),
    problems("save-hierarchy"),
    actions(
      button("Save this hierarchy", () => start("save-hierarchy"), "primary"),
      edits && button("Discard my edits", () => ask("edit", { edit: "discard" })),
      chooser("hierarchy-file", "Load a file in ARX's layout", (files) => upload("save-hierarchy", files))));
}

const editable = () => columnsOf("quasi", "facts", "both").filter(({ settings }) => !settings.action);
const shown = (found) => found && editable().find(({ table: key, name }) => key === found.table && name === found.column);

export default {
  label: "Hierarchies",
  title: "Broader labels for a column",
  lead: "A hierarchy says how a value may be made vaguer: a town, then its region, then anywhere. Give values the same label to merge them. This page shows real values.",
  needs: ({ results: { hierarchy: found } }) => (shown(found) ? ["hierarchy", { table: found.table, column: found.column, source: found.source }] : []),
  view(state) {
    const found = state.results.hierarchy;
    const column = shown(found);
    const removable = state.problems.hierarchy ? editable().filter(({ settings }) => settings.hierarchy) : [];
    return [
      card("which", "Choose a column",
        actions(editable().map(({ table: key, name, title }) => button(title, () => look({ table: key, column: name }), title === column?.title ? "primary" : "quiet"))),
        problems("hierarchy"),
        removable.length > 0 && actions(removable.map(({ keys, title }) => button(`Remove the hierarchy of ${title}`, () => ask("set", { keys: [...keys, "hierarchy"], value: null }))))),
      column && editor(found, column, state),
      h("div.actions", { id: "onward" }, h("a.button", { href: "#protect" }, "Back to the protection")),
    ];
  },
};
