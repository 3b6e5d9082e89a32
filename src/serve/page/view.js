// Which part of the world the map shows, in Web Mercator.

export const TILE = 256;
export const MAX_ZOOM = 22;
const MAX_LATITUDE = 85.0511;
const EQUATOR_METRES = 40_075_017;

/** @param {number} value @param {number} least @param {number} most */
export const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

/** As shares of the world's width, from its top left corner. @param {number} lon @param {number} lat */
export function mercator(lon, lat) {
  const radians = (clamp(lat, -MAX_LATITUDE, MAX_LATITUDE) * Math.PI) / 180;
  return [lon / 360 + 0.5, 0.5 - Math.asinh(Math.tan(radians)) / (2 * Math.PI)];
}

export class View {
  x = 0.5;
  y = 0.5;
  zoom = 1;
  width = 1;
  height = 1;

  /** The world's width in pixels. */
  get scale() {
    return TILE * 2 ** this.zoom;
  }

  /** From shares of the world to pixels. @param {number[]} shares */
  place([x, y]) {
    return [(x - this.x) * this.scale + this.width / 2, (y - this.y) * this.scale + this.height / 2];
  }

  /** @param {number[]} position */
  project([lon, lat]) {
    return this.place(mercator(lon, lat));
  }

  /** @param {number[]} pixel */
  unproject([left, top]) {
    const x = clamp(this.x + (left - this.width / 2) / this.scale, 0, 1);
    const y = clamp(this.y + (top - this.height / 2) / this.scale, 0, 1);
    return [(x - 0.5) * 360, (Math.atan(Math.sinh((0.5 - y) * 2 * Math.PI)) * 180) / Math.PI];
  }

  /** As `unproject`, with no digits that a pixel cannot tell. @param {number[]} pixel */
  position(pixel) {
    const digits = clamp(Math.ceil(Math.log10(this.scale / 360)) + 1, 1, 9);
    return this.unproject(pixel).map((degrees) => Number(degrees.toFixed(digits)));
  }

  get middle() {
    return [this.width / 2, this.height / 2];
  }

  /** West, south, east and north of what is within some pixels of one. @param {number[]} pixel @param {number[]} reach */
  around([x, y], [across, up]) {
    return [...this.position([x - across, y + up]), ...this.position([x + across, y - up])];
  }

  get metresPerPixel() {
    return (EQUATOR_METRES * Math.cos((this.unproject(this.middle)[1] * Math.PI) / 180)) / this.scale;
  }

  /** @param {number} across @param {number} down */
  pan(across, down) {
    this.x = clamp(this.x - across / this.scale, 0, 1);
    this.y = clamp(this.y - down / this.scale, 0, 1);
  }

  /** @param {number} steps @param {number[]} pixel stays where it is */
  zoomBy(steps, [x, y] = this.middle) {
    const [across, down] = [x - this.width / 2, y - this.height / 2];
    const growth = 2 ** (clamp(this.zoom + steps, 0, MAX_ZOOM) - this.zoom);
    this.zoom += Math.log2(growth);
    this.pan(across * (1 - growth), down * (1 - growth));
  }

  /** @param {number[]} bbox */
  fit([west, south, east, north]) {
    const [[left, top], [right, bottom]] = [mercator(west, north), mercator(east, south)];
    [this.x, this.y] = [(left + right) / 2, (top + bottom) / 2];
    const scale = 0.92 * Math.min(this.width / (right - left), this.height / (bottom - top));
    this.zoom = clamp(Math.floor(4 * Math.log2(scale / TILE)) / 4, 0, 17);
  }

  /** As the URL has it: the zoom, the longitude and the latitude. */
  toString() {
    return [Number(this.zoom.toFixed(2)), ...this.position(this.middle)].join();
  }

  /** @param {string} text @returns {boolean} whether it was a view */
  restore(text) {
    const [zoom, lon, lat] = text.split(",").map(Number);
    if (![zoom, lon, lat].every(Number.isFinite)) return false;
    [this.zoom, this.x, this.y] = [clamp(zoom, 0, MAX_ZOOM), ...mercator(clamp(lon, -180, 180), lat)];
    return true;
  }
}
