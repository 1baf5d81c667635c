// Shows the step that the address names, the list of steps, and the work under way.

import { h, patch } from "./dom.js";
import { status } from "./status.js";
import columns from "./steps/columns.js";
import compare from "./steps/compare.js";
import consent from "./steps/consent.js";
import hierarchy from "./steps/hierarchy.js";
import open from "./steps/open.js";
import protect from "./steps/protect.js";
import release from "./steps/release.js";
import risk from "./steps/risk.js";
import attack from "./steps/attack.js";
import sign from "./steps/sign.js";
import download from "./steps/download.js";
import { post, refresh, store, typed } from "./store.js";

const LONGEST_PRESS_MS = 2000;
const STEPS = { open, columns, risk, protect, compare, release, attack, sign, download };
const TOOLS = { hierarchy, consent };
const PAGES = new Map(Object.entries({ ...STEPS, ...TOOLS }));

let shown = null;
let opening = false;
let pressing = null;

const within = (name) => Boolean(store.state.data || PAGES.get(name).needsNoTable);

function link(name, current) {
  const { label, optional } = PAGES.get(name);
  const attributes = { href: within(name) && `#${name}`, "aria-current": name === current && "step" };
  return h("li", h("a", attributes, label, optional && h("small", "optional")));
}

function navigation(current) {
  const { data } = store.state;
  return h("nav",
    h("ol", Object.keys(STEPS).map((name) => link(name, current))),
    h("ul", Object.keys(TOOLS).map((name) => link(name, current))),
    data && h("p.file", data.name, data.synthetic && h("span.tag", "Synthetic: nobody is real")));
}

/** Data that has just been opened leads on to its columns. */
function leadOn({ job, problems }) {
  if (opening && !job && !problems[opening] && shown === "open") history.pushState(null, "", "#columns");
  opening = ["open", "example", "continue"].includes(job?.kind) && job.kind;
}

store.draw = () => {
  const { state } = store;
  if (pressing) return;
  patch(document.querySelector("#status"), status());
  if (!state) return;
  leadOn(state);
  const asked = location.hash.slice(1);
  const name = PAGES.has(asked) && within(asked) ? asked : "open";
  const { title, lead, view, needs } = PAGES.get(name);
  const main = document.querySelector("main");
  if (name !== shown) {
    main.replaceChildren();
    store.dropped = [];
  }
  patch(document.querySelector("nav"), navigation(name));
  patch(main, h("main", h("h1", { tabindex: -1 }, title), h("p.lead", lead), view(state)));
  if (name !== shown) {
    document.title = `${title} · cohortveil`;
    if (shown) main.firstChild.focus({ preventScroll: true });
    scrollTo(0, 0);
    shown = name;
  }
  const idle = !state.job && !store.waiting && !store.lost && !store.uploading;
  const [kind, wanted] = needs?.(state) ?? [];
  if (kind && idle && (state.results[kind]?.outdated ?? true) && !state.problems[kind]) post(`start/${kind}`, wanted);
};

// Leaving a box saves it. Were the page to move for that while the button is down, the click would miss.
function drawIn(wait) {
  clearTimeout(pressing);
  pressing = setTimeout(() => {
    pressing = null;
    if (!store.waiting) store.draw();
  }, wait);
}
addEventListener("pointerdown", ({ target }) => target.closest("button, a, summary, .tick, .button") && drawIn(LONGEST_PRESS_MS));
addEventListener("pointerup", () => pressing && drawIn(0));
addEventListener("beforeunload", (event) => typed.size && event.preventDefault());
addEventListener("hashchange", store.draw);
addEventListener("focus", refresh); // Another tab may have changed the spec.
refresh();
