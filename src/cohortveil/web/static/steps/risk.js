import { curve } from "../curve.js";
import { h } from "../dom.js";
import { actions, bar, box, card, list, next, notes, pending, row, table, tile } from "../parts.js";
import { ask } from "../store.js";
import { count, percent, quoted } from "../words.js";

const SUBGROUPS_SHOWN = 10;

function subgroups(found) {
  const share = (group) => group.at_risk / group.rows;
  const exposed = found.subgroups.filter(share).sort((one, other) => share(other) - share(one));
  return exposed.length > 0 && card("exposed", "Who is most exposed",
    table("Subgroups", ["Subgroup", "Rows", "At high risk"], exposed.slice(0, SUBGROUPS_SHOWN).map((group) =>
      row(`${group.column}: ${group.band}`, count(group.rows), bar(share(group), "before")))));
}

export default {
  label: "See who is at risk",
  title: "Who could be recognised?",
  lead: "Leaving out names is not enough. This is the table with only the identifiers removed.",
  needs: "assess",
  view({ results: { assess: found }, roles, facts }) {
    if (!found) return pending("assess", "Measuring the risk…", () => ask("start/assess"));
    const known = roles.filter(([, role]) => role === "quasi").map(([name]) => name);
    const open = Object.keys(found.exposed_by).filter((name) => !facts.includes(name) && roles.some(([own]) => own === name));
    const high = found.at_risk["0.1"];
    return [
      card("overall", null,
        h("p", `Suppose that someone knows a patient's ${quoted(known)}, and looks for that patient.`),
        h("div.tiles",
          tile(count(high), `rows (${percent(high / found.rows)}) are at high risk: over a 10% chance of being picked out`),
          tile(count(found.uniques), `groups hold just one ${found.unit === "people" ? "person" : "row"}, who can be picked out for certain`),
          found.t !== null && tile(count(found.homogeneous), "rows are in a group that gives away a sensitive value")),
        h("p.soft", `A group is the rows that agree on all those columns. There are ${count(found.classes)}.`),
        list(found.population)),
      Object.keys(found.exposed_by).length > 0 && card("known", "If more is known",
        curve(found.curve, found, ["At risk"]),
        found.telling.length > 0 && h("p", `The columns that expose most: ${quoted(found.telling)}.`),
        open.length > 0 && box("warn", `The rule will take nobody to know ${quoted(open)}`,
          h("p", "If the recipient could know any of these, ", h("a", { href: "#columns" }, "make it a fact"), "."))),
      subgroups(found),
      notes(found.notes),
      actions(next("protect", "Next: choose the protection")),
    ];
  },
};
