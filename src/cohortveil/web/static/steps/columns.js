import { columnsOf } from "../cohort.js";
import { h } from "../dom.js";
import { choice, idOf, setting, tick } from "../fields.js";
import { box, button, card, chooser, identifying, list, next, notes, problems, row, stacked } from "../parts.js";
import { ask, store, upload } from "../store.js";
import { count } from "../words.js";

const ORDER = [null, "person", "identifier", "quasi", "both", "sensitive", "facts", "keep"];
const ACTIONS = { days: "As days", shift: "Shifted", blank: "Written blank", mask: "Released masked", pool: "Rare values pooled", pseudonymize: "As a pseudonym", code: "As a random code" };
const DATES = [["days", "As days"], ["shift", "Shifted"], [null, "On the calendar"]];
const DATE_HINTS = {
  days: "Days since each patient's first event. No calendar date is left.",
  shift: "Each patient's dates move by a secret amount. Rows near the extract's ends are lost.",
};
const OWN_SETTINGS = { date: ["format"], number: ["decimal"], ordinal: ["order"] };

const unfolded = new Set();

/** Drawn only once it is opened: an extract can have hundreds of columns. */
function reading({ keys, title, kind, role }) {
  const id = idOf(...keys, "reading");
  const own = ["type", ...(OWN_SETTINGS[kind] ?? []), "missing", ...(["quasi", "facts", "both"].includes(role) ? ["weight"] : []), "contains"];
  const onclick = () => (unfolded.add(id), store.draw());
  return !["identifier", "person", "key"].includes(role) && h("details", { id },
    h("summary", { onclick, "aria-label": `How it is read: ${title}` }, "How it is read"),
    unfolded.has(id) && own.map((key) => setting([...keys, key], { of: title })));
}

function line(column) {
  const { name, title, table, keys, role, proposed, undecided, settings } = column;
  const options = [...(undecided ? [[null, "Undecided"]] : []), ...Object.entries(store.state.roles).map(([key, [label]]) => [key, label])];
  const chosen = (next, id) => ask("role", { table, columns: [name], role: next }, id);
  const changed = !undecided && (role === "key" ? "identifier" : role) !== proposed;
  return h(undecided ? "tr.undecided" : "tr", { id: idOf(...keys) },
    h("th", { scope: "row" }, name, column.label && h("small", column.label)),
    h("td.samples", column.samples.map((value) => h("span", value))),
    h("td", choice(idOf(...keys, "role"), { name: `Role of ${title}`, value: undecided ? null : role, options, chosen }),
      ACTIONS[settings.action] && h("span.tag.plain", ACTIONS[settings.action])),
    h("td.soft", changed && h("span.tag", "Your choice"), column.reason, reading(column)));
}

function joins({ tables, left_out: leftOut }) {
  const line = (table, at) => row(table.name, count(table.rows), [table.joins.join(" "), at > 0 && setting(["tables", table.key, "drop_unmatched"])]);
  return (tables.length > 1 || leftOut.length > 0) && card("joins", "The tables, and how they join",
    stacked("Tables", ["Table", "Rows", "How it joins"], tables.map(line)),
    leftOut.length > 0 && h("details", h("summary", `Tables that are left out: ${leftOut.length}`), list(leftOut.map(({ name, reason }) => `${name}. ${reason}`))));
}

function links({ data, spec }) {
  const [person] = columnsOf("person");
  const dated = columnsOf("facts", "both", "keep").some(({ kind }) => kind === "date") || data.dates;
  const pseudonym = (ticked, id) => ask("set", { keys: [...person.keys, "action"], value: ticked ? "pseudonymize" : null }, id);
  return (person || dated) && card("links", "Patients and dates", h("div.pair",
    person && !(data.tables.length > 1 && person.settings.action) && tick("pseudonym", { label: "Give each patient a pseudonym", hint: "The researcher can then tell whose rows are whose, and each patient is protected as a whole.", checked: ["pseudonymize", "code"].includes(person.settings.action), ticked: pseudonym }),
    dated && choice("dates", { label: "Dates", hint: `${DATE_HINTS[data.dates] ?? "A date that is kept can single a patient out."} It applies to each fact or kept column whose kind, under “How it is read”, is Dates.`, value: data.dates, options: DATES, chosen: (action, id) => ask("dates", { action }, id) }),
    data.dates === "shift" && setting(["privacy", "max_shift_days"], { value: spec.privacy.max_shift_days })));
}

function loadSpec(files) {
  const spec = files.find((file) => /\.toml$/i.test(file.name));
  upload("load", files, { spec: spec?.name });
}

export default {
  label: "Review the columns",
  title: "What is each column?",
  lead: "These roles are proposed from names and contents, so check each one. Ask of every column: could the recipient know this about a patient? This page shows real values.",
  view(state) {
    const { data, previous } = state;
    const columns = columnsOf().sort((one, other) => ORDER.indexOf(one.proposed) - ORDER.indexOf(other.proposed));
    const undecided = columns.filter((column) => column.undecided).length;
    return [
      h("dl.roles", Object.entries(state.roles).map(([role, [label, meaning]]) =>
        h("div", h("dt", label, h("span.count", count(columns.filter((column) => column.role === role).length))), h("dd", meaning)))),
      undecided > 0 && box("warn", `Columns that need your decision: ${undecided}`,
        h("p", "They come first in each list, and stay out of the release until you give them a role.")),
      notes(data.notes),
      joins(data),
      data.tables.map(({ key, name, rows, columns: own }) => card(idOf("roles", key), `${name}: ${count(rows)} rows, ${count(own.length)} columns`,
        stacked(`Columns of ${name}`, ["Column", "Sample values", "Role", "What we saw"], columns.filter(({ table }) => table === key).map(line)))),
      links(state),
      identifying(),
      problems("load"),
      h("div.actions", { id: "onward" }, next("risk", "Next: see who is at risk"),
        chooser("spec", "Load a saved spec", loadSpec, { multiple: true }),
        previous && button(`Go back to ${previous}, as it was`, () => ask("back"))),
      h("p.soft", "A spec is a saved set of these choices. Choose it together with any files that it names."),
    ];
  },
};
