// The map: its layers, its legend, and what a click or a drag on it means.

import { Latest, ask, connection, request } from "./api.js";
import { AREA_RAMP, AreaLayer } from "./areas.js";
import { brief, distance, element, make, say } from "./dom.js";
import { listen } from "./gestures.js";
import { Land, drawRing, drawTrack } from "./layers.js";
import { HINTS, Sketch, drawShape, partsOf } from "./shapes.js";
import { change, filterOf, read } from "./state.js";
import { TileLayer } from "./tiles.js";
import { MAX_ZOOM, View } from "./view.js";

/** The map has come to rest after so many milliseconds. */
const REST = 250;
/** In pixels, for a click on a fix. */
const REACH = 6;
const TOOLS = /** @type {import("./shapes.js").Tool[]} */ (Object.keys(HINTS));

export class LiveMap {
  view = new View();
  land = new Land();
  areas = new AreaLayer();
  outlineFailure = "";
  outlining = new Latest((message) => (this.outlineFailure = message));
  context = /** @type {CanvasRenderingContext2D} */ (
    /** @type {HTMLCanvasElement} */ (element("map")).getContext("2d")
  );
  /** @type {Sketch | null} */
  sketch = null;
  /** @type {import("./layers.js").Track | null} */
  track = null;
  /** @type {number[] | null} */
  fix = null;
  tilesKey = "";
  epoch = "";
  timer = 0;
  frame = 0;

  /** @param {import("./api.js").Store} store */
  constructor(store) {
    this.store = store;
    const changed = () => this.redraw();
    this.points = new TileLayer((...asked) => this.loadPoints(...asked), changed, MAX_ZOOM);
    this.basemap = store.basemap ? new TileLayer(basemapLoader(store.basemap), changed, 19) : null;
    if (store.basemap) say("credit", `Basemap: ${new URL(store.basemap).host}`);
    listen(element("map"), this.view, {
      moved: () => this.moved(),
      clicked: (pixel) => this.clicked(pixel),
      hovered: (pixel) => this.hovered(pixel),
      dragged: (from, to, isOver) => this.dragged(from, to, isOver),
    });
    for (const tool of TOOLS)
      element(`draw-${tool}`).onclick = () => this.begin(this.sketch?.tool === tool ? null : tool);
    addEventListener("keydown", (event) => event.key === "Escape" && this.begin(null));
    for (const [id, steps] of Object.entries({ "zoom-in": 1, "zoom-out": -1 })) {
      element(id).onclick = () => {
        this.view.zoomBy(steps);
        this.moved();
      };
    }
    element("zoom-home").onclick = () => this.goTo(this.home);
    this.resize();
    new ResizeObserver(() => this.resize() && this.moved(false)).observe(element("map"));
  }

  get home() {
    return this.store.bbox ?? [-180, -60, 180, 75];
  }

  /** @returns {boolean} whether the size has changed */
  resize() {
    const { clientWidth: width, clientHeight: height } = element("map");
    if (width === this.view.width && height === this.view.height) return false;
    Object.assign(this.view, { width, height });
    Object.assign(this.context.canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    return true;
  }

  /** @param {string} name @param {boolean} mustBeExact @param {AbortSignal} signal */
  async loadPoints(name, mustBeExact, signal) {
    const response = await request(
      `/tiles/${name}.png`,
      { ...filterOf(read()), exact: mustBeExact ? "1" : "" },
      signal,
    );
    const [rows, brightest] = ["x-rows", "x-brightest"].map((header) => Number(response.headers.get(header)));
    const isExact = response.headers.get("x-exact") === "true";
    const image = await createImageBitmap(await response.blob());
    return { image, isExact, isFinal: isExact || rows > this.store.unasked, rows, brightest };
  }

  /** Follows the URL. @param {import("./state.js").State} state @param {string} epoch changes with the store */
  show(state, epoch) {
    if (!this.timer && state.map !== this.view.toString() && !this.view.restore(state.map)) this.view.fit(this.home);
    const key = JSON.stringify([epoch, filterOf(state)]);
    if (key !== this.tilesKey) this.points.clear();
    [this.tilesKey, this.epoch] = [key, epoch];
    const [kind, id] = partsOf(state.shape);
    const chosen = kind === "area" ? id : "";
    if (chosen !== this.areas.chosen) Object.assign(this.areas, { chosen }).paint();
    this.fetchTiles();
    if (!this.store.areas) return;
    const { width, height } = this.view;
    void this.outlining.run([epoch, this.view.toString(), width, height], async (signal) => {
      await this.areas.load(this.view, signal);
      this.redraw();
    });
  }

  fetchTiles() {
    this.points.want(this.view);
    this.basemap?.want(this.view);
    this.redraw();
  }

  /** @param {boolean} isStep whether Back is to undo it */
  moved(isStep = true) {
    this.fetchTiles();
    clearTimeout(this.timer);
    this.timer = setTimeout(() => {
      this.timer = 0;
      change({ map: this.view.toString() }, isStep);
    }, REST);
  }

  /** Changes the URL, with the view as it now is. @param {Partial<import("./state.js").State>} changes */
  settle(changes) {
    clearTimeout(this.timer);
    this.timer = 0;
    change({ ...changes, map: this.view.toString() });
  }

  /** @param {number[]} bbox @param {Partial<import("./state.js").State>} changes */
  goTo(bbox, changes = {}) {
    this.view.fit(bbox);
    this.settle(changes);
  }

  /** @param {string} id */
  async find(id) {
    this.goTo(await ask("area", { id }), { shape: `area:${id}` });
  }

  /** @param {import("./shapes.js").Tool | null} tool */
  begin(tool) {
    this.sketch = tool && new Sketch(tool);
    for (const own of TOOLS) element(`draw-${own}`).ariaPressed = String(own === tool);
    element("map").classList.toggle("drawing", tool !== null);
    element("hint").hidden = tool === null;
    if (tool) say("hint", HINTS[tool]);
    if (tool) element("map").focus();
    this.redraw();
  }

  /** @param {Sketch} sketch */
  finish(sketch) {
    this.begin(null);
    this.settle({ shape: sketch.shape, fix: "" });
  }

  /** @param {number[]} pixel */
  clicked(pixel) {
    if (this.sketch) return this.sketch.add(pixel, this.view) ? this.finish(this.sketch) : this.redraw();
    const id = this.areas.idAt(this.view.unproject(pixel));
    // A click on a fix inside a drawn shape must not lose that shape.
    const isFree = id !== undefined && ["", "area"].includes(partsOf(read().shape)[0]);
    this.settle({ fix: this.view.around(pixel, [REACH, REACH]).join(), ...(isFree && { shape: `area:${id}` }) });
  }

  /** @param {number[]} pixel */
  hovered(pixel) {
    if (!this.sketch?.corners.length) return;
    this.sketch.next = [this.view.position(pixel)];
    this.redraw();
  }

  /** @param {number[]} from @param {number[]} to @param {boolean} isOver */
  dragged(from, to, isOver) {
    if (!this.sketch || this.sketch.tool === "polygon") return false;
    Object.assign(this.sketch, { corners: [this.view.position(from)], next: [this.view.position(to)] });
    if (isOver) this.finish(this.sketch);
    this.redraw();
    return true;
  }

  redraw() {
    dispatchEvent(new Event("progress"));
    this.frame ||= requestAnimationFrame(() => {
      this.frame = 0;
      this.draw();
      this.drawLegend();
    });
  }

  draw() {
    const { context, view, track } = this;
    context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    Object.assign(context, { lineJoin: "round", globalAlpha: 1 });
    this.land.draw(context, view);
    context.globalAlpha = 0.55;
    this.basemap?.draw(context, view);
    context.globalAlpha = track ? 0.4 : 1;
    if (!this.areas.choropleth) this.points.draw(context, view);
    this.areas.draw(context, view);
    context.globalAlpha = 1;
    drawShape(context, view, this.sketch?.shape ?? read().shape);
    for (const corner of this.sketch?.corners ?? []) drawRing(context, view.project(corner), 4);
    if (track) drawTrack(context, view, track);
    Object.assign(context, { strokeStyle: "white", fillStyle: "transparent", lineWidth: 2 });
    if (this.fix) drawRing(context, view.project(this.fix), 7);
  }

  drawLegend() {
    const { choropleth } = this.areas;
    const brightest = this.points.shown[0]?.brightest;
    const ticks = choropleth?.ticks ?? (brightest ? [1, Math.round(Math.sqrt(brightest)), brightest] : []);
    const labels = ticks.map((tick) => brief(tick) + (!choropleth && tick === brightest ? "+" : ""));
    const colours = (choropleth ? AREA_RAMP : this.store.ramp).map((colour) => `rgb(${colour})`);
    say("legend-title", choropleth?.name ?? "Points in a pixel");
    element("legend-ramp").style.background = `linear-gradient(to right, ${colours})`;
    element("legend-ticks").replaceChildren(...labels.map((label) => make("span", label)));
    const most = 120 * this.view.metresPerPixel;
    const unit = 10 ** Math.floor(Math.log10(most));
    const metres = [5, 2].map((times) => times * unit).find((length) => length <= most) ?? unit;
    say("scale", distance(metres));
    element("scale").style.width = `${metres / this.view.metresPerPixel}px`;
  }

  /** A word for its state, and a sentence. */
  get status() {
    const { shown, wanted, loading } = this.points;
    const failure = connection.failure || this.points.failure || this.outlineFailure;
    if (connection.isCutOff) return ["cut-off", "Cut off from the server. Is pointsieve serve still running?"];
    if (failure) return ["failed", `The map cannot be drawn: ${failure}`];
    if (shown.length < wanted.length) return ["loading", "Loading…"];
    if (!shown.every((tile) => tile.isExact)) {
      return [
        "estimate",
        loading.size ? "An estimate, while the points are counted…" : "An estimate. Zoom in for the points.",
      ];
    }
    if (connection.waiting || this.timer) return ["loading", "Loading…"];
    if (shown.every((tile) => tile.rows === 0)) return ["empty", "No points here"];
    return ["exact", this.areas.areTooMany ? "Exact. Zoom in for the areas." : "Exact"];
  }
}

/** @param {string} template @returns {import("./tiles.js").Loader} */
function basemapLoader(template) {
  return async (name) => {
    const [z, x, y] = name.split("/");
    const image = Object.assign(new Image(), { src: template.replace("{z}", z).replace("{x}", x).replace("{y}", y) });
    await image.decode();
    return { image, isExact: true, isFinal: true, rows: 0, brightest: 0 };
  };
}
