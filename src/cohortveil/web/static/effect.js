// What a rule gains and costs, for the preview and for the release alike.

import { curve } from "./curve.js";
import { h } from "./dom.js";
import { bar, box, row, table, tile } from "./parts.js";
import { store } from "./store.js";
import { count, percent } from "./words.js";

const RISKS = {
  "Rows at high risk (over a 10% chance of being picked out)": (found) => found.at_risk["0.1"] / found.rows,
  "Average chance of picking the right patient": (found) => found.average_risk,
  "Rows whose group gives away a sensitive value": (found) => (found.t === null ? null : found.homogeneous / found.rows),
};

export const tooLittle = ({ guarantee }, estimate = false) => guarantee.too_little_left &&
  box("bad", `Too little is left for most research${estimate ? ", going by the sample" : ""}`,
    h("p", "Most of what the facts told is withheld. ", h("a", { href: "#columns" }, "Leave out the columns"), " that the researcher does not need, or ",
      h("a", { href: "#protect" }, "ease the rule"), " if an agreement binds the recipient."));

export function effect(summary, estimate = false) {
  const { before, after, guarantee, loss, utility, grouped } = summary;
  const { knows } = store.state;
  const about = estimate ? "≈ " : "";
  const leftOut = (summary.suppressed_rows + summary.unsampled_rows) / before.rows;
  const moved = utility.columns.map((each) => row(each.column, bar(each.total_variation, "after")));
  return [
    h("div.tiles",
      grouped && tile(about + count(after.k), `${after.unit} in the smallest group`),
      guarantee.epsilon && tile(`${count(Math.ceil(10 * Math.exp(guarantee.epsilon)) / 10)} times`,
        `is the most that ${guarantee.hides_presence ? "one patient makes" : "one patient's values make"} any result more likely${guarantee.delta ? ", apart from a chance of δ" : ""}`),
      loss !== null && tile(about + percent(loss, 2), "of the detail is lost in the quasi-identifiers"),
      knows > 0 && tile(about + percent(summary.information_kept), "of the information in the quasi-identifiers and facts is kept"),
      tile(about + percent(leftOut), "of the rows are left out by the method")),
    grouped
      ? table("Risk before and after", [estimate ? "Risk in the sample" : "Risk", "Before", "After"],
        Object.entries(RISKS).filter(([, of]) => of(before) !== null && of(after) !== null)
          .map(([name, of]) => row(name, bar(of(before), "before"), bar(of(after), "after"))))
      : table("Change in each column", ["Column", `How far its distribution moves${estimate ? " (estimate)" : ""}`], moved),
    Object.keys(after.exposed_by).length > 0 && curve(summary.curve, after, estimate ? ["Before, in the sample", "After"] : ["Before", "After"], knows),
  ];
}
