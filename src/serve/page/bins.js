// Counts over time, by the hour, the day or the month, whichever suits the period that holds nearly all the rows.

import { ask } from "./api.js";

const [HOUR, DAY] = [3_600_000, 86_400_000];
const [MAX_HOURLY_DAYS, MAX_DAILY_DAYS] = [14, 750];
/** The share of the rows, at each end, that may be left out for the sake of the rest. */
const STRAY_SHARE = 0.001;

/** @typedef {{from: string, before: string, count: number}} Bin with its ends as a condition takes them */
/** @typedef {{bins: Bin[], unit: string, leftOut: number}} Histogram */

/** @param {number} time */
const dateOf = (time) => new Date(time).toISOString().slice(0, 10);

/** @param {string} text */
const hasOffset = (text) => /[T ].*(Z|[+-]\d\d:?\d\d)$/.test(text);

/** With its offset. @param {number} time @param {string} zone */
function localTime(time, zone) {
  const offset = new Date(time).toLocaleString("en-US", { timeZone: zone, timeZoneName: "longOffset" }).split("GMT")[1];
  const clock = new Date(time).toLocaleString("sv-SE", { timeZone: zone }).slice(0, 16).replace(" ", "T");
  return clock + (offset && offset !== "+00:00" ? offset : "Z");
}

/** A time as the clocks of a zone show it, which sorts as text. @param {string} text @param {string} zone */
export function clockOf(text, zone) {
  const clock = hasOffset(text) && Date.parse(text) ? localTime(Date.parse(text), zone) : text.replace(" ", "T");
  return (clock + "0000-01-01T00:00".slice(clock.length)).slice(0, 16);
}

/** Each time with its count. A clock with no zone is taken as UTC. @param {import("./api.js").Table} table */
function timed({ rows }) {
  const counts = rows.map((row) => {
    const time = row[row.length - 2] ?? "";
    return [Date.parse(time.includes("T") && !hasOffset(time) ? `${time}Z` : time), Number(row[row.length - 1])];
  });
  return counts.filter(([time]) => Number.isFinite(time));
}

/** @param {number[][]} counts */
const totalOf = (counts) => counts.reduce((sum, [, count]) => sum + count, 0);

/** The first day and the last, without strays that would squeeze the rest. @param {number[][]} days */
function bulk(days) {
  const strays = totalOf(days) * STRAY_SHARE;
  /** @param {number[][]} ordered */
  const firstKept = (ordered, passed = 0) => (ordered.find(([, count]) => (passed += count) > strays) ?? ordered[0])[0];
  const [first, last, all] = [firstKept(days), firstKept([...days].reverse()), [days[0][0], days[days.length - 1][0]]];
  return all[1] - all[0] > 2 * (last - first + DAY) ? [first, last] : all;
}

/**
 * @param {Record<string, string>} question @param {import("./api.js").Store} store @param {string} zone
 * @param {AbortSignal} signal @returns {Promise<Histogram>}
 */
export async function histogram(question, store, zone, signal) {
  const days = timed(await ask("times", question, signal));
  if (!days.length) return { bins: [], unit: "day", leftOut: 0 };
  const [first, last] = bulk(days);
  const span = (last - first) / DAY + 1;
  const unit = span <= MAX_HOURLY_DAYS && store.times !== "dates" ? "hour" : span <= MAX_DAILY_DAYS ? "day" : "month";
  /** @param {number} time */
  const text = (time) => {
    if (unit !== "hour") return dateOf(time);
    return store.times === "clocks" ? new Date(time).toISOString().slice(0, 16) : localTime(time, zone);
  };
  let counts = days.filter(([day]) => day >= first && day <= last);
  if (unit === "hour") {
    const period = { from: question.from || dateOf(first), before: question.before || dateOf(last + DAY) };
    counts = timed(await ask("times", { ...question, ...period, hourly: "1" }, signal));
    counts = counts.filter(([hour]) => hour > first - DAY && hour < last + 2 * DAY);
  }
  const bins = [];
  let start = unit === "month" ? new Date(first).setUTCDate(1) : counts[0]?.[0];
  for (let place = 0; place < counts.length;) {
    const end = unit === "month" ? new Date(start + 32 * DAY).setUTCDate(1) : start + (unit === "hour" ? HOUR : DAY);
    let count = 0;
    while (place < counts.length && counts[place][0] < end) count += counts[place++][1];
    bins.push({ from: text(start), before: text(end), count });
    start = end;
  }
  return { bins, unit, leftOut: totalOf(days) - totalOf(counts) };
}
