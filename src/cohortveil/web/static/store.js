// The server holds the work, so a reload loses nothing. This asks it for changes, one at a time and in order.

const POLL_MS = 200;

export const store = { state: null, error: null, refused: {}, dropped: [], uploading: false, lost: false, waiting: 0, draw() {} };

/** By a box's id, what was typed and the server does not yet hold: its `text`, `label`, `request` and any `error`. */
export const typed = new Map();

let queue = Promise.resolve();
let timer;

async function call(method, path, body) {
  const response = await fetch(path, { method, body }).catch(() => null);
  store.lost = !response || response.status === 403;
  if (store.lost) throw new Error("The workbench has stopped. Run cohortveil serve again, and open the new link.");
  const answer = await response.json();
  if (answer.error) throw new Error(answer.error);
  store.state = answer;
  store.dropped = [...new Set([...store.dropped, ...(answer.dropped ?? [])])];
}

const send = (path, asked = {}) => call("POST", path, JSON.stringify(asked));

function inTurn(work) {
  store.waiting += 1;
  queue = queue.then(work).catch((error) => (store.error = error.message)).then(() => {
    store.waiting -= 1;
    clearTimeout(timer);
    if (store.state?.job && !store.lost) timer = setTimeout(refresh, POLL_MS);
    if (!store.waiting) store.draw();
  });
  return queue;
}

/** A box that is typed in meanwhile has a new entry, which stays. */
async function sendTyped(entries) {
  for (const [id, entry] of entries.filter(([own, each]) => typed.get(own) === each)) {
    try {
      await send(...entry.request(entry.text));
      if (typed.get(id) === entry) typed.delete(id);
    } catch (error) {
      entry.error = error.message;
    }
  }
}

export const refresh = () => inTurn(() => call("GET", "state"));
export const post = (path, asked) => inTurn(() => send(path, asked));
export const refusedBox = () => [...typed.values()].find((entry) => entry.error);

export function saveTyped() {
  const entries = [...typed];
  return inTurn(() => sendTyped(entries));
}

export function forgetRefused() {
  for (const [id, entry] of typed) if (entry.error) typed.delete(id);
  Object.assign(store, { error: null }).draw();
}

/** A decision, made after all that was typed. A refusal is shown beside the control with this `id`, if there is one. */
export function ask(path, asked, id = null) {
  Object.assign(store, { error: null, refused: {} });
  saveTyped();
  return inTurn(() => send(path, asked).catch((error) => {
    if (!id) throw error;
    store.refused[id] = error.message;
  }));
}

/** Work never starts while a box shows something other than what it would use. */
export function start(kind, asked = {}, before = async () => {}) {
  Object.assign(store, { error: null, refused: {} });
  saveTyped();
  return inTurn(async () => {
    try {
      const box = refusedBox();
      if (box) throw new Error(`Nothing was started, because of what is in “${box.label}”. ${box.error}`);
      await before();
      await send(`start/${kind}`, asked);
    } finally {
      store.uploading = false;
    }
  });
}

/** `names` are the files' places in the workspace. */
export function upload(kind, files, asked = {}, names = files.map((file) => file.name)) {
  Object.assign(store, { uploading: true }).draw();
  return start(kind, { ...asked, files: names }, async () => {
    const most = store.state.most_upload;
    for (const [at, file] of files.entries()) {
      if (file.size > most) throw new Error(`${file.name}: over ${most / 2 ** 20} MiB. Compress it, or use the command line.`);
      await call("PUT", `upload?name=${encodeURIComponent(names[at])}`, file);
    }
  });
}

export const busy = () => store.uploading || Boolean(store.state.job && !store.state.job.gives_way);
