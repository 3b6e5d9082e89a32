// Mouse, touch and keyboard on the map.

/** A press that moves less than this many pixels is a click. */
const SLACK = 5;
const KEY_STEP = 80;
/** @type {Record<string, number[]>} */
const ARROWS = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };
/** @type {Record<string, number>} */
const ZOOMS = { "+": 1, "=": 1, "-": -1, _: -1 };

/**
 * @typedef {object} Handlers
 * @property {() => void} moved
 * @property {(pixel: number[]) => void} clicked
 * @property {(pixel: number[]) => void} hovered
 * @property {(from: number[], to: number[], isOver: boolean) => boolean} dragged returns whether it has taken the drag
 */

/** @param {number[]} a @param {number[]} b */
export const apart = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);

/** @param {HTMLElement} surface @param {import("./view.js").View} view @param {Handlers} on */
export function listen(surface, view, on) {
  /** @type {Map<number, number[]>} */
  const pointers = new Map();
  let start = [0, 0];
  let hasMoved = false;
  /** @param {MouseEvent} event */
  const pixelOf = (event) => {
    const { left, top } = surface.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  };

  surface.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    surface.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, (start = pixelOf(event)));
    hasMoved = pointers.size > 1;
  });
  surface.addEventListener("pointermove", (event) => {
    const [last, now] = [pointers.get(event.pointerId), pixelOf(event)];
    if (!last) return on.hovered(now);
    hasMoved ||= apart(start, now) > SLACK;
    if (!hasMoved) return;
    pointers.set(event.pointerId, now);
    const other = [...pointers.values()].find((pixel) => pixel !== now);
    if (!other && on.dragged(start, now, false)) return;
    view.pan((now[0] - last[0]) / pointers.size, (now[1] - last[1]) / pointers.size);
    if (other && apart(last, other) > 0) {
      view.zoomBy(Math.log2(apart(now, other) / apart(last, other)), [
        (now[0] + other[0]) / 2,
        (now[1] + other[1]) / 2,
      ]);
    }
    on.moved();
  });
  surface.addEventListener("pointerup", (event) => {
    if (!pointers.delete(event.pointerId) || pointers.size > 0) return;
    if (hasMoved) on.dragged(start, pixelOf(event), true);
    else on.clicked(pixelOf(event));
  });
  surface.addEventListener("pointercancel", (event) => pointers.delete(event.pointerId));
  surface.addEventListener(
    "wheel",
    (event) => {
      event.preventDefault();
      // A pinch on a touchpad comes as a wheel with Ctrl, in small steps.
      const perUnit = event.deltaMode ? 1 / 6 : event.ctrlKey ? 1 / 50 : 1 / 200;
      view.zoomBy(-event.deltaY * perUnit, pixelOf(event));
      on.moved();
    },
    { passive: false },
  );
  surface.addEventListener("keydown", (event) => {
    const [arrow, steps] = [ARROWS[event.key], ZOOMS[event.key]];
    if (event.ctrlKey || event.metaKey || event.altKey || !(arrow || steps || event.key === "Enter")) return;
    event.preventDefault();
    if (event.key === "Enter") return on.clicked(view.middle);
    if (arrow) view.pan(arrow[0] * KEY_STEP, arrow[1] * KEY_STEP);
    else view.zoomBy(steps);
    on.moved();
  });
}
