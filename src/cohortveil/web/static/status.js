// The strip at the foot of the window: work under way, and requests that were refused.

import { h } from "./dom.js";
import { forgetRefused, post, refusedBox, store } from "./store.js";

export function status() {
  const job = !store.lost && store.state?.job;
  const [stage, done, total] = job ? job.progress : ["Copying the files", 0, 0];
  const working = job || store.uploading;
  const dismiss = () => Object.assign(store, { error: null }).draw();
  return h("aside",
    store.error && h("div.strip.bad", { id: "refused", role: "alert" },
      h("p.message", store.error), h("button", { onclick: dismiss }, "Dismiss"),
      refusedBox() && h("button", { onclick: forgetRefused }, "Discard what I typed")),
    h(working ? "div.strip" : "div.unseen", { id: "work" },
      h("p", { role: "status" }, working ? `${stage}…` : "Ready."),
      working && h("progress", { id: total ? "counted" : "uncounted", "aria-label": stage, value: total ? done / total : null }),
      job && h("button", { id: "cancel", onclick: () => post("cancel") }, "Cancel")));
}
