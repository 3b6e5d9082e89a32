// The areas in view, with their colours. They are painted once for each view, and that picture moves with the map.

import { ask } from "./api.js";
import { pairs, trace } from "./layers.js";
import { View } from "./view.js";

export const AREA_RAMP = [[28, 62, 110], [30, 128, 150], [92, 196, 140], [235, 245, 150]]; // prettier-ignore
/** Values that differ by more than this factor are coloured by their logarithms. */
const MAX_LINEAR_RATIO = 50;
/** More outlines than this would hide the points. */
const MAX_OUTLINES = 2500;

/** @param {number[][]} ramp @param {number} fraction */
export function colourAt(ramp, fraction) {
  const along = fraction * (ramp.length - 1);
  const stop = Math.min(Math.floor(along), ramp.length - 2);
  return `rgb(${ramp[stop].map((from, channel) => from + (along - stop) * (ramp[stop + 1][channel] - from))})`;
}

export class Choropleth {
  /** @param {import("./api.js").Table} table the id comes first, and the value last */
  constructor({ columns, rows }) {
    this.name = columns[columns.length - 1];
    this.values = new Map(rows.map((row) => [row[0], Number(row[row.length - 1] ?? NaN)]));
    const values = [...this.values.values()].filter(Number.isFinite);
    this.low = values.reduce((a, b) => Math.min(a, b), Infinity);
    this.high = values.reduce((a, b) => Math.max(a, b), -Infinity);
    this.isLogarithmic = this.low > 0 && this.high > this.low * MAX_LINEAR_RATIO;
  }

  /** At the ends and in the middle. */
  get ticks() {
    const { low, high } = this;
    return low > high ? [] : [low, this.isLogarithmic ? Math.sqrt(low * high) : (low + high) / 2, high];
  }

  /** @param {string} id */
  colour(id) {
    const values = [this.low, this.high, this.values.get(id) ?? NaN];
    const [low, high, value] = this.isLogarithmic ? values.map(Math.log) : values;
    return Number.isFinite(value) ? colourAt(AREA_RAMP, high > low ? (value - low) / (high - low) : 0.5) : null;
  }
}

export class AreaLayer {
  /** @type {{id: string, path: Path2D}[]} In the pixels of `view`. */
  shapes = [];
  view = new View();
  picture = /** @type {CanvasRenderingContext2D} */ (document.createElement("canvas").getContext("2d"));
  /** @type {Choropleth | null} */
  choropleth = null;
  chosen = "";
  areTooMany = false;

  /** @param {View} live @param {AbortSignal} signal */
  async load(live, signal) {
    const view = Object.assign(new View(), live);
    const bbox = view.around(view.middle, [view.width / 2 + 9, view.height / 2 + 9]).join();
    /** @type {string[][] | null} */
    const outlines = await ask("outlines", { bbox, pixel: String(view.metresPerPixel / 111_000) }, signal);
    this.view = view;
    this.areTooMany = outlines === null;
    this.shapes = (outlines ?? []).map(([id, rings]) => {
      const path = new Path2D();
      for (const ring of rings.split(";")) {
        const pixels = pairs(ring.split(",").map(Number)).map((vertex) => view.project(vertex));
        if (pixels.length > 2) trace(path, [...pixels, pixels[0]]);
        else if (pixels.length) path.rect(pixels[0][0] - 0.5, pixels[0][1] - 0.5, 1, 1);
      }
      return { id, path };
    });
    this.paint();
  }

  paint() {
    const { picture, view, shapes, choropleth } = this;
    Object.assign(picture.canvas, { width: view.width * devicePixelRatio, height: view.height * devicePixelRatio });
    picture.scale(devicePixelRatio, devicePixelRatio);
    Object.assign(picture, { strokeStyle: choropleth ? "#0d0f1599" : "#aab4cc55", lineWidth: 0.75, lineJoin: "round" });
    for (const { id, path } of shapes) {
      const colour = choropleth?.colour(id);
      picture.fillStyle = colour ?? "";
      if (colour) picture.fill(path, "evenodd");
      if (shapes.length <= MAX_OUTLINES) picture.stroke(path);
    }
    Object.assign(picture, { strokeStyle: "#5fd4e0", lineWidth: 2.5 });
    shapes.filter(({ id }) => id === this.chosen).forEach(({ path }) => picture.stroke(path));
  }

  /** @param {number[]} position */
  idAt(position) {
    const [x, y] = this.view.project(position).map((pixels) => pixels * devicePixelRatio);
    return this.shapes.find(({ path }) => this.picture.isPointInPath(path, x, y, "evenodd"))?.id;
  }

  /** @param {CanvasRenderingContext2D} context @param {View} live */
  draw(context, live) {
    const [x, y] = live.place([this.view.x, this.view.y]);
    const [width, height] = [this.view.width, this.view.height].map(
      (pixels) => (pixels * live.scale) / this.view.scale,
    );
    context.drawImage(this.picture.canvas, x - width / 2, y - height / 2, width, height);
  }
}
