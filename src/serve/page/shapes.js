// Polygons, boxes and circles: as the URL has them, and while they are being drawn.

import { distance } from "./dom.js";
import { apart } from "./gestures.js";
import { boxOf, pairs, trace } from "./layers.js";

const EARTH_METRES = 6_371_000;
const RADIAN = 180 / Math.PI;
/** A click within so many pixels of a polygon's first corner or its last ends it. */
const SNAP = 9;
export const HINTS = {
  polygon: "Click each corner, and the first or the last again to finish. Esc gives up.",
  box: "Drag, or click two opposite corners. Esc gives up.",
  circle: "Drag from the centre, or click the centre and then the edge. Esc gives up.",
};

/** @typedef {keyof typeof HINTS} Tool */
/** @typedef {import("./view.js").View} View */

/** Its kind, and the rest. @param {string} shape */
export const partsOf = (shape) => [shape.split(":")[0], shape.slice(shape.indexOf(":") + 1)];

/** @param {number[]} from @param {number[]} to */
function metresBetween(from, to) {
  const [lon0, lat0, lon1, lat1] = [...from, ...to].map((degrees) => degrees / RADIAN);
  const half = Math.sin((lat1 - lat0) / 2) ** 2 + Math.cos(lat0) * Math.cos(lat1) * Math.sin((lon1 - lon0) / 2) ** 2;
  return 2 * EARTH_METRES * Math.asin(Math.sqrt(half));
}

/** @param {Tool} tool @param {number[][]} corners */
export function shapeOf(tool, corners) {
  if (tool === "circle") return `circle:${corners[0]},${Number(metresBetween(corners[0], corners[1]).toPrecision(3))}`;
  return `${tool}:${tool === "box" ? boxOf(corners) : corners}`;
}

/** @param {string} shape @param {string} idName */
export function titleOf(shape, idName) {
  const [kind, rest] = partsOf(shape);
  if (kind === "area") return `${idName} ${rest}`;
  if (kind === "circle") return `Within ${distance(Number(rest.split(",")[2]))}`;
  return shape ? `In the ${kind}` : "Everywhere";
}

/** Edges are straight in longitude and latitude, and so bend on the map. @param {string} shape */
function outlineOf(shape) {
  const [kind, rest] = partsOf(shape);
  const numbers = rest.split(",").map(Number);
  const steps = Array.from({ length: 64 }, (_, step) => step / 64);
  if (kind === "circle") {
    const [lat, reach] = [numbers[1] / RADIAN, numbers[2] / EARTH_METRES];
    return steps.map((step) => {
      const bearing = 2 * Math.PI * step;
      const rise = Math.sin(lat) * Math.cos(reach) + Math.cos(lat) * Math.sin(reach) * Math.cos(bearing);
      const turn = Math.atan2(
        Math.sin(bearing) * Math.sin(reach) * Math.cos(lat),
        Math.cos(reach) - Math.sin(lat) * rise,
      );
      return [numbers[0] + turn * RADIAN, Math.asin(rise) * RADIAN];
    });
  }
  const [west, south, east, north] = numbers;
  const corners = pairs(
    kind === "box" ? [west, south, east, south, east, north, west, north] : kind === "polygon" ? numbers : [],
  );
  return corners.flatMap((from, place) => {
    const to = corners[(place + 1) % corners.length];
    return steps.map((step) => from.map((degrees, axis) => degrees + step * (to[axis] - degrees)));
  });
}

/** @param {CanvasRenderingContext2D} context @param {View} view @param {string} shape */
export function drawShape(context, view, shape) {
  context.beginPath();
  trace(
    context,
    outlineOf(shape).map((position) => view.project(position)),
  );
  context.closePath();
  Object.assign(context, { strokeStyle: "#5fd4e0", fillStyle: "#5fd4e01c", lineWidth: 2 });
  context.fill("evenodd");
  context.stroke();
}

/** A shape that is being drawn. */
export class Sketch {
  /** @type {number[][]} */
  corners = [];
  /** @type {number[][]} The pointer's position, if it has one. */
  next = [];

  /** @param {Tool} tool */
  constructor(tool) {
    this.tool = tool;
  }

  get shape() {
    const corners = [...this.corners, ...this.next];
    return corners.length > 1 ? shapeOf(this.tool, corners) : "";
  }

  /** @param {number[]} pixel @param {View} view @returns {boolean} whether it is finished */
  add(pixel, view) {
    const ends = [this.corners[0], this.corners[this.corners.length - 1]].filter(Boolean);
    this.next = [];
    if (ends.some((end) => apart(view.project(end), pixel) < SNAP)) return this.corners.length > 2;
    this.corners.push(view.position(pixel));
    return this.tool !== "polygon" && this.corners.length === 2;
  }
}
