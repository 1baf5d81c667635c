import { columnsOf } from "../cohort.js";
import { h } from "../dom.js";
import { domains } from "../domains.js";
import { effect, losses, tooLittle } from "../effect.js";
import { choice, setting, tick } from "../fields.js";
import { actions, box, button, card, following, limits, next, notes, weakened } from "../parts.js";
import { ask, start } from "../store.js";
import { count, methodName } from "../words.js";

const DIALS = { k: { min: 2, max: 50, step: 1 }, knows: { min: 1, max: 3, step: 1 }, epsilon: { min: 0.1, max: 10, step: 0.1 } };
const SETTINGS = [
  ["agreement", "One team, under an agreement", "They are bound not to identify anyone, or to pass the files on."],
  ["public", "Anyone", "Someone will try to identify a patient. Choosing this raises the rule to 11 people and two facts."],
  [null, "Not decided", "No overall risk is worked out."],
];

function context({ spec, methods }) {
  const chosen = spec.context?.setting ?? null;
  const answer = ([own, label, hint]) => tick(`setting-${own}`, { type: "radio", group: "setting", label, hint, checked: own === chosen, ticked: (_, id) => ask("context", { setting: own }, id) });
  return card("context", null, h("div.pair",
    h("fieldset", h("legend", "Who will get the files?"), SETTINGS.map(answer)),
    h("div", { id: "chances" },
      chosen === "agreement" && ["attempt", "prevalence", "breach"].map((key) => setting(["context", key])),
      chosen && methods[spec.method.name]?.meets.includes("max_overall_risk") && setting(["privacy", "max_overall_risk"]),
      chosen === "agreement" && setting(["release", "reason"]))));
}

function withoutFacts(facts) {
  const keep = () => {
    const tables = new Set(facts.map(({ table }) => table));
    for (const table of tables) {
      const roleOf = ({ role, settings }) => (role === "both" && !settings.action ? "sensitive" : "keep"); // Moved dates stay moved.
      for (const role of ["sensitive", "keep"]) {
        ask("role", { table, role, columns: facts.filter((each) => each.table === table && roleOf(each) === role).map(({ name }) => name) });
      }
    }
  };
  return h("details", { id: "without-facts" }, h("summary", "To use a method that cannot protect facts"),
    h("p", "The facts must first be left out, or kept as written. Someone who knows a kept one may pick a patient out by it."),
    actions(button(`Keep the facts as written (${facts.length})`, keep, "danger")));
}

function rule({ spec, methods, knows }) {
  const [{ name }, facts] = [spec.method, columnsOf("facts", "both")];
  const meets = (key) => methods[name]?.meets.includes(key) && (key !== "knows" || knows > 0);
  const option = (each) => (knows && !methods[each]?.meets.includes("facts")
    ? [each, `${methodName(methods, each)} (cannot protect facts)`, true]
    : [each, methodName(methods, each)]);
  const options = [...new Set([...Object.keys(methods), name])].map(option).sort((one, other) => one.length - other.length);
  return card("rule", null,
    choice("method", { label: "Method", hint: methods[name]?.offer[1], value: name, options, chosen: (next, id) => ask("method", { name: next }, id) }),
    h("div.pair", { id: "dials" },
      Object.keys(DIALS).filter(meets).map((key) => setting(["privacy", key], { slider: DIALS[key], value: key === "knows" ? knows : null })),
      spec.roles.person && meets("max_rows_per_person") && setting(["privacy", "max_rows_per_person"])),
    weakened(),
    h("details", { id: "further" }, h("summary", "Further rules"),
      h("div.pair", [...["l", "t", "no_homogeneity"].filter(meets), "max_suppression", ...(spec.roles.person ? ["allow_linked_rows"] : [])].map((key) => setting(["privacy", key]))),
      h("p", "To choose the broader labels yourself, ", h("a", { href: "#hierarchy" }, "edit the hierarchies"), ".")),
    facts.length > 0 && withoutFacts(facts));
}

function preview(summary) {
  const { guarantee, before } = summary;
  return [
    !summary.outdated && h("p", { role: "status" }, h("span.tag.exact", "Up to date"), `Measured on all ${count(before.people)} ${before.unit}.`),
    tooLittle(summary),
    h("p.promise", guarantee.statement),
    summary.vanished.map((line) => h("p", h("strong", line))),
    effect(summary, summary.outdated ? 0 : undefined),
    !summary.grouped && h("p.soft", "Chance plays a part, so the release's own figures may differ."),
    limits(guarantee.limits),
    notes(summary.notes),
  ];
}

export default {
  label: "Choose the protection",
  title: "How much protection?",
  lead: "More protection costs detail. Say who gets the files and what they could know, and watch both respond. Nothing is released yet.",
  needs: () => ["preview"],
  view: (state) => [
    context(state),
    rule(state),
    state.methods[state.spec.method.name]?.meets.includes("epsilon") && domains(),
    state.job?.early?.columns.length > 0 && !state.job.ending && card("early", null, losses(state.job.early), h("p.soft", "This is for the present settings. The risk is still being checked.")),
    card("preview", "What this would do", following("preview", "Working it out…", () => start("preview"), preview)),
    h("div.actions", { id: "onward" }, next("release", "Next: make the release"), h("a.button", { href: "#compare" }, "Compare methods first")),
  ],
};
