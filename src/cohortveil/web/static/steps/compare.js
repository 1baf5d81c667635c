import { h } from "../dom.js";
import { frontier } from "../frontier.js";
import { actions, asList, box, button, card, field, list, next, notes, page, problems, row, select, stacked } from "../parts.js";
import { ask, set, store } from "../store.js";
import { methodName, percent } from "../words.js";

const named = (test) => Object.keys(store.state.methods).filter((name) => test(store.state.methods[name]));

/** A small grid around the present rule, until the spec has its own. */
function grid({ compare, method, privacy }, knows) {
  const around = (value) => value && (knows ? [value, 2 * value] : [value, 2 * value, 3 * value]);
  return {
    methods: compare.methods ?? [...new Set([method.name, ...(privacy.k && !privacy.epsilon ? named(({ quick }) => quick) : [])])],
    k: compare.k ?? around(privacy.k),
    knows: compare.knows ?? (knows ? [...new Set([1, 2, knows])] : null),
    epsilon: compare.epsilon ?? (privacy.epsilon && [privacy.epsilon / 2, privacy.epsilon]),
    without_vulnerable: compare.without_vulnerable ?? "none",
    models: compare.methods ? compare.models : compare.models.slice(0, 2),
  };
}

async function run(chosen) {
  await set(...Object.entries(chosen).map(([key, value]) => [["compare", key], value]));
  if (!store.error) ask("start/compare");
}

function form({ spec, roles, knows }) {
  const chosen = grid(spec, knows);
  const tick = (name) => ({ target }) =>
    set([["compare", "methods"], target.checked ? [...chosen.methods, name] : chosen.methods.filter((each) => each !== name)]);
  const numbers = (key, label) => chosen[key] && field(label, h("input", {
    value: chosen[key].join(", "),
    onchange: ({ target }) => set([["compare", key], target.value ? asList(target.value).map(Number) : null]),
  }), "With commas between them.");
  const outcomes = roles.filter(([, role]) => ["sensitive", "facts", "keep"].includes(role)).map(([name]) => [name, name]);
  const onchange = ({ target }) => set([["task"], target.value ? { target: target.value } : null]);
  const offered = named(({ offer, meets }) => offer && (!knows || meets.includes("facts")) && (spec.privacy.epsilon || !meets.includes("epsilon")));
  return card("grid", null,
    h("div.pair",
      h("fieldset", h("legend", "Methods"), [...new Set([...offered, ...chosen.methods])].map((name) =>
        h("label.tick", h("input", { type: "checkbox", checked: chosen.methods.includes(name), onchange: tick(name) }), methodName(store.state.methods, name)))),
      h("div", numbers("k", "Values of k"), numbers("knows", "Numbers of facts known"), numbers("epsilon", "Values of ε"),
        field("What the researcher will predict", select({ value: spec.task?.target ?? "", onchange }, [["", "Nothing in particular"], ...outcomes]),
          "Models are then tried on each candidate, which takes longer."))),
    actions(button("Compare", () => run(chosen), "primary")));
}

function inUse({ choice }, spec) {
  return choice.method.name === spec.method.name && (choice.privacy.knows ?? 0) === store.state.knows
    && ["k", "epsilon"].every((key) => (choice.privacy[key] ?? null) === spec.privacy[key]);
}

function results(found, spec) {
  const { design, knows } = found;
  const line = (each, at) => row(
    [`${at + 1}. ${each.name} `,
      each.name === found.recommended && h("span.tag.exact", "Recommended"),
      each.frontier && h("span.tag.plain", "Frontier"),
      !each.meets_rule && h("span.tag", "Does not meet the rule you compared under")],
    each.risk === null ? "n/a" : percent(each.risk),
    ...(knows ? [0, 1].map((facts) => h("span.bar", each.at_risk[facts] ?? "n/a")) : []),
    each.loss === null ? "n/a" : percent(each.loss, 2),
    ...(design ? [[each.score.toFixed(3), h("small", each.verdict)]] : []),
    !each.choice ? "It cannot protect facts" : button(inUse(each, spec) ? "In use" : "Use this", () => ask("pick", { name: each.name }), inUse(each, spec) ? "primary" : "quiet",
      { "aria-label": `${inUse(each, spec) ? "In use" : "Use this"}: ${each.name}` }));
  const head = ["Candidate", "Average risk", ...(knows ? ["At risk from one fact", "From two", "Information lost"] : ["Detail lost"]), ...(design ? [`Model's score (${design.measure})`] : []), "Choice"];
  return card("candidates", "The candidates",
    box("good", found.recommended ? `Recommended: ${found.recommended}` : "None is recommended", h("p", found.reason)),
    frontier(found.candidates, knows ? "Information lost" : "Detail lost"),
    knows > 0 && h("p.soft", `The average risk is to someone who knows ${knows} of the facts. A patient is at risk in a crowd of under ${found.k}. Columns that are not facts are taken to be unknown.`),
    stacked("Candidates", head, found.candidates.map(line)),
    list(found.findings),
    notes([...found.failed.map((each) => `Could not try ${each.name}: ${each.reason}`), ...found.notes]),
    actions(page("comparison", "Read the full comparison")));
}

export default {
  label: "Compare",
  optional: true,
  title: "Which method costs least?",
  lead: "Try several side by side, and pick one. On a large table this takes minutes; you can reload the page or cancel.",
  view: (state) => [
    form(state),
    problems("compare"),
    state.results.compare && results(state.results.compare, state.spec),
    h("div.actions", { id: "onward" }, next("release", "Next: make the release")),
  ],
};
