import { h } from "../dom.js";
import { actions, button, card, chooser, limits, list, page, problems, row, table, tile } from "../parts.js";
import { ask, upload } from "../store.js";

function score(files) {
  const file = files.find((each) => /\.toml$/i.test(each.name)) ?? files[0];
  upload("consent", files, { file: file.name });
}

function result({ name, synthetic, policies, cpiq, limits: uncovered }) {
  return card("score", [name, " ", synthetic && h("span.tag", "Synthetic: nobody is real")],
    list(policies),
    cpiq && [
      h("div.tiles", { role: "status" }, tile(`${cpiq.score.toFixed(1)} of 100`, "A higher score favours consent")),
      list(cpiq.drivers),
      cpiq.changes.length > 0 && table("What would raise it", ["What would raise it", "Score"],
        cpiq.changes.map((each) => row(each.change, each.score.toFixed(1)))),
      actions(page("patient", "Open the page to print for the patient"))],
    limits(uncovered));
}

export default {
  label: "A patient's consent",
  title: "One patient's consent",
  lead: "See what a patient has agreed to, weigh the study's benefits against its risk, and print a page that explains it.",
  needsNoTable: true,
  view: ({ results }) => [
    card("choose", null,
      h("p", "Choose a consent file, with any files that it names, or a FHIR Consent in JSON or XML."),
      actions(chooser("consent", "Choose a consent file", score, { style: "primary", multiple: true }),
        button("Use the synthetic patient", () => ask("start/consent")))),
    problems("consent"),
    results.consent && result(results.consent),
  ],
};
