import { h } from "../dom.js";
import { actions, box, button, card, list, next, notes, page, problems, stacked } from "../parts.js";
import { start } from "../store.js";
import { count, percent } from "../words.js";
import { noRelease, stale } from "./release.js";

function tried(title, attacks) {
  const line = (each) => h(each.leaks ? "tr.leak" : "tr",
    h("th", { scope: "row" }, each.aim, h("small", each.verdict)),
    [`${percent(each.worked, 0)} of ${count(each.targets)}`, each.control === null ? "n/a" : percent(each.control, 0), each.interval.map((end) => percent(end, 0)).join(" to ")]
      .map((text) => h("td", h("span.bar", text))));
  return attacks.length > 0 && [h("h2", title), stacked(title, ["Attack", "Worked for", "In the control", "Excess risk"], attacks.map(line))];
}

function results(found) {
  return card("attacks", null,
    h("div", { role: "status" }, box(found.leaks ? "bad" : "good", found.headline,
      h("p", "An attack that fails shows only that this attack failed."),
      list(found.columns),
      found.leaks && h("p", "Before you send it, consider ", h("a", { href: "#columns" }, "keeping fewer columns"), " or ",
        h("a", { href: "#protect" }, "a stricter rule"), "."))),
    tried("On the released files", found.attacks.filter((each) => !each.rerun)),
    tried("On a rerun with half of the people, the others being the control", found.attacks.filter((each) => each.rerun)),
    h("p.soft", "The excess risk is the share of the control's failures that being in the release turns into successes, as a 95% interval."),
    box("warn", "Not measured", list(found.not_measured)),
    notes(found.notes),
    actions(next("sign", "Next: sign it"), page("attacks", "Read the attack report")));
}

export default {
  label: "Attack it",
  optional: true,
  title: "Try to break it",
  lead: "Play the attacker before someone else does: link rows to patients, single them out and guess their secrets.",
  view({ results: { release, attack, sign } }) {
    if (!release) return noRelease();
    return [stale(release), attack ? results(attack) : card("start", null,
      h("p", "Each attack is set against a control, so that a lucky guess does not count as a leak. The results join the evidence.", sign && " It must then be signed again."),
      actions(button("Run the attacks", () => start("attack"), "primary"), h("a.button", { href: "#download" }, "Skip to the downloads")),
      problems("attack"))];
  },
};
