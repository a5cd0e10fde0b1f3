// The end of a job's log, kept up to date by asking only for what is new.
import { ApiError, queryOf, request, unanswered } from "./api.js";
import { h } from "./dom.js";
import { addressWith, empty, section } from "./parts.js";

/** @import { Job, Route } from "./types.js" */

const TAIL_BYTES = 128 * 1024;
// eslint-disable-next-line no-control-regex -- a terminal's colours and cursor movements
const ESCAPES = /\x1b\[[0-9;?]*[ -/]*[@-~]/g;

/** @param {string} source */
function emptyTail(source) {
  return { source, text: "", end: 0, isCut: false, decoder: new TextDecoder() };
}

let tail = emptyTail("");

/**
 * Each line as a terminal would be left showing it, where a progress bar has redrawn it.
 * @param {string} text
 */
function asShown(text) {
  const lines = text.replace(ESCAPES, "").split("\n");
  return lines.map((line) => line.split("\r").filter(Boolean).pop() ?? "").join("\n");
}

/** @param {string} text whose beginning has been cut off, perhaps within a line */
function withoutFirstLine(text) {
  return text.slice(text.indexOf("\n") + 1) || text;
}

/**
 * Asks from the last byte that it has, since a range that begins at the end is an error.
 * @param {ReturnType<typeof emptyTail>} known
 * @param {string} path
 * @returns {Promise<boolean>} false if the log has been shortened, or has run far ahead
 */
async function readMore(known, path) {
  const { end } = known;
  const range = end ? `${end - 1}-${end + TAIL_BYTES}` : `-${TAIL_BYTES}`;
  const response = await request(path, { headers: { Range: `bytes=${range}` } }).catch((error) => {
    if (error instanceof ApiError && error.status === 416) return null;
    throw error;
  });
  if (!response) return false;
  const bytes = new Uint8Array(await response.arrayBuffer().catch(unanswered));
  const [, first = 0, size = 0] = /(\d+)-\d+\/(\d+)/.exec(response.headers.get("Content-Range") ?? "")?.map(Number) ?? [];
  if (first + bytes.length < size) return false;
  if (known.end !== end) return true; // another load has got there first
  const text = known.text + known.decoder.decode(bytes.subarray(end ? 1 : 0), { stream: true });
  known.isCut ||= (first > 0 && !end) || text.length > TAIL_BYTES;
  known.text = text.slice(-TAIL_BYTES);
  known.end = size;
  return true;
}

/**
 * @param {string} path
 * @param {number} attempts a later one may write on another host
 */
async function follow(path, attempts) {
  const source = `${path} ${attempts}`;
  let known = tail.source === source ? tail : emptyTail(source);
  if (!(await readMore(known, path))) await readMore((known = emptyTail(source)), path);
  tail = known;
  return known;
}

/**
 * Why there is no log to ask for, or null.
 * @param {Route} route
 * @param {Job} job
 * @param {string | null} host
 */
function obstacle(route, job, host) {
  if (route.server.public) return empty("A public page shows no logs. The job's owner can run:", `gpulot logs ${job.id}`);
  if (job.command === null) return empty(`Only ${job.user} and administrators can read this log.`);
  if (!job.attempts.length) return empty(job.ended_at ? "It never started, so it has no log." : "Its output will show here once it starts.");
  if (job.foreground && !host) return empty("This is a 'gpulot run', whose output goes to its own terminal.");
  return null;
}

/**
 * @param {Route} route
 * @param {Job} job
 */
export async function logSection(route, job) {
  const hosts = [...new Set([...job.hosts, ...job.attempts.flatMap((attempt) => attempt.gpus[0]?.host ?? [])])];
  const asked = route.query.get("host"), host = asked !== hosts[0] && hosts.find((each) => each === asked) || null;
  const choice = hosts.length > 1 && h("nav.choices", { "aria-label": "Host" }, hosts.map((each) =>
    h("a", { href: addressWith(route, { host: each }), "aria-current": each === (host ?? hosts[0]) }, each)));
  const excuse = obstacle(route, job, host);
  if (excuse) return section("log", "Log", job.foreground && choice, excuse);

  const path = `jobs/${job.id}/log${queryOf({ host: host ?? hosts[0] ?? null })}`;
  const log = await follow(path, job.attempts.length).catch((error) => {
    if (error instanceof ApiError && error.status) return error;
    throw error;
  });
  if (log instanceof ApiError) return section("log", "Log", choice, empty(`The log cannot be read: ${log.message}`));
  const download = h("button", { type: "button", "data-download": path, "data-file": `${job.id}.log` }, "Download");
  return section("log", "Log", [choice, log.end > 0 && download],
    log.isCut && h("p.note", {}, "Only its end is shown."),
    log.end ? h("pre.log", { tabindex: 0, "data-follows": true, "aria-label": "Log" }, asShown(log.isCut ? withoutFirstLine(log.text) : log.text)) : empty("Nothing has been written yet."));
}
