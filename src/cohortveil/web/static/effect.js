// What a rule gains and costs, for the preview and for the release alike.

import { h } from "./dom.js";
import { bar, row, table, tile } from "./parts.js";
import { count, percent } from "./words.js";

const RISKS = {
  "Rows at high risk (over a 10% chance of being picked out)": (found) => found.at_risk["0.1"] / found.rows,
  "Average chance of picking the right patient": (found) => found.average_risk,
  "Rows whose group gives away a sensitive value": (found) => (found.t === null ? null : found.homogeneous / found.rows),
  "Rows singled out if the other columns are known too": (found) => found.unique_with_kept / found.rows,
};

export function effect(summary, estimate = false) {
  const { before, after, guarantee, loss, utility, grouped } = summary;
  const about = estimate ? "≈ " : "";
  const leftOut = (summary.suppressed_rows + summary.unsampled_rows) / before.rows;
  const moved = utility.columns.map((each) => row(each.column, bar(each.total_variation, "after")));
  return [
    h("div.tiles",
      grouped && tile(about + count(after.k), `${after.unit} in the smallest group`),
      guarantee.epsilon && tile(`${count(Math.ceil(10 * Math.exp(guarantee.epsilon)) / 10)} times`,
        `is the most that ${guarantee.hides_presence ? "one patient makes" : "one patient's values make"} any result more likely${guarantee.delta ? ", apart from a chance of δ" : ""}`),
      loss !== null && tile(about + percent(loss, 2), "of the detail is lost in the columns that others could know"),
      tile(about + percent(leftOut), "of the rows are left out by the method")),
    grouped
      ? table("Risk before and after", [estimate ? "Risk in the sample" : "Risk", "Before", "After"],
        Object.entries(RISKS).filter(([, of]) => of(before) !== null && of(after) !== null)
          .map(([name, of]) => row(name, bar(of(before), "before"), bar(of(after), "after"))))
      : table("Change in each column", ["Column", `How far its distribution moves${estimate ? " (estimate)" : ""}`], moved),
  ];
}
