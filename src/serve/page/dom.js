// The page's elements. Values from the data go into them only as text.

/** @param {string} id */
export const element = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {string} id */
export const input = (id) => /** @type {HTMLInputElement} */ (element(id));

/** @param {string} tag @param {(Node | string)[]} children */
export function make(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

/** @param {string} id @param {string} text */
export function say(id, text) {
  if (element(id).textContent !== text) element(id).textContent = text;
}

/** @param {string} id @param {string[]} values */
export function suggest(id, values) {
  element(id).replaceChildren(...values.map((value) => new Option(value, value)));
}

/** @param {number} number */
export const grouped = (number) => number.toLocaleString("en-US");

/** @param {number} number */
export const brief = (number) => number.toLocaleString("en-US", { notation: "compact", maximumSignificantDigits: 3 });

/** @param {number} number @param {string} one @param {string} many */
export const counted = (number, one, many = `${one}s`) => `${grouped(number)} ${number === 1 ? one : many}`;

/** @param {number} metres */
export const distance = (metres) => (metres < 1000 ? `${grouped(metres)} m` : `${grouped(metres / 1000)} km`);

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));
