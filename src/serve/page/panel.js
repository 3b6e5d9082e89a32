// The answers beside the map. Each is asked again only when what it depends on has changed.

import { Latest, ask } from "./api.js";
import { Choropleth } from "./areas.js";
import { clockOf, histogram } from "./bins.js";
import { Chart } from "./chart.js";
import { counted, element, grouped, input, make, say } from "./dom.js";
import { boxOf } from "./layers.js";
import { titleOf } from "./shapes.js";
import { address, change, filterOf, read } from "./state.js";

const MAX_LISTED_STAYS = 200;
const TOO_LARGE = "The store is too large to read unasked. Draw a shape, or click an area.";

/** @typedef {import("./api.js").Table} Table */
/** @typedef {import("./state.js").State} State */

/** @param {string} id of the element that shows its failures */
const reportingIn = (id) => new Latest((message) => say(id, message));

/** A column's values. @param {Table} table @param {string} name */
const valuesOf = ({ columns, rows }, name) => rows.map((row) => row[columns.indexOf(name)] ?? "");

export class Panel {
  checking = reportingIn("where-error");
  counting = reportingIn("chosen-error");
  colouring = reportingIn("agg-error");
  timing = reportingIn("time-error");
  charting = new Latest((message) => message && this.chart.clear(message));
  picking = new Latest((message) => message && say("chosen-error", message));
  tracking = reportingIn("track-note");
  timeline = new Chart(element("histogram"), (from, before) => change({ from, before, fix: "" }));
  chart = new Chart(element("chosen-chart"));
  mustFitTrack = false;

  /** @param {import("./map.js").LiveMap} map */
  constructor(map) {
    this.map = map;
  }

  get store() {
    return this.map.store;
  }

  get zone() {
    return read().zone || this.store.zone || "UTC";
  }

  /** @param {State} state @param {string} epoch changes with the store */
  show(state, epoch) {
    const { shape, agg, fix, device, where, zone } = state;
    const filter = filterOf(state);
    const chosen = { ...filter, shape };
    say("chosen-title", titleOf(shape, this.store.areas ?? "Area"));
    element("clear").hidden = !shape;
    for (const format of ["csv", "parquet", "geojson"]) {
      element(`download-${format}`).setAttribute("href", address(`/download/${format}`, chosen));
    }
    void this.checking.run([epoch, chosen], (signal) => this.check(chosen, signal));
    void this.counting.run([epoch, chosen], (signal) => this.count(chosen, signal));
    void this.charting.run([epoch, chosen], (signal) => this.chartChosen(chosen, signal));
    void this.timing.run([epoch, where, zone], (signal) => this.chartAll({ where, zone }, signal));
    void this.colouring.run([epoch, agg && filter, agg], (signal) => this.colour({ ...filter, agg }, signal));
    void this.picking.run([epoch, filter, fix], (signal) => this.pick({ ...filter, bbox: fix }, signal));
    void this.tracking.run([epoch, filter, device], (signal) => this.follow({ ...filter, device }, signal));
    this.markPeriod();
  }

  /** @param {Record<string, string>} question @param {AbortSignal} signal */
  async check(question, signal) {
    input("command").value = "";
    const { command, warnings } = await ask("check", question, signal);
    input("command").value = command;
    say("chosen-note", warnings.join(" ") || (this.isTooLarge(question) ? TOO_LARGE : ""));
  }

  /** @param {Record<string, string>} question */
  isTooLarge(question) {
    return !question.shape && this.store.rows > this.store.unasked;
  }

  /** @param {Record<string, string>} question @param {AbortSignal} signal */
  async count(question, signal) {
    const ids = this.store.device ? ["count", "devices"] : ["count"];
    element("devices-figure").hidden = !this.store.device;
    ids.forEach((id) => say(id, "…"));
    this.offerDownloads(!this.isTooLarge(question));
    if (this.isTooLarge(question)) return;
    /** @type {Table} */
    const { rows } = await ask("count", question, signal);
    this.offerDownloads(Number(rows[0].at(-ids.length)) <= this.store.downloadable);
    rows[0].slice(-ids.length).forEach((value, place) => say(ids[place], grouped(Number(value))));
  }

  /** @param {boolean} areFew */
  offerDownloads(areFew) {
    [element("downloads").hidden, element("too-many").hidden] = [!areFew, areFew];
  }

  /** @param {Record<string, string>} question @param {AbortSignal} signal */
  async chartChosen(question, signal) {
    element("chosen-chart").hidden = !(question.shape && this.store.times);
    this.chart.clear("");
    if (question.shape && this.store.times) this.chart.show(await histogram(question, this.store, this.zone, signal));
  }

  /** @param {Record<string, string>} question @param {AbortSignal} signal */
  async chartAll(question, signal) {
    if (this.isTooLarge(question)) this.timeline.clear("The store is too large to chart unasked. Type a period.");
    else this.timeline.hideBars();
    if (!this.store.times || this.isTooLarge(question)) return;
    this.timeline.show(await histogram(question, this.store, this.zone, signal));
    this.markPeriod();
  }

  markPeriod() {
    if (!this.timeline.bins.length) return;
    const { zone } = this;
    const [from, before] = [read().from, read().before].map((bound) => bound && clockOf(bound, zone));
    /** A bin's own clock is in the zone already. @param {string} text */
    const own = (text) => clockOf(text.slice(0, 16), zone);
    this.timeline.mark((bin) => own(bin.before) > from && (!before || own(bin.from) < before));
  }

  /** @param {Record<string, string>} question @param {AbortSignal} signal */
  async colour(question, signal) {
    /** @param {Choropleth | null} choropleth */
    const show = (choropleth) => {
      Object.assign(this.map.areas, { choropleth }).paint();
      this.map.redraw();
    };
    show(null);
    if (!question.agg) return;
    /** @type {Table} */
    const table = await ask("choropleth", question, signal);
    if (table.cut)
      throw new Error(`Over ${grouped(table.rows.length)} areas have points, which is too many to colour.`);
    show(new Choropleth(table));
  }

  /** @param {Record<string, string>} question @param {AbortSignal} signal */
  async pick(question, signal) {
    element("fix").hidden = true;
    this.map.fix = null;
    /** @type {Table | null} */
    const table = question.bbox ? await ask("fix", question, signal) : null;
    this.map.redraw();
    if (!table?.rows.length) return;
    const cells = table.columns.map((name, place) =>
      make("tr", make("th", name), make("td", table.rows[0][place] ?? "")),
    );
    const [device] = valuesOf(table, this.store.device ?? "");
    this.map.fix = this.store.position.map((axis) => Number(valuesOf(table, axis)[0]));
    element("fix-row").replaceChildren(...cells);
    element("fix").hidden = false;
    element("show-track").hidden = !(device && this.store.times);
    element("show-track").onclick = () => {
      this.mustFitTrack = device !== read().device;
      change({ device });
    };
    // In a narrow window that would take the map out of sight.
    if (innerWidth > 760) element("fix").scrollIntoView({ block: "nearest" });
  }

  /** @param {Record<string, string>} question @param {AbortSignal} signal */
  async follow(question, signal) {
    element("track").hidden = !question.device;
    element("stays").replaceChildren();
    say("track-title", `${this.store.device} ${question.device}`);
    this.map.track = null;
    this.map.redraw();
    if (!question.device) return;
    /** @type {{fixes: Table, stays: Table, gap: number}} */
    const { fixes, stays, gap } = await ask("track", question, signal);
    const names = ["longitude", "latitude", "seconds", "arrived"];
    const [lons, lats, seconds, arrivals] = names.map((name) => valuesOf(stays, name));
    const times = fixes.rows.map((row) => Date.parse(row[2] ?? "") / 1000);
    const positions = fixes.rows.map(([lon, lat], row) => [lon, lat, times[row] - times[row - 1] > gap].map(Number));
    this.map.track = { fixes: positions, stays: lons.map((lon, row) => [lon, lats[row], seconds[row]].map(Number)) };
    const [some, someStays] = [fixes, stays].map(({ cut }) => (cut ? "the first " : ""));
    say(
      "track-note",
      `${some}${counted(positions.length, "fix", "fixes")}, ${someStays}${counted(lons.length, "stay")}`,
    );
    const rows = arrivals.slice(0, MAX_LISTED_STAYS).map((arrived, row) => {
      return make(
        "tr",
        make("td", arrived.replace("T", " ")),
        make("td", `${grouped(Math.round(Number(seconds[row]) / 60))} min`),
      );
    });
    if (rows.length) element("stays").replaceChildren(make("tr", make("th", "arrived"), make("th", "stayed")), ...rows);
    if (this.mustFitTrack && positions.length) this.map.goTo(boxOf(positions));
    if (this.mustFitTrack && innerWidth > 760) element("track").scrollIntoView({ block: "nearest" });
    this.mustFitTrack = false;
    this.map.redraw();
  }
}
