// The public limits and lists that differential privacy needs for each column.

import { columnsOf } from "./cohort.js";
import { h } from "./dom.js";
import { idOf, setting, tick } from "./fields.js";
import { actions, button, card, row, stacked } from "./parts.js";
import { ask } from "./store.js";

const BUILT_IN = ["icd9", "icd10"];

function line({ keys, title, kind, settings: { missing = [], hierarchy, values } }) {
  const blanks = (ticked, id) => ask("set", { keys: [...keys, "missing"], value: ticked ? [""] : null }, id);
  return row(title,
    setting([...keys, "type"], { of: title }),
    BUILT_IN.includes(hierarchy) && !values ? "Every category of its codes" : setting([...keys, ["number", "date"].includes(kind) ? "bounds" : "values"], { of: title }),
    missing.some(Boolean) ? "Yes" : tick(idOf(...keys, "blank"), { label: h("span.unseen", `${title} may be blank`), checked: missing.length > 0, ticked: blanks }));
}

export function domains() {
  const kept = columnsOf("keep");
  const leaveOut = () => kept.forEach(({ table, name }) => ask("role", { table, columns: [name], role: "identifier" }));
  return card("domains", "What each column could hold",
    h("p", "Noise needs limits for each number and a list for each category. Write them from what is publicly known: a list copied from the table gives away its rarest value."),
    kept.length > 0 && actions(button(`Leave out the kept columns (${kept.length})`, leaveOut)),
    stacked("Public domains", ["Column", "Kind", "Limits or values", "May be blank"], columnsOf("quasi", "facts", "both", "sensitive", "keep").map(line)));
}
