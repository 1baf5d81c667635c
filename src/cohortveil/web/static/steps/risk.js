import { columnsOf } from "../cohort.js";
import { curve } from "../curve.js";
import { h } from "../dom.js";
import { actions, box, card, following, list, next, notes, shares, tile } from "../parts.js";
import { start } from "../store.js";
import { count, percent, quoted } from "../words.js";

const titles = (...roles) => columnsOf(...roles).map(({ title }) => title);

function figures(found) {
  const open = titles("keep", "sensitive").filter((title) => found.knowable.includes(title));
  return [
    card("overall", null,
      h("p", `Suppose that someone knows a patient's ${quoted(titles("quasi"))}, and looks for that patient.`),
      h("div.tiles",
        found.at_risk !== null && tile(count(found.at_risk), `of the ${count(found.people)} ${found.unit} (${percent(found.at_risk / found.people)}) are in a crowd of under ${count(found.crowd)}`),
        tile(percent(found.average_risk), "is the average chance of picking the right one"),
        found.homogeneous !== null && tile(percent(found.homogeneous), "of the rows are in a group that gives away a sensitive value")),
      h("p.soft", "A patient's crowd is everyone who fits what is known of that patient.", found.unit === "rows" && " No column says whose a row is, so each row counts as one patient."),
      list(found.population)),
    found.knowable.length > 0 && card("known", "If more is known",
      curve(found.curve, found, ["At risk"]),
      found.drivers.length > 0 && [h("h2", "The columns that expose most"), shares("Columns that expose most", ["Column", "Exposed by knowing it too"], found.drivers, "before")],
      open.length > 0 && box("warn", `The rule will take nobody to know ${quoted(open)}`,
        h("p", "If the recipient could know any of these, ", h("a", { href: "#columns" }, "make it a fact"), "."))),
    found.subgroups.length > 0 && card("exposed", "Who is most exposed", shares("Subgroups", ["Subgroup", `In a crowd of under ${count(found.crowd)}`], found.subgroups, "before")),
    notes(found.notes),
  ];
}

export default {
  label: "See who is at risk",
  title: "Who could be recognised?",
  lead: "Leaving out names is not enough. This is the data with only the identifiers removed.",
  needs: () => ["assess"],
  view: () => [
    following("assess", "Measuring the risk…", () => start("assess"), figures),
    h("div.actions", { id: "onward" }, next("protect", "Next: choose the protection")),
  ],
};
