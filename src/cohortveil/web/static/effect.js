// What a rule gains and costs, for the preview and for the release alike.

import { curve } from "./curve.js";
import { h } from "./dom.js";
import { bar, box, row, shares, stacked, table, tile } from "./parts.js";
import { store } from "./store.js";
import { count, percent } from "./words.js";

const FACTS_SHOWN = 12;

export const tooLittle = ({ guarantee }) => guarantee.too_little_left &&
  box("bad", "Too little is left for most research",
    h("p", "Most of what the facts told is withheld. ", h("a", { href: "#columns" }, "Leave out the columns"), " that the researcher does not need, or ",
      h("a", { href: "#protect" }, "ease the rule"), " if an agreement binds the recipient."));

function risks({ before, after }) {
  const measures = {
    [`In a crowd of under ${count(after.crowd)}, by their quasi-identifiers`]: (found) => (found.at_risk === null ? null : found.at_risk / found.people),
    "Average chance of picking the right one": (found) => found.average_risk,
    "Rows whose group gives away a sensitive value": (found) => found.homogeneous,
    "Overall risk, in its context": (found) => found.overall_risk,
  };
  return stacked("Risk before and after", [`Risk to the ${after.unit}`, "Before", "After"],
    Object.entries(measures).filter(([, of]) => of(before) !== null && of(after) !== null)
      .map(([name, of]) => row(name, bar(of(before), "before"), bar(of(after), "after"))));
}

/** Noise can leave a column further from the truth than its average is. That counts as all lost. */
export function losses({ columns, grouped = true, moved = [], paid = [] }) {
  const quasi = columns.filter(({ loss }) => loss !== null).map(({ name, loss }) => row(name, bar(Math.min(loss, 1), "after", loss > 1 ? "All" : percent(loss, 2))));
  const facts = columns.filter(({ bits, role }) => bits && role !== "quasi")
    .map(({ name, bits, bits_kept: kept }) => [name, Math.max(Math.round(1e6 * (1 - kept / bits)) / 1e6, 0)]).sort((one, other) => other[1] - one[1]);
  const head = ["Fact", "Information lost"];
  return [
    h("h2", "What each column loses"),
    quasi.length > 0 && table("Loss in each quasi-identifier", ["Quasi-identifier", "Detail lost"], quasi),
    facts.length > 0 && shares("Loss in each fact", head, facts.slice(0, FACTS_SHOWN), "after"),
    facts.length > FACTS_SHOWN && h("details", h("summary", `The other ${facts.length - FACTS_SHOWN} facts`), shares("Loss in the other facts", head, facts.slice(FACTS_SHOWN), "after")),
    !grouped && shares("Change in each column", ["Column", "How far its distribution moves"], moved, "after"),
    paid.length > 0 && h("details", h("summary", "The subgroups that lose most"), shares("Loss by subgroup", ["Subgroup", "Detail lost"], paid, "after")),
  ];
}

function rows({ tables }) {
  const removed = (table) => Object.entries(table.removed).map(([why, many]) => `${count(many)} ${why}`).join("; ") || "None";
  return tables.length > 0 && stacked("Rows of each table", ["Table", "Rows released", "Rows removed"],
    tables.map((each) => row(each.file, `${count(each.rows)} of ${count(each.input_rows)}`, removed(each))));
}

export function effect(summary, knows = store.state.knows) {
  const { before, after, guarantee, loss, grouped, series, information_kept: kept } = summary;
  return [
    h("div.tiles",
      grouped && tile(count(after.k), `${after.unit} in the smallest group`),
      guarantee.epsilon && tile(`${count(Math.ceil(10 * Math.exp(guarantee.epsilon)) / 10)} times`,
        `is the most that ${guarantee.hides_presence ? "one patient makes" : "one patient's values make"} any result more likely${guarantee.delta ? ", apart from a chance of δ" : ""}`),
      loss !== null && tile(loss > 1 ? "All" : percent(loss, 2), "of the detail is lost in the quasi-identifiers"),
      kept !== null && tile(percent(kept), "of the information in the quasi-identifiers and facts is kept"),
      loss !== null && tile(count(after.people), `of the ${count(before.people)} ${before.unit} are released`)),
    series && h("p", `This is release ${series.release} of its series, with ${count(series.newcomers)} new patients.`),
    grouped && risks(summary),
    curve(summary.curve, after, ["Before", "After"], knows),
    losses(summary),
    rows(summary),
  ];
}
