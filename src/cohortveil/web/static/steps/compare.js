import { columnsOf } from "../cohort.js";
import { h } from "../dom.js";
import { choice, idOf, setting, tick, tickedIn } from "../fields.js";
import { frontier } from "../frontier.js";
import { actions, box, button, card, list, next, notes, outdated, page, problems, row, save, stacked, weakened } from "../parts.js";
import { ask, start, store } from "../store.js";
import { methodName, percent, quoted } from "../words.js";

function predictors({ results: { predictors: found }, spec: { task } }) {
  if (!found) return problems("predictors");
  const names = [...new Set([...found.names, ...task.exclude])];
  const ticked = (_, id) => ask("set", { keys: ["task", "exclude"], value: tickedIn("exclude", names) }, id);
  const telling = found.outdated ? [] : found.giveaways.filter((name) => !task.exclude.includes(name));
  const leaveOut = () => ask("set", { keys: ["task", "exclude"], value: [...task.exclude, ...telling] });
  return h("div", { id: "predictors" }, problems("predictors"),
    telling.length > 0 && box("warn", `These all but give the outcome away: ${quoted(telling)}`,
      h("p", "With them, models score well however much a release loses. Leave out any that is known only once the outcome is. They stay in the release."),
      actions(button("Leave these predictors out", leaveOut))),
    h("details", { id: "excluded" }, h("summary", `Predictors that the models leave out: ${task.exclude.length}`),
      h("div.ticks", names.map((name) => tick(idOf("exclude", name), { label: name, checked: task.exclude.includes(name), ticked })))));
}

function form(state) {
  const { spec, grid, knows, methods } = state;
  const suits = ({ meets }) => (!knows || meets.includes("facts")) && (meets.includes("epsilon") ? spec.privacy.epsilon : meets.includes("k"));
  const offered = Object.keys(methods).filter((name) => suits(methods[name]) || grid.methods.includes(name));
  const ticked = (_, id) => ask("set", { keys: ["compare", "methods"], value: tickedIn("method", offered) }, id);
  const outcomes = [...new Set([...columnsOf("sensitive", "both", "facts", "keep").map(({ name }) => name), ...(spec.task ? [spec.task.target] : [])])];
  return card("grid", null,
    h("div.pair",
      h("fieldset", h("legend", "Methods"), offered.map((name) =>
        tick(idOf("method", name), { label: methodName(methods, name), hint: methods[name].offer[1], checked: grid.methods.includes(name), ticked }))),
      h("div", ["k", "knows", "epsilon"].filter((key) => grid[key]).map((key) => setting(["compare", key], { value: grid[key] })),
        choice("outcome", {
          label: "What the researcher will predict", hint: "Models are then tried on each candidate, which takes longer.", value: spec.task?.target,
          options: [[null, "Nothing in particular"], ...outcomes.map((name) => [name, name])], chosen: (target, id) => ask("outcome", { target }, id),
        }))),
    spec.task && predictors(state),
    actions(button("Compare", () => start("compare"), "primary")),
    problems("compare"));
}

function inUse({ choice }, spec) {
  return choice.method.name === spec.method.name && (choice.privacy.knows ?? 0) === store.state.knows
    && ["k", "epsilon"].every((key) => (choice.privacy[key] ?? null) === spec.privacy[key]);
}

function results(found, spec) {
  const { measure, knows } = found;
  const line = (each, at) => row(
    [`${at + 1}. ${each.name} `,
      each.name === found.recommended && h("span.tag.exact", "Recommended"),
      each.frontier && h("span.tag.plain", "Frontier"),
      !each.meets_rule && h("span.tag", "Does not meet the rule you compared under")],
    each.risk === null ? "n/a" : percent(each.risk),
    ...(knows ? [0, 1].map((facts) => h("span.bar", each.at_risk[facts] ?? "n/a")) : []),
    each.loss === null ? "n/a" : percent(each.loss, 2),
    ...(measure ? [[each.score.toFixed(3), h("small", each.verdict)]] : []),
    !each.choice ? "It cannot protect facts" : button(inUse(each, spec) ? "In use" : "Use this", () => ask("pick", { name: each.name }), inUse(each, spec) ? "primary" : "quiet",
      { "aria-label": `${inUse(each, spec) ? "In use" : "Use this"}: ${each.name}` }));
  const head = ["Candidate", "Average risk", ...(knows ? ["At risk from one fact", "From two", "Information lost"] : ["Detail lost"]), ...(measure ? [`Model's score (${measure})`] : []), "Choice"];
  return card("candidates", "The candidates",
    outdated(found, "You have changed the settings since this comparison. It stays until you compare again."),
    box("good", found.recommended ? `Recommended: ${found.recommended}` : "None is recommended", h("p", found.reason)),
    frontier(found.candidates, knows ? "Information lost" : "Detail lost"),
    knows > 0 && h("p.soft", `The average risk is to someone who knows ${knows} of the facts. A patient is at risk in a crowd of under ${found.k}. Columns that are not facts are taken to be unknown.`),
    stacked("Candidates", head, found.candidates.map(line)),
    weakened(),
    list(found.findings),
    notes(found.notes),
    actions(page("comparison", "Read the full comparison"), save("comparison", "Save the comparison")));
}

export default {
  label: "Compare",
  optional: true,
  title: "Which method costs least?",
  lead: "Try several side by side, and pick one. On a large table this takes minutes; you can reload the page or cancel.",
  needs: ({ spec }) => (spec.task ? ["predictors"] : []),
  view: (state) => [
    form(state),
    state.results.compare && results(state.results.compare, state.spec),
    h("div.actions", { id: "onward" }, next("release", "Next: make the release")),
  ],
};
