import { h } from "../dom.js";
import { actions, box, card, identifying, limits, save } from "../parts.js";
import { noRelease, stale, toConfirm } from "./release.js";

function parts({ release, attack }) {
  return [
    stale(release),
    attack?.leaks && box("bad", attack.headline, h("p", h("a", { href: "#attack" }, "Read the findings"), " before you send anything.")),
    identifying(),
    toConfirm(release),
    card("share", "For the researcher",
      h("p.promise", `${release.headline} ${release.guarantee.statement}`),
      h("p", "The released tables and their data dictionary. ", h("strong", "This is the only download that may be sent to the researcher.")),
      actions(save("share", release.outdated ? "Download the outdated files" : "Download the researcher's files", release.outdated ? "danger" : "primary")),
      limits(release.guarantee.limits)),
    h("div.pair",
      card("evidence", "For the privacy officer",
        h("p", "The report hides counts of a few patients. It describes the original, so it is not for the researcher."),
        actions(save("report", "Download the report"), attack && save("attacks", "Download the attack report"))),
      card("private", "For you alone: never send",
        h("p", "The whole release, with its exact figures, any sign-off, and which patient each row is. You need it to verify, attack or continue this release."),
        actions(save("release", "Download the whole release", "danger")))),
  ];
}

export default {
  label: "Download",
  title: "Download, and keep them apart",
  lead: "When you stop the workbench, it removes every copy. Download all that you want to keep first.",
  view: ({ results, data }) => [
    results.release ? parts(results) : noRelease(),
    results.compare && card("comparison", "The comparison",
      h("p", "The page may go to the privacy officer. Its files hold exact figures, and are for you alone."),
      actions(save("comparison", "Save the comparison"), save("comparison-files", "Save it with its files", "danger"))),
    card("spec", "To do this again",
      h("p", "The spec holds your present choices. Load it here next time, or give it to the command line. If it names other files, it comes in a zip with them, to unpack. They can hold patients' values, so keep it as you keep the data."),
      actions(save("spec", "Download the spec"), data.synthetic && save("example", "Download the synthetic table"))),
  ],
};
