// The overview: every card, what needs attention, and the queue.
import { get } from "./api.js";
import { WORDS, hostBlock } from "./cards.js";
import { h } from "./dom.js";
import { UNKNOWN, cardName, count, moment, sentence, since, soon, until, whole } from "./format.js";
import { addressWith, badge, bar, empty, hostPager, jobAddress, jobLink, memberCounts, pager, section, table } from "./parts.js";

/** @import { Attention, End, Frame, HostCounts, Overview, Route, Row, Rows } from "./types.js" */

const ROWS = 20;
const ATTENTION_SHOWN = 5;

/**
 * @param {string} label
 * @param {number} number
 * @param {string} detail
 */
function figure(label, number, detail) {
  return h("div", { "data-key": label }, h("dt", {}, label), h("dd", {}, h("b", {}, whole(number)), " ", h("small", {}, detail)));
}

/** @param {Overview} overview */
function figures(overview) {
  const sum = (/** @type {"gpus" | "gpus_held" | "gpus_free"} */ key) =>
    overview.hosts.reduce((total, host) => total + host[key], 0);
  const hosts = overview.host_count > 1 ? ` on ${overview.host_count} hosts` : "";
  const next = overview.queue.first ? null : overview.queue.jobs[0]?.expected_start;
  const jobs = (/** @type {number} */ number) => (number === 1 ? "job" : "jobs");
  return h("dl.figures", {},
    figure("GPUs in use", sum("gpus_held"), `of ${whole(sum("gpus"))}${hosts}`),
    figure("Free now", sum("gpus_free"), sum("gpus_free") === 1 ? "GPU" : "GPUs"),
    figure("Running", overview.running, jobs(overview.running)),
    figure("Waiting", overview.waiting, jobs(overview.waiting) + (next ? `; the next ${soon(next)}` : "")));
}

/**
 * @param {Route} route
 * @param {Attention} item
 */
function attentionLine(route, item) {
  const place = item.index === null ? item.host : `${item.host}, ${cardName(item.index)}`;
  const address = item.job ? jobAddress(item.job) : addressWith(route, { hosts: item.host });
  return h("li", {}, badge(item.kind, WORDS[item.kind]), h("a", { href: address }, place), h("span", {}, item.message));
}

/**
 * @param {Route} route
 * @param {Overview} overview
 */
function attention(route, overview) {
  if (!overview.attention_count) return null;
  const lines = overview.attention.map((item) => attentionLine(route, item)), rest = lines.splice(ATTENTION_SHOWN);
  const unlisted = overview.attention_count - overview.attention.length;
  return section("attention", "Needs attention", null,
    h("ul.attention", {}, lines),
    rest.length > 0 && h("details", {},
      h("summary", {}, `${rest.length + unlisted} more`),
      h("ul.attention", {}, rest),
      unlisted > 0 && h("p.note", {}, `The other ${unlisted} are marked on their hosts below.`)));
}

/**
 * @param {Route} route
 * @param {HostCounts} host
 * @param {boolean} isShown card by card
 */
function hostChip(route, host, isShown) {
  const trouble = host.attention_count > 0;
  const words = host.state === "up" ? `${host.gpus_free} free` : host.state;
  const title = `${host.gpus_held} of ${count(host.gpus, "GPU")} in use${trouble ? "; needs attention" : ""}`;
  const state = host.state === "up" ? trouble && "outside" : host.state;
  return h("a.chip", { "data-key": host.host, "data-state": state, href: addressWith(route, { hosts: host.host }), "aria-current": isShown, title },
    h("span", {}, trouble && "! ", host.host),
    h("small", {}, words),
    bar(host.gpus, [{ amount: host.gpus_held, state: "running" }, { amount: host.gpus_free, state: "free" }]));
}

/**
 * @param {Route} route
 * @param {Overview} overview
 */
function cards(route, overview) {
  const shown = new Set(overview.nodes.map((host) => host.host));
  const chips = overview.host_count > shown.size &&
    h("nav.chips", { "aria-label": "All hosts" }, overview.hosts.map((host) => hostChip(route, host, shown.has(host.host))));
  return section("hosts", "Cards", hostPager(route, overview), chips,
    shown.size ? overview.nodes.map(hostBlock) : empty("No host has that name. To list the hosts, run:", "gpulot nodes"));
}

/** @param {Row} job */
function jobCell(job) {
  const isUsual = job.state === "queued" || job.state === "running";
  return [jobLink(job), job.members ? h("small", {}, memberCounts(job.members)) : !isUsual && badge(job.state)];
}

/** @param {Row} job */
function ownerCell(job) {
  return [job.user, job.project && h("small", {}, job.project)];
}

/** @param {Row} job */
function gpusCell(job) {
  return h("span", { title: job.request }, job.gpu_count ?? UNKNOWN, job.members && " each");
}

/**
 * @param {Route} route
 * @param {string} name
 * @param {Rows} rows
 */
function rowPager(route, name, rows) {
  return pager(route, name, { first: rows.first, size: ROWS, more: rows.more });
}

/**
 * @param {Route} route
 * @param {Rows} queue
 */
function waiting(route, queue) {
  const rows = queue.jobs.map((job, i) => ({
    key: job.id,
    cells: [
      queue.first + i + 1,
      jobCell(job),
      ownerCell(job),
      gpusCell(job),
      since(job.submitted_at),
      job.expected_start ? h("span", { title: moment(job.expected_start) }, soon(job.expected_start)) : null,
      h("span.clamped", { title: job.reason }, job.reason && sentence(job.reason)),
    ],
  }));
  return section("queue", "Queue", rowPager(route, "first_waiting", queue), rows.length
    ? table(["#", "Job", "User", "GPUs", "Waited", "Expected start", "Reason"], rows)
    : empty(queue.first ? "The queue is shorter than that now." : "Nothing is waiting. To queue a job, run:",
      queue.first ? undefined : "gpulot submit --gpus 1 -- python train.py"));
}

/** @param {Row} job */
function endCell(job) {
  const limit = job.deadline && `${until(job.deadline)} left`;
  const estimate = job.expected_end !== job.deadline && job.expected_end && `likely ends ${soon(job.expected_end)}`;
  return [limit ?? (job.members ? null : "none"), estimate && h("small", {}, estimate)];
}

/**
 * @param {Route} route
 * @param {Rows} active
 */
function running(route, active) {
  if (!active.jobs.length && !active.first) return null;
  const rows = active.jobs.map((job) => ({
    key: job.id,
    cells: [
      jobCell(job),
      ownerCell(job),
      gpusCell(job),
      job.hosts.join(", "),
      job.started_at && since(job.started_at),
      endCell(job),
      job.reason && sentence(job.reason),
    ],
  }));
  return section("running", "Running", rowPager(route, "first_active", active),
    table(["Job", "User", "GPUs", "Hosts", "Running for", "Time limit", "Note"], rows));
}

/** @param {End[]} ends */
function ended(ends) {
  if (!ends.length) return null;
  const rows = ends.map((end) => ({
    key: `${end.id} ${end.time}`,
    cells: [jobLink(end), end.user, badge(end.state), `${since(end.time)} ago`, end.reason && sentence(end.reason)],
  }));
  return section("ended", "Just ended", null, table(["Job", "User", "State", "Ended", "Reason"], rows));
}

/**
 * @param {Route} route
 * @returns {Promise<Frame>}
 */
export async function overviewView(route) {
  const passed = ["hosts", "first_host", "first_active", "first_waiting"].map((name) => [name, route.query.get(name)]);
  /** @type {Overview} */
  const overview = await get("overview", { rows: ROWS, ...Object.fromEntries(passed) });
  return {
    title: "Overview",
    content: [
      h("h1.unseen", {}, "Overview"),
      figures(overview),
      attention(route, overview),
      cards(route, overview),
      waiting(route, overview.queue),
      running(route, overview.active),
      ended(overview.ends),
    ],
  };
}
