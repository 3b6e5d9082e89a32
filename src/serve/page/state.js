// All that the page shows is in its URL, so that a reload and Back work.

const NAMES = /** @type {const} */ (["map", "where", "from", "before", "zone", "shape", "agg", "fix", "device"]);

/** @typedef {Record<(typeof NAMES)[number], string>} State */

/** @returns {State} */
export function read() {
  const given = new URLSearchParams(location.search);
  return /** @type {State} */ (Object.fromEntries(NAMES.map((name) => [name, given.get(name) ?? ""])));
}

/** A path on the server, with the token and those values that are not empty.
 * @param {string} path @param {Record<string, string>} values */
export function address(path, values) {
  const token = new URLSearchParams(location.search).get("token") ?? "";
  const query = new URLSearchParams([["token", token], ...Object.entries(values).filter(([, value]) => value)]);
  return `${path}?${query.toString().replaceAll("%2C", ",").replaceAll("%3A", ":")}`;
}

/** @param {Partial<State>} changes @param {boolean} isStep whether Back is to undo it */
export function change(changes, isStep = true) {
  const next = address("/", { ...read(), ...changes });
  if (next !== address("/", read())) history[isStep ? "pushState" : "replaceState"](null, "", next);
  dispatchEvent(new Event("statechange"));
}

/** What every question is asked with. @param {State} state */
export const filterOf = ({ where, from, before, zone }) => ({ where, from, before, zone });
