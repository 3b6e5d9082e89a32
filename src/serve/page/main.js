// Starts the page, ties its controls to the URL, and watches the server for new commits.

import { ask, connection } from "./api.js";
import { counted, element, input, messageOf, say, suggest } from "./dom.js";
import { LiveMap } from "./map.js";
import { Panel } from "./panel.js";
import { change, filterOf, read } from "./state.js";

const POLL_MILLISECONDS = 2000;
const FIELDS = /** @type {const} */ (["where", "from", "before", "zone", "agg"]);

/** @param {string[]} status a word for it, and a sentence */
function showStatus([state, sentence]) {
  element("status").dataset.state = state;
  say("status", sentence);
}

/** @param {string} name of the form and of its error's element @param {() => Promise<void> | void} work */
function onSubmit(name, work) {
  const form = element(`${name}-form`);
  form.onsubmit = async (event) => {
    event.preventDefault();
    say(`${name}-error`, "");
    try {
      await work();
    } catch (error) {
      say(`${name}-error`, messageOf(error));
    }
    const field = document.getElementById(name);
    if (field) field.ariaInvalid = String(element(`${name}-error`).textContent !== "");
  };
}

/** Takes what has been typed in some fields, unless the server refuses it. @param {(typeof FIELDS)[number][]} names */
async function take(names) {
  const typed = Object.fromEntries(names.map((name) => [name, input(name).value.trim()]));
  await ask("check", { ...filterOf(read()), ...typed });
  change({ ...typed, fix: "" });
}

/** @param {LiveMap} map */
function connectControls(map) {
  onSubmit("where", () => take(["where"]));
  onSubmit("time", () => take(["from", "before", "zone"]));
  onSubmit("agg", () => change({ agg: input("agg").value.trim() }));
  onSubmit("find", () => map.find(input("find").value.trim()));
  element("all-times").onclick = () => change({ from: "", before: "", fix: "" });
  element("clear").onclick = () => change({ shape: "", fix: "" });
  element("hide-track").onclick = () => change({ device: "" });
  element("copy").onclick = async () => {
    input("command").select();
    // A page that comes from another machine has no clipboard, and the text is then only selected.
    await navigator.clipboard?.writeText(input("command").value);
    say("copy", navigator.clipboard ? "Copied" : "Selected");
    setTimeout(() => say("copy", "Copy"), 1500);
  };
  suggest("zones", ["UTC", ...Intl.supportedValuesOf("timeZone")]);
}

/** @param {import("./api.js").Store} store */
function describe(store) {
  document.title = `${store.name} · pointsieve`;
  say("name", store.name);
  say("total", `${counted(store.rows, "row")} in the store`);
  say("columns", `Columns: ${store.columns.join(", ")}`);
  say("find-label", `Find an area by its ${store.areas}`);
  suggest("aggregates", ["count", ...store.aggregates]);
  element("areas").hidden = !store.areas;
  element("timeline").hidden = !store.times;
  Object.assign(input("zone"), {
    disabled: store.times !== "instants",
    placeholder: store.times === "instants" ? (store.zone ?? "UTC") : "as recorded",
  });
}

async function start() {
  /** @type {import("./api.js").Store} */
  const store = await ask("store", {});
  describe(store);
  const map = new LiveMap(store);
  const panel = new Panel(map);
  let reconnections = 0;
  // The coasts take long to draw, and the panel's answers may read the whole store, so both wait for the first tiles.
  let hasFirstView = false;
  /** @type {Partial<import("./state.js").State>} */
  let shown = {};
  const render = () => {
    const [state, epoch] = [read(), `${map.store.commit} ${reconnections}`];
    for (const name of FIELDS.filter((name) => state[name] !== shown[name])) input(name).value = state[name];
    shown = state;
    map.show(state, epoch);
    if (hasFirstView) panel.show(state, epoch);
  };
  connectControls(map);
  addEventListener("progress", () => {
    if (!hasFirstView && map.status[0] !== "loading") {
      hasFirstView = true;
      panel.show(read(), map.epoch);
      const redraw = () => map.redraw();
      map.land.load().then(redraw, redraw);
    }
    showStatus(map.status);
  });
  addEventListener("statechange", render);
  addEventListener("popstate", render);
  render();
  for (;;) {
    await new Promise((resume) => setTimeout(resume, POLL_MILLISECONDS));
    if (document.hidden) continue;
    const latest = await ask("store", {}).catch((error) => {
      connection.failure = messageOf(error);
      showStatus(map.status);
    });
    const hasFailed = connection.isCutOff || connection.failure !== "";
    if (latest && (hasFailed || latest.commit !== map.store.commit)) {
      reconnections += Number(hasFailed);
      Object.assign(connection, { isCutOff: false, failure: "" });
      describe((map.store = latest));
      render();
    }
  }
}

start().catch((error) => showStatus([connection.isCutOff ? "cut-off" : "failed", messageOf(error)]));
