// What lies under the points and over them: the land, and a device's track.

import { mercator } from "./view.js";

const [SEA, LAND, BORDER] = ["#090b11", "#171b26", "#343c50"];
/** Nearer than this, the built-in coasts are too coarse to be believed. */
const MAX_LAND_ZOOM = 9;

/** @typedef {import("./view.js").View} View */

/** @param {CanvasPath} path @param {number[][]} pixels */
export function trace(path, pixels) {
  pixels.forEach(([x, y], place) => (place ? path.lineTo(x, y) : path.moveTo(x, y)));
}

/** @param {number[]} numbers */
export const pairs = (numbers) =>
  Array.from({ length: numbers.length >> 1 }, (_, at) => numbers.slice(2 * at, 2 * at + 2));

/** The least of each coordinate, and then the greatest. @param {number[][]} points */
export function boxOf(points) {
  const box = [Infinity, Infinity, -Infinity, -Infinity];
  for (const point of points) {
    for (const axis of [0, 1]) {
      box[axis] = Math.min(box[axis], point[axis]);
      box[axis + 2] = Math.max(box[axis + 2], point[axis]);
    }
  }
  return box;
}

export class Land {
  /** @type {{path: Path2D, box: number[]}[]} */
  rings = [];

  async load() {
    /** @type {number[][]} */
    const rings = await (await fetch("/page/land.json.gz")).json();
    this.rings = rings.map((steps) => {
      let [lon, lat] = [0, 0];
      const shares = pairs(steps).map(([east, north]) => mercator((lon += east) / 100, (lat += north) / 100));
      const path = new Path2D();
      trace(path, shares);
      return { path, box: boxOf(shares) };
    });
  }

  /** @param {CanvasRenderingContext2D} context @param {View} view */
  draw(context, view) {
    context.fillStyle = view.zoom > MAX_LAND_ZOOM ? LAND : SEA;
    context.fillRect(0, 0, view.width, view.height);
    if (view.zoom > MAX_LAND_ZOOM) return;
    const [left, top] = view.place([0, 0]);
    context.save();
    context.transform(view.scale, 0, 0, view.scale, left, top);
    context.beginPath();
    context.rect(0, 0, 1, 1);
    context.clip();
    Object.assign(context, { fillStyle: LAND, strokeStyle: BORDER, lineWidth: 0.8 / view.scale });
    const shown = this.rings.filter(({ box }) => {
      const [[x0, y0], [x1, y1]] = pairs(box).map((corner) => view.place(corner));
      return x1 > 0 && y1 > 0 && x0 < view.width && y0 < view.height && x1 - x0 > 1;
    });
    shown.forEach(({ path }) => context.fill(path));
    shown.forEach(({ path }) => context.stroke(path));
    context.restore();
  }
}

/** @typedef {{fixes: number[][], stays: number[][]}} Track each fix is its position and 1 if it follows a gap; each stay is its position and its seconds */

/** @param {CanvasRenderingContext2D} context @param {View} view @param {Track} track */
export function drawTrack(context, view, { fixes, stays }) {
  const paths = [new Path2D(), new Path2D()];
  fixes.forEach((fix, place) => {
    // A step across the antimeridian would be drawn round the world.
    if (place && Math.abs(fix[0] - fixes[place - 1][0]) <= 180)
      trace(
        paths[fix[2]],
        [fixes[place - 1], fix].map((end) => view.project(end)),
      );
  });
  Object.assign(context, { strokeStyle: "#7dffb028", fillStyle: "#7dffb044", lineWidth: 1.5 });
  context.stroke(paths[1]);
  context.strokeStyle = "#7dffb0";
  context.stroke(paths[0]);
  for (const [lon, lat, seconds] of stays)
    drawRing(context, view.project([lon, lat]), Math.min(4 + Math.sqrt(seconds) / 12, 22));
}

/** @param {CanvasRenderingContext2D} context @param {number[]} pixel @param {number} radius */
export function drawRing(context, [x, y], radius) {
  context.beginPath();
  context.arc(x, y, radius, 0, 2 * Math.PI);
  context.fill();
  context.stroke();
}
