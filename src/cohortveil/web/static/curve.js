// How many patients are in too small a crowd, by how much is known of them.

import { h } from "./dom.js";
import { bar, row, stacked } from "./parts.js";
import { count } from "./words.js";

const FACTS = ["The quasi-identifiers alone", "And one more fact", "And two more facts", "And three more facts"];

/** `knows` marks the rule's row, and is 0 where the rule has no facts. */
export function curve(rows, found, heads, knows = 0) {
  const cell = (each, side) => bar(each.share, side ? "after" : "before", each.text, each.count);
  const name = (facts) => [`${FACTS[facts]} `, knows > 0 && facts === knows && h("span.tag.exact", "Your rule")];
  return rows.length > 0 && [
    h("p", `${found.unit === "patients" ? "Patients" : "Rows"} in a crowd of under ${count(found.crowd)}, for someone who knows their most telling facts. `,
      "Here every other released column counts as a fact, kept and sensitive ones too."),
    stacked("Risk by facts known", ["What is known", ...heads], rows.map((sides, facts) => row(name(facts), ...sides.map(cell)))),
  ];
}
