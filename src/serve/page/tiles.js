// A layer of tiles. Each is fetched at once as it comes quickest, and then again if that was an estimate.

import { messageOf } from "./dom.js";
import { TILE } from "./view.js";

/** A browser opens only six connections to a server, and the other questions need some. */
const AT_ONCE = { first: 3, exact: 1 };
const MAX_KEPT = 400;

/** @typedef {{image: CanvasImageSource, isExact: boolean, isFinal: boolean, rows: number, brightest: number}} Tile */
/** @typedef {(name: string, mustBeExact: boolean, signal: AbortSignal) => Promise<Tile>} Loader */

export class TileLayer {
  /** @type {Map<string, Tile | null>} By `z/x/y`; null if it has failed. */
  tiles = new Map();
  /** @type {Map<string, AbortController>} */
  loading = new Map();
  /** @type {string[]} From the middle outward. */
  wanted = [];
  lastFailure = "";

  /** @param {Loader} load @param {() => void} changed @param {number} maxZoom */
  constructor(load, changed, maxZoom) {
    this.load = load;
    this.changed = changed;
    this.maxZoom = maxZoom;
  }

  clear() {
    this.loading.forEach((controller) => controller.abort());
    this.loading.clear();
    this.tiles.clear();
  }

  /** @param {import("./view.js").View} view */
  want(view) {
    const zoom = Math.min(Math.round(view.zoom), this.maxZoom);
    const count = 2 ** zoom;
    /** @param {number} middle @param {number} pixels */
    const range = (middle, pixels) => {
      const [first, last] = [-0.5, 0.5].map((side) => Math.floor((middle + (side * pixels) / view.scale) * count));
      return Array.from({ length: last - first + 1 }, (_, step) => first + step).filter((at) => at >= 0 && at < count);
    };
    /** @param {number[]} corner */
    const offset = ([x, y]) => Math.hypot(x + 0.5 - view.x * count, y + 0.5 - view.y * count);
    const corners = range(view.x, view.width).flatMap((x) => range(view.y, view.height).map((y) => [x, y]));
    this.wanted = corners.sort((a, b) => offset(a) - offset(b)).map(([x, y]) => `${zoom}/${x}/${y}`);
    for (const [name, controller] of this.loading) {
      if (!this.wanted.includes(name) && this.loading.delete(name)) controller.abort();
    }
    for (const [name, tile] of this.tiles) {
      if ((!tile || this.tiles.size > MAX_KEPT) && !this.wanted.includes(name)) this.tiles.delete(name);
    }
    this.fetchMore();
  }

  fetchMore() {
    const missing = this.wanted.filter((name) => !this.tiles.has(name));
    const due = missing.length ? missing : this.wanted.filter((name) => this.tiles.get(name)?.isFinal === false);
    for (const name of due.filter((name) => !this.loading.has(name))) {
      if (this.loading.size >= (missing.length ? AT_ONCE.first : AT_ONCE.exact)) return;
      void this.fetch(name, missing.length === 0);
    }
  }

  /** @param {string} name @param {boolean} mustBeExact */
  async fetch(name, mustBeExact) {
    const controller = new AbortController();
    this.loading.set(name, controller);
    const tile = await this.load(name, mustBeExact, controller.signal).catch((error) => {
      if (!controller.signal.aborted) this.lastFailure = messageOf(error);
      return null;
    });
    if (controller.signal.aborted) return;
    this.loading.delete(name);
    this.tiles.set(name, tile);
    this.fetchMore();
    this.changed();
  }

  /** Of a tile in view. */
  get failure() {
    return this.wanted.some((name) => this.tiles.get(name) === null) ? this.lastFailure : "";
  }

  /** Those in view that have come. */
  get shown() {
    return this.wanted.flatMap((name) => this.tiles.get(name) ?? []);
  }

  /** @param {CanvasRenderingContext2D} context @param {import("./view.js").View} view */
  draw(context, view) {
    for (const name of this.wanted) {
      const [zoom, x, y] = name.split("/").map(Number);
      // On whole pixels, or seams would show.
      const [[left, top], [right, bottom]] = [0, 1].map((step) => {
        return view.place([(x + step) / 2 ** zoom, (y + step) / 2 ** zoom]).map(Math.round);
      });
      // Until it comes, a part of a farther one stands in.
      for (let up = 0; up <= Math.min(zoom, 5); up += 1) {
        const tile = this.tiles.get(`${zoom - up}/${x >> up}/${y >> up}`);
        if (!tile) continue;
        const [parts, size] = [2 ** up, TILE / 2 ** up];
        const part = /** @type {const} */ ([(x % parts) * size, (y % parts) * size, size, size]);
        if (up) context.drawImage(tile.image, ...part, left, top, right - left, bottom - top);
        else context.drawImage(tile.image, left, top, right - left, bottom - top);
        break;
      }
    }
  }
}
