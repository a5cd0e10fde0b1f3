// Numbers, sizes and times as people read them.
import { now } from "./api.js";

export const UNKNOWN = "–";

/** @param {number} number */
export function whole(number) {
  return number.toLocaleString("en");
}

/**
 * @param {number} number
 * @param {string} noun
 */
export function count(number, noun) {
  return `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;
}

/**
 * Without its unit, which is GiB.
 * @param {number | null} mib
 */
export function gib(mib) {
  return mib === null ? UNKNOWN : String(Number((mib / 1024).toFixed(1)));
}

/** @param {number | null} mib */
export function size(mib) {
  if (mib === null) return UNKNOWN;
  return mib < 1024 ? `${mib} MiB` : `${gib(mib)} GiB`;
}

/**
 * Its two largest units: "3h 20m".
 * @param {number} ms
 */
export function duration(ms) {
  const seconds = Math.max(Math.round(ms / 1000), 0);
  const parts = [
    [Math.floor(seconds / 86400), "d"],
    [Math.floor(seconds / 3600) % 24, "h"],
    [Math.floor(seconds / 60) % 60, "m"],
    [seconds % 60, "s"],
  ];
  const first = parts.findIndex(([number]) => number);
  if (first < 0) return "0s";
  const shown = parts.slice(first, first + 2).filter(([number]) => number);
  return shown.map((part) => part.join("")).join(" ");
}

/** @param {string} time */
export function since(time) {
  return duration(now() - Date.parse(time));
}

/** @param {string} time */
export function until(time) {
  return duration(Date.parse(time) - now());
}

/**
 * "in about 2h", of an estimate.
 * @param {string} time
 */
export function soon(time) {
  return Date.parse(time) - now() < 1000 ? "any moment" : `in about ${until(time)}`;
}

const CLOCK = new Intl.DateTimeFormat(undefined, { hour: "2-digit", minute: "2-digit", hourCycle: "h23" });
const DAY = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });

/** @param {number} ms */
export function clock(ms) {
  return CLOCK.format(ms);
}

/** @param {number} ms */
export function day(ms) {
  return DAY.format(ms);
}

/** @param {string} time */
export function moment(time) {
  const ms = Date.parse(time);
  return `${day(ms)}, ${clock(ms)}`;
}

/** @param {string} text */
export function sentence(text) {
  return /^gpulot/.test(text) ? text : text.charAt(0).toUpperCase() + text.slice(1);
}

/**
 * As a POSIX shell would read it back.
 * @param {string[]} words
 */
export function commandLine(words) {
  return words.map((word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`)).join(" ");
}

/** @param {number | null} index */
export function cardName(index) {
  return `GPU ${index ?? "?"}`;
}

/**
 * @param {number} part
 * @param {number} total
 */
export function percent(part, total) {
  return `${Math.min(Math.max((100 * part) / (total || 1), 0), 100).toFixed(3)}%`;
}
