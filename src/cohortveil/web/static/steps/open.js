import { h } from "../dom.js";
import { setting } from "../fields.js";
import { actions, button, card, chooser, list, next, page, problems } from "../parts.js";
import { ask, start, upload } from "../store.js";
import { count } from "../words.js";
import { signedBy } from "./sign.js";

const SEVERAL = "extract";

let again = null;

/** Several files stand for a folder. Hidden files and Excel's lock files are no part of one. */
function send(kind, chosen) {
  const place = (file) => file.webkitRelativePath || (chosen.length > 1 ? `${SEVERAL}/${file.name}` : file.name);
  const files = chosen.filter((file) => !/(^|\/)(\.|~\$)/.test(place(file)));
  upload(kind, files, {}, files.map(place));
}

function openData(files) {
  again = () => send("open", files);
  again();
}

function own({ controls }) {
  return card("own", "Your own data",
    h("p", "One table, or a whole extract: several tables, a folder, a zip file, a workbook or an SQLite file. Your files are not changed."),
    actions(chooser("files", "Choose files", openData, { style: "primary", multiple: true }), chooser("folder", "Choose a folder", openData, { folder: true })),
    problems("open"),
    h("details", { id: "corrections" }, h("summary", "If the file is not read correctly"),
      h("p.soft", "Fill in only what was guessed wrongly. It applies to the next file that you open."),
      h("div.pair", Object.keys(controls.input).map((key) => setting(["input", key]))),
      again && actions(button("Read the same files again", again))));
}

function current({ data, previous }) {
  const rows = data.tables.reduce((sum, table) => sum + table.rows, 0);
  return card("current", `${data.name} is open`,
    h("p", `It has ${count(rows)} rows${data.tables.length > 1 ? ` in ${data.tables.length} tables` : ""}. If you open other data, you can come back to this.`),
    actions(next("columns", "Continue with this data"), previous && button(`Go back to ${previous}, as it was`, () => ask("back"))));
}

function series({ data, results: { earlier } }) {
  const chosen = (files) => send("earlier", files);
  return card("series", "An earlier release",
    h("p", "Check one, or continue it with newer data. Its patients then keep their pseudonyms, and the rule holds across both."),
    actions(chooser("earlier-zip", "Choose its zip file", chosen), chooser("earlier-folder", "Choose its folder", chosen, { folder: true })),
    problems("earlier", "continue"),
    earlier && [
      h("p", h("span.tag.exact", "Verified"), `${earlier.name} is release ${earlier.number} of its series. ${earlier.statement}`),
      list(earlier.sign_offs.map(signedBy)),
      actions(data ? button("Continue it with the open data", () => start("continue"), "primary") : h("span.soft", "To continue it, open the newer data too."), page("earlier", "Read its report"))],
    data?.continues && [
      h("p.promise", "The next release continues an earlier one. Never share two releases that continue the same one."),
      actions(button("Start a new series instead", () => ask("new-series")))]);
}

export default {
  label: "Open the data",
  title: "Share patients' data safely",
  lead: "See who could be recognised, choose how to protect them, and get checked files with the evidence for your privacy officer.",
  needsNoTable: true,
  view: (state) => [
    state.data && current(state),
    own(state),
    h("div.pair", { id: "ways" }, series(state),
      card("example", "Try it first",
        h("p", "Hospital visits of synthetic patients. Nobody in it is real, and every step works on it."),
        actions(button("Use the synthetic example", () => start("example"))), problems("example"))),
  ],
};
