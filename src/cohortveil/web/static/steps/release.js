import { columnsOf } from "../cohort.js";
import { h } from "../dom.js";
import { effect, tooLittle } from "../effect.js";
import { setting } from "../fields.js";
import { actions, box, button, card, identifying, limits, list, next, notes, outdated, page, problems, row, table, weakened } from "../parts.js";
import { start } from "../store.js";
import { methodName, quoted } from "../words.js";

function plan({ spec, data, methods, knows, results: { release, attack, sign } }) {
  const { k, l, t, epsilon } = spec.privacy;
  const rule = [k && `k = ${k}`, knows && `${knows} fact${knows > 1 ? "s" : ""} known`, l && `l = ${l}`, t && `t = ${t}`, epsilon && `ε = ${epsilon}`, data.continues && "continues the earlier release"];
  const undecided = columnsOf().filter((column) => column.undecided).map(({ title }) => title);
  return card("plan", null,
    h("p.promise", [methodName(methods, spec.method.name), ...rule.filter(Boolean)].join(" · ")),
    weakened(),
    undecided.length > 0 && box("warn", null, h("p", `Undecided, and so left out: ${quoted(undecided)}. `, h("a", { href: "#columns" }, "Decide now"), ".")),
    epsilon && box("warn", null, h("p", "Each release that you send spends ε again, and the workbench keeps no count. The command line can hold a budget in a ledger.")),
    h("p.soft", "These are printed in the report, which flags any of the first three that is left empty."),
    h("div.pair", ["recipient", "purpose", "reason", "review_by"].map((key) => setting(["release", key]))),
    actions(button(release ? "Make the release again" : "Make the release", () => start("release"), release?.outdated === false ? "quiet" : "primary"),
      (attack || sign) && h("span.soft", "A new release needs its own attacks and sign-off.")),
    problems("release"));
}

export const toConfirm = ({ to_confirm: items }) => items && box("warn", "Before it is sent, a person must confirm", list(items));

export const stale = (release) => outdated(release, [`This release of ${release.data}${release.recipient ? `, for ${release.recipient},` : ""} was made before your latest changes, and does not follow them. `,
  h("a", { href: "#release" }, "Make it again"), " if it should."]);

function made(summary) {
  const { guarantee } = summary;
  const tone = summary.formal && !guarantee.too_little_left ? "good" : "warn";
  return card("made", null,
    stale(summary),
    h("div", { role: "status" }, tooLittle(summary), box(tone, summary.headline, ...summary.vanished.map((line) => h("p", h("strong", line))), h("p", guarantee.statement), list(guarantee.checks.map((check) => check.statement)))),
    actions(next("attack", "Next: attack it"), h("a.button", { href: "#download" }, "Go to the downloads"), page("report", "Read the report")),
    limits(guarantee.limits),
    toConfirm(summary),
    effect(summary, summary.outdated ? 0 : undefined),
    notes(summary.notes),
    h("details", h("summary", "What became of each column"),
      table("Changes", ["Column", "Change"], summary.columns.map((column) => row(column.name, column.change)))));
}

/** For the steps that come after a release. */
export const noRelease = () => card("none", null, h("p", "There is no release yet."), actions(next("release", "Go to the release")));

export default {
  label: "Make the release",
  title: "Make the release",
  lead: "The files are written, read back and measured by separate code. If the rule does not hold in them, you get none.",
  view: (state) => [identifying(), plan(state), state.results.release && made(state.results.release)],
};
