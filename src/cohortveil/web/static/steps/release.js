import { h } from "../dom.js";
import { effect, tooLittle } from "../effect.js";
import { actions, box, button, card, field, identifying, limits, list, next, notes, page, problems, row, setting, table } from "../parts.js";
import { ask } from "../store.js";
import { methodName, quoted } from "../words.js";

const recipient = () => h("div.pair",
  field("Who will receive it", setting(["release", "recipient"])),
  field("What it is for", setting(["release", "purpose"])),
  field("Review by", setting(["release", "review_by"], { type: "date" })));

function plan({ spec, undecided, methods, knows }) {
  const rule = Object.entries({ ...spec.privacy, knows }).filter(([, value]) => value && typeof value === "number");
  const shown = rule.filter(([key]) => key !== "max_shift_days").map(([key, value]) => `${key} = ${value}`);
  return card("plan", null,
    h("p.promise", [methodName(methods, spec.method.name), ...shown].join(" · ")),
    undecided.length > 0 && box("warn", null, h("p", `Undecided, and so left out: ${quoted(undecided)}. `, h("a", { href: "#columns" }, "Decide now"), ".")),
    spec.privacy.epsilon && box("warn", null, h("p", "Each release that you send spends ε again, and the workbench keeps no count. To hold a budget, release on the command line with --ledger.")),
    h("p.soft", "These are printed in the report. Each may be left empty."),
    recipient(),
    actions(button("Make the release", () => ask("start/release"), "primary")));
}

export const toConfirm = ({ method_figures: { to_confirm: items } }) =>
  items && box("warn", "Before it is sent, a person must confirm", list(items));

function made(summary) {
  const { guarantee, kept_by_glob: byPattern } = summary;
  const tone = summary.formal && !guarantee.too_little_left ? "good" : "warn";
  return card("made", null,
    h("div", { role: "status" }, tooLittle(summary), box(tone, summary.headline, ...summary.vanished.map((line) => h("p", h("strong", line))), h("p", guarantee.statement), list(guarantee.checks.map((check) => check.statement)))),
    limits([...guarantee.limits.filter((limit) => !summary.vanished.includes(limit)), ...(byPattern.length ? [`Kept by a pattern, not by name: ${quoted(byPattern)}.`] : [])]),
    toConfirm(summary),
    effect(summary),
    notes([...summary.left_out, ...summary.notes]),
    h("details", h("summary", "What became of each column"),
      table("Changes", ["Column", "Change"], summary.columns.map((column) => row(column.name, column.change)))),
    h("details", h("summary", "Change the recipient or purpose, and release again"), recipient()),
    actions(next("attack", "Next: attack it"), h("a.button", { href: "#download" }, "Go to the downloads"), page("report", "Read the report")),
    h("p.soft", "Changing a setting that it was made with removes this release, so that it is never mistaken for the new one."));
}

/** For the steps that come after a release. */
export const noRelease = () => card("none", null,
  h("p", "There is no release for the present settings."), actions(next("release", "Go to the release")));

export default {
  label: "Make the release",
  title: "Make the release",
  lead: "The file is written, read back and measured by separate code. If the rule does not hold in it, you get no file.",
  view: (state) => [problems("release"), identifying(), state.results.release ? made(state.results.release) : plan(state)],
};
