import { h } from "../dom.js";
import { domains } from "../domains.js";
import { effect, tooLittle } from "../effect.js";
import { actions, box, button, card, field, limits, next, notes, pending, select, setting } from "../parts.js";
import { ask, set, store } from "../store.js";
import { count, methodName, quoted } from "../words.js";

const DIALS = {
  k: ["How many people must look alike (k)", "Higher is safer, and loses more detail. 11 is a common choice.", { min: 2, max: 50, step: 1 }],
  knows: ["How many facts someone may know", "Each further one is much safer, and costs much detail. Take 2 for a public file.", { min: 1, max: 3, step: 1 }],
  epsilon: ["Privacy budget (ε)", "Lower is safer, and adds more noise.", { min: 0.1, max: 10, step: 0.1 }],
};
const FURTHER = {
  l: ["Different sensitive values in each group (l)", "2 stops a group from sharing one diagnosis."],
  t: ["Furthest that a group may be from the whole (t)", "From 0 to 1, in its sensitive values."],
};

function dial(key) {
  const [label, hint, range] = DIALS[key];
  const value = key === "knows" ? store.state.knows : null; // A spec may leave it to the default.
  const slider = setting(["privacy", key], { id: `${key}-slider`, type: "range", value, "aria-label": `${label}, slider`, ...range });
  slider.oninput = ({ target }) => (document.getElementById(key).value = target.value);
  return h("div.field", { id: `${key}-dial` }, h("label", { for: key }, label),
    h("div.dial", slider, setting(["privacy", key], { id: key, type: "number", value, step: range.step })), h("small", hint));
}

function withoutFacts({ roles, facts }) {
  const having = (wanted) => roles.filter(([name, role]) => role === wanted && facts.includes(name)).map(([name]) => name);
  const keep = () => {
    ask("role", { columns: having("sensitive"), role: "sensitive" });
    ask("role", { columns: having("facts"), role: "keep" });
  };
  return h("details", { id: "without-facts" }, h("summary", "To use a method that cannot protect facts"),
    h("p", "The facts must first be left out, or kept as written. Someone who knows a kept one may pick a patient out by it."),
    actions(button(`Keep the facts as written (${facts.length})`, keep, "danger")));
}

function rule(state) {
  const { spec, methods, facts } = state;
  const { name } = spec.method;
  const meets = (key) => methods[name]?.meets.includes(key) && (key !== "knows" || facts.length > 0);
  const option = (each) => (facts.length > 0 && !methods[each]?.meets.includes("facts")
    ? [each, `${methodName(methods, each)} (cannot protect facts)`, true]
    : [each, methodName(methods, each)]);
  const names = [...new Set([...Object.keys(methods).filter((each) => methods[each].offer), ...Object.keys(methods), name])];
  const onchange = ({ target }) => ask("method", { name: target.value });
  const dropped = store.dropped.filter((key) => !spec.privacy[key] && !spec.method[key]);
  const suppress = ({ target }) => set([["privacy", "max_suppression"], Number(target.value) / 100]);
  return card("rule", null,
    field("Method", select({ id: "method", value: name, onchange }, names.map(option)), methods[name]?.offer?.[1]),
    h("div.pair", { id: "dials" },
      Object.keys(DIALS).filter(meets).map(dial),
      spec.roles.person && meets("max_rows_per_person") && field("Rows used of each person",
        setting(["privacy", "max_rows_per_person"], { type: "number" }), "The others are left out. More rows need more noise.")),
    dropped.length > 0 && box("warn", null, h("p", `No longer part of your rule, since a method that you chose cannot use it: ${quoted(dropped)}.`)),
    h("details", { id: "further" }, h("summary", "Further rules"), h("div.pair",
      Object.entries(FURTHER).filter(([key]) => meets(key)).map(([key, [label, hint]]) =>
        field(label, setting(["privacy", key], { type: "number", step: "any" }), hint)),
      field("People who may be left out (%)", h("input", {
        type: "number", step: "any", value: Number((100 * spec.privacy.max_suppression).toPrecision(12)), onchange: suppress,
      }), "Leaving out a few unusual people can save detail for the rest.")),
    h("p", "To choose the broader labels yourself, ", h("a", { href: "#hierarchy" }, "edit the hierarchies"), ".")),
    facts.length > 0 && withoutFacts(state));
}

function preview({ rows, summary, sample_rows: sample }) {
  const { guarantee } = summary;
  return [
    h("p", { role: "status" }, sample
      ? [h("span.tag", "Estimate"), `From a sample of ${count(sample)} of the ${count(rows)} rows. A sample has smaller groups, so its risk and loss are usually higher than the whole table's.`]
      : [h("span.tag.exact", "Whole table"), `Measured on all ${count(rows)} rows.`]),
    tooLittle(summary, Boolean(sample)),
    h("p.promise", sample ? "Not yet checked on the whole table: " : "", guarantee.statement),
    effect(summary, Boolean(sample)),
    !summary.grouped && h("p.soft", "Chance plays a part, so the release's own figures may differ."),
    sample && actions(button("Measure on the whole table", () => ask("start/preview", { whole: true }))),
    limits(guarantee.limits, sample ? " (the figures are the sample's)" : ""),
    !sample && notes(summary.notes),
  ];
}

export default {
  label: "Choose the protection",
  title: "How much protection?",
  lead: "More protection costs detail. Move the slider and watch both respond. Nothing is released yet.",
  needs: "preview",
  view(state) {
    const found = state.results.preview;
    return [
      rule(state),
      state.methods[state.spec.method.name]?.meets.includes("epsilon") && domains(state),
      card("preview", "What this would do", found ? preview(found) : pending("preview", "Working it out…", () => ask("start/preview"))),
      h("div.actions", { id: "onward" }, next("release", "Next: make the release"), h("a.button", { href: "#compare" }, "Compare methods first")),
    ];
  },
};
