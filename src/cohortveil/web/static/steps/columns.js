import { h } from "../dom.js";
import { box, card, chooser, identifying, next, notes, problems, select, stacked } from "../parts.js";
import { ask, upload } from "../store.js";
import { ROLES, count } from "../words.js";

const OPTIONS = Object.entries(ROLES).flatMap(([role, [label]]) =>
  [[role, label], ...(role === "sensitive" ? [["both", "Sensitive, and a fact"]] : [])]);
const MOVES = [["days", "Keep, as days"], ["shift", "Keep, shifted"]];
const COMPOUND = { days: { role: "keep", action: "days" }, shift: { role: "keep", action: "shift" }, both: { role: "sensitive", also_fact: true } };
const place = (column) => (column.undecided ? -1 : ["person", "identifier", "quasi", "sensitive", "facts", "keep"].indexOf(column.role));

function line(state, { name, role, proposed }) {
  const undecided = state.undecided.includes(name);
  const action = state.spec.columns[name]?.action;
  const moved = role === "keep" && MOVES.some(([move]) => move === action);
  const both = role === "sensitive" && state.facts.includes(name);
  const onchange = ({ target }) => ask("role", { columns: [name], ...(COMPOUND[target.value] ?? { role: target.value }) });
  const dates = moved || proposed.settings.type === "date" || proposed.reason.includes('"shift"');
  const options = [...(undecided ? [["", "Undecided"]] : []), ...OPTIONS, ...(dates ? MOVES : [])];
  const changed = !undecided && (role !== proposed.role || both !== proposed.also_fact || proposed.undecided);
  return h(undecided ? "tr.undecided" : "tr",
    h("th", { scope: "row" }, name, proposed.label && h("small", proposed.label)),
    h("td", select({ "aria-label": `Role of ${name}`, value: undecided ? "" : moved ? action : both ? "both" : role, onchange }, options),
      action && action !== "drop" && !moved && h("span.tag", `Released by the spec's action: ${action}`)),
    h("td.soft", changed && h("span.tag", "Your choice"), proposed.reason));
}

function loadSpec(files) {
  const spec = files.find((file) => /\.toml$/i.test(file.name));
  upload("load", files, { spec: spec?.name });
}

export default {
  label: "Review the columns",
  title: "What is each column?",
  lead: "These roles are proposed from names and contents, so check each one. Ask of every column: could the recipient know this about a patient?",
  view(state) {
    const { table: opened, roles, undecided } = state;
    const columns = roles.map(([name, role], at) => ({ name, role, proposed: opened.columns[at] }));
    const having = (role) => count(role === "facts" ? state.facts.length : roles.filter(([, own]) => own === role).length);
    return [
      h("dl.roles", Object.entries(ROLES).map(([role, [label, meaning]]) =>
        h("div", h("dt", label, h("span.count", having(role))), h("dd", meaning)))),
      undecided.length > 0 && box("warn", `Columns that need your decision: ${undecided.length}`,
        h("p", "They come first in the list, and stay out of the release until you give them a role.")),
      notes(opened.notes),
      card("roles", `${count(opened.rows)} rows, ${count(roles.length)} columns`,
        stacked("Columns", ["Column", "Role", "What we saw"],
          columns.sort((one, other) => place(one.proposed) - place(other.proposed)).map((column) => line(state, column)))),
      identifying(),
      problems("load"),
      h("div.actions", { id: "onward" }, next("risk", "Next: see who is at risk"),
        chooser("spec", "Load a saved spec", loadSpec, { multiple: true })),
      h("p.soft", "A spec is a saved set of these choices. Choose it together with any files that it names."),
    ];
  },
};
