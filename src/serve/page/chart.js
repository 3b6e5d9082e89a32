// A histogram of time, perhaps with a brush.

import { counted, make } from "./dom.js";
import { clamp } from "./view.js";

const SVG = "http://www.w3.org/2000/svg";

/** @typedef {import("./bins.js").Bin} Bin */

/** @param {string} tag @param {Record<string, number | string>} attributes */
function figure(tag, attributes) {
  const made = document.createElementNS(SVG, tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  return made;
}

export class Chart {
  /** @type {Bin[]} */
  bins = [];
  /** @type {SVGElement[]} */
  bars = [];
  picture = figure("svg", { preserveAspectRatio: "none", role: "img" });
  caption = make("p");

  /** @param {HTMLElement} holder @param {(from: string, before: string) => void} [brushed] */
  constructor(holder, brushed) {
    this.caption.className = "spread quiet";
    this.picture.ariaLabel = holder.ariaLabel;
    holder.append(this.picture, this.caption);
    if (brushed) this.listen(brushed);
  }

  /** @param {(from: string, before: string) => void} brushed */
  listen(brushed) {
    let start = -1;
    /** The first bin and the last. @param {PointerEvent} event */
    const reach = (event) => {
      const { left, width } = this.picture.getBoundingClientRect();
      const now = clamp(Math.floor(((event.clientX - left) / width) * this.bins.length), 0, this.bins.length - 1);
      if (start < 0 || start >= this.bins.length) start = now;
      const [first, last] = [Math.min(start, now), Math.max(start, now)];
      this.mark((_, place) => place >= first && place <= last);
      return [this.bins[first], this.bins[last]];
    };
    this.picture.onpointerdown = (event) => {
      if (!this.bins.length || event.button !== 0) return;
      this.picture.setPointerCapture(event.pointerId);
      reach(event);
    };
    this.picture.onpointermove = (event) => start >= 0 && reach(event);
    this.picture.onpointercancel = () => {
      start = -1;
      dispatchEvent(new Event("statechange"));
    };
    this.picture.onpointerup = (event) => {
      if (start < 0) return;
      const [first, last] = reach(event);
      start = -1;
      if (first) brushed(first.from, last.before);
    };
  }

  /** While new counts load, the old axis can still be brushed. */
  hideBars() {
    this.bars = [];
    this.picture.replaceChildren();
  }

  /** @param {string} text in place of any bars */
  clear(text) {
    [this.bins, this.bars] = [[], []];
    this.picture.replaceChildren();
    this.caption.replaceChildren(text || "\u00a0");
  }

  /** @param {import("./bins.js").Histogram} histogram */
  show({ bins, unit, leftOut }) {
    if (!bins.length) return this.clear("No points with a time");
    /** @param {Bin} bin */
    const label = (bin) => bin.from.slice(0, { hour: 16, day: 10 }[unit] ?? 7).replace("T", " ");
    const most = Math.max(...bins.map((bin) => bin.count));
    this.bins = bins;
    this.bars = bins.map((bin, place) => {
      const height = bin.count && Math.max((100 * bin.count) / most, 1.5);
      const bar = figure("rect", { x: place + 0.06, y: 100 - height, width: 0.88, height });
      bar.appendChild(figure("title", {})).textContent = `${label(bin)}: ${counted(bin.count, "point")}`;
      return bar;
    });
    this.picture.setAttribute("viewBox", `0 0 ${bins.length} 100`);
    this.picture.replaceChildren(...this.bars);
    const strays = leftOut ? `; ${counted(leftOut, "stray")} not shown` : "";
    const texts = [label(bins[0]), `by ${unit}${strays}`, label(bins[bins.length - 1])];
    this.caption.replaceChildren(...texts.map((text) => make("span", text)));
  }

  /** @param {(bin: Bin, place: number) => boolean} isChosen */
  mark(isChosen) {
    this.bars.forEach((bar, place) => bar.classList.toggle("outside", !isChosen(this.bins[place], place)));
  }
}
