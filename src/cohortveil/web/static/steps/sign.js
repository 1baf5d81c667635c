import { h } from "../dom.js";
import { setting } from "../fields.js";
import { actions, box, button, card, list, next, page, problems } from "../parts.js";
import { start } from "../store.js";
import { noRelease, stale } from "./release.js";

const YEAR_MS = 365 * 24 * 3600 * 1000;

export const signedBy = ({ covers, by, role, signed, review_by: due, problems: why }) =>
  (covers ? `Signed by ${by}${role ? `, ${role},` : ""} on ${signed}. To be looked at again by ${due}.` : `A sign-off no longer covers it. ${why.join(" ")}`);

export default {
  label: "Sign it",
  optional: true,
  title: "Record the approval",
  lead: "A sign-off is bound to these very files, and lapses if any of them changes. It is a record, and does not prove who wrote it.",
  view({ results: { release, sign }, spec }) {
    if (!release) return noRelease();
    const due = spec.release.review_by ?? new Date(Date.now() + YEAR_MS).toISOString().slice(0, 10);
    return [stale(release), card("signing", null,
      h("p.promise", release.guarantee.statement),
      release.flags.length > 0 && box("warn", "Weigh these before you sign", list(release.flags)),
      h("div.pair", { id: "signer" }, ["by", "role", "note"].map((key) => setting(["sign", key])), setting(["sign", "review_by"], { value: due })),
      actions(button("Sign", () => start("sign", { review_by: due }), sign ? "quiet" : "primary"), page("report", "Read the report")),
      problems("sign"),
      sign && h("div", { role: "status" }, box("good", null, sign.sign_offs.map((each) => h("p", signedBy(each)))))),
    h("div.actions", { id: "onward" }, next("download", "Next: download"))];
  },
};
