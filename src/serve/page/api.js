// Questions to the server, and whether it answers.

import { messageOf } from "./dom.js";
import { address } from "./state.js";

/** @typedef {{columns: string[], rows: (string | null)[][], cut: boolean}} Table */

/**
 * @typedef {object} Store
 * @property {string} name
 * @property {string} commit
 * @property {number} rows
 * @property {number} unasked the most rows that the page reads unasked
 * @property {number} downloadable the most rows in a download
 * @property {number[] | null} bbox around nearly all the rows
 * @property {string[]} columns
 * @property {string[]} position
 * @property {"instants" | "clocks" | "dates" | null} times
 * @property {string | null} device
 * @property {string[]} aggregates
 * @property {string | null} areas the name of their id
 * @property {string | null} zone
 * @property {string | null} basemap
 * @property {number[][]} ramp
 */

/** `failure` is that of the last look for a new commit. */
export const connection = { waiting: 0, isCutOff: false, failure: "" };

const announce = () => dispatchEvent(new Event("progress"));

/** @param {string} path @param {Record<string, string>} values @param {AbortSignal} [signal] */
export async function request(path, values, signal) {
  const response = await fetch(address(path, values), { signal }).catch((error) => {
    connection.isCutOff ||= !signal?.aborted;
    announce();
    throw signal?.aborted ? error : new Error("The server does not answer.");
  });
  if (response.ok) return response;
  const refusal = await response.json().catch(() => ({ error: response.statusText }));
  throw new Error(refusal.error);
}

/** @param {string} name @param {Record<string, string>} values @param {AbortSignal} [signal] */
export async function ask(name, values, signal) {
  const answer = await (await request(`/api/${name}`, values, signal)).json();
  signal?.throwIfAborted();
  return answer;
}

/** Work whose last start alone counts: the one before is stopped, here and on the server. */
export class Latest {
  key = "";
  controller = new AbortController();

  /** @param {(message: string) => void} report is given each failure, and an empty text at each start */
  constructor(report) {
    this.report = report;
  }

  /** @param {unknown} inputs with the same as last time, it does nothing @param {(signal: AbortSignal) => Promise<void>} work */
  async run(inputs, work) {
    const key = JSON.stringify(inputs);
    if (key === this.key) return;
    this.key = key;
    this.controller.abort();
    const { signal } = (this.controller = new AbortController());
    this.report("");
    connection.waiting += 1;
    announce();
    await work(signal).catch((error) => {
      if (signal.aborted) return;
      this.key = "";
      this.report(messageOf(error));
    });
    connection.waiting -= 1;
    announce();
  }
}
