// The public limits and lists that differential privacy needs for each column.

import { h } from "./dom.js";
import { actions, asList, button, card, row, select, stacked } from "./parts.js";
import { ask, set } from "./store.js";

function line(name, settings = {}) {
  const keys = (key) => ["columns", name, key];
  const numeric = settings.type === "number";
  const onchange = ({ target }) => {
    const items = asList(target.value);
    set([keys(numeric ? "bounds" : "values"), items.length ? items.map(numeric ? Number : String) : null]);
  };
  const retype = ({ target }) => set([keys("type"), target.value || null], [keys("bounds"), null], [keys("values"), null]);
  const blanks = ({ target }) => set([keys("missing"), target.checked ? [""] : null]);
  return row(name,
    select({ "aria-label": `Type of ${name}`, value: settings.type ?? "", onchange: retype },
      [["", "Guess"], ...["number", "category", "ordinal", "date"].map((type) => [type, type])]),
    settings.type === "date" ? "A date has none: leave this column out." : h("input", {
      "aria-label": `${numeric ? "Limits" : "Values"} of ${name}`,
      placeholder: numeric ? "lowest, highest" : "every value, with commas",
      value: (numeric ? settings.bounds : settings.values)?.join(", ") ?? "",
      onchange,
    }),
    h("input", {
      type: "checkbox",
      "aria-label": `${name} may be blank`,
      checked: settings.missing?.length > 0,
      disabled: Boolean(settings.missing?.some(Boolean)), // Its marks for a blank must not be lost.
      onchange: blanks,
    }));
}

export function domains({ roles, spec }) {
  const released = roles.filter(([, role]) => ["quasi", "facts", "sensitive", "keep"].includes(role));
  const kept = released.filter(([, role]) => role === "keep").map(([name]) => name);
  return card("domains", "What each column could hold",
    h("p", "Noise needs limits for each number and a list for each category. Write them from what is publicly known: a list copied from the table gives away its rarest value."),
    kept.length > 0 && actions(button(`Leave out the kept columns (${kept.length})`, () => ask("role", { columns: kept, role: "identifier" }))),
    stacked("Public domains", ["Column", "Type", "Limits or values", "May be blank"], released.map(([name]) => line(name, spec.columns[name]))));
}
