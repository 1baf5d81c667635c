import { h } from "../dom.js";
import { actions, box, button, card, chooser, field, problems, select, table } from "../parts.js";
import { ask, set, store, upload } from "../store.js";
import { count } from "../words.js";

const PAGE = 25;
const BUILT_IN = { age: "Ages", zip: "US ZIP codes", icd9: "ICD-9 codes", icd10: "ICD-10 codes" };

let draft = { of: null };

const show = (column) => ask("start/hierarchy", { column });
const edit = (change) => () => {
  change();
  store.draw();
};

function grid({ fixed }) {
  const { lines, from } = draft;
  const last = lines[0].length - 1;
  const head = lines[0].map((_, level) => (level ? `Level ${level}` : "Value"));
  const cell = (labels, line) => (label, level) => h("td", fixed || !level || level === last ? label || "(blank)" : h("input", {
    value: label,
    "aria-label": `Level ${level} of ${labels[0] || "the blank"}`,
    oninput: ({ target }) => (draft.lines[line][level] = target.value),
  }));
  const to = Math.min(from + PAGE, lines.length);
  return [
    table("Hierarchy", head, lines.slice(from, to).map((labels, at) => h("tr", labels.map(cell(labels, from + at))))),
    lines.length > PAGE && actions(
      button("Earlier lines", edit(() => (draft.from = Math.max(from - PAGE, 0)))),
      button("Later lines", edit(() => (draft.from = to < lines.length ? to : from))),
      h("span.soft", { role: "status" }, `${count(from + 1)} to ${count(to)} of ${count(lines.length)}`)),
  ];
}

function editor(found, spec) {
  const { column, fixed } = found;
  const of = JSON.stringify(found);
  if (draft.of !== of) draft = { of, lines: structuredClone(found.lines), from: 0 };
  const named = spec.columns[column]?.hierarchy ?? "";
  const choose = ({ target }) => set([["columns", column, "hierarchy"], target.value || null]).then(() => store.error || show(column));
  const sources = new Map([["", "None chosen"], ...Object.entries(BUILT_IN)]);
  if (!sources.has(named)) sources.set(named, `Your file: ${named}`);
  const eachLine = (change) => edit(() => draft.lines.forEach(change));
  return card("editor", column,
    h("p", found.in_use
      ? [h("span.tag.exact", "In the spec"), "Edits count once you save them."]
      : [h("span.tag", "Not in the spec"), "This column has no hierarchy yet. Here is one to start from."]),
    field("Source", select({ value: named, onchange: choose }, [...sources])),
    fixed && box("plain", "This one cannot be edited here", h("p", fixed)),
    grid(found),
    actions(
      !fixed && [
        button("Save this hierarchy", () => ask("start/save-hierarchy", { column, lines: draft.lines }), "primary"),
        button("Add a level", eachLine((labels) => labels.splice(-1, 0, labels.at(-2)))),
        button("Remove the broadest level", eachLine((labels) => labels.length > 2 && labels.splice(-2, 1)))],
      chooser("hierarchy-file", "Load a file in ARX's layout", (files) => upload("save-hierarchy", files, { column }))));
}

export default {
  label: "Hierarchies",
  title: "Broader labels for a column",
  lead: "A hierarchy says how a value may be made vaguer: a town, then its region, then anywhere. Give values the same label to merge them. This page shows real values.",
  view({ roles, results: { hierarchy: found }, problems: stopped, spec, facts }) {
    const known = roles.filter(([, role]) => role === "quasi").map(([name]) => name).concat(facts);
    const removable = stopped.hierarchy ? known.filter((name) => spec.columns[name]?.hierarchy) : [];
    return [
      card("which", "Choose a column", actions(known.map((name) => button(name, () => show(name), name === found?.column ? "primary" : "quiet")))),
      problems("hierarchy", "save-hierarchy"),
      removable.length > 0 && actions(removable.map((name) => button(`Remove the hierarchy of ${name}`, () => set([["columns", name, "hierarchy"], null])))),
      found && editor(found, spec),
      h("div.actions", { id: "onward" }, h("a.button", { href: "#protect" }, "Back to the protection")),
    ];
  },
};
