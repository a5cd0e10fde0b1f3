// A job's page.
import { get } from "./api.js";
import { h } from "./dom.js";
import { cardName, duration, moment, percent, sentence, since, size } from "./format.js";
import { details, heading, whySection } from "./job_parts.js";
import { logSection } from "./log.js";
import { badge, bar, isActive, isWaiting, section, table } from "./parts.js";
import { sweepContent } from "./sweep.js";

/** @import { Attempt, Card, Frame, GrantedCard, Job, Overview, Route } from "./types.js" */

const LOG_REFRESH_MS = 1000;

/**
 * @param {Job} job
 * @param {GrantedCard} granted
 * @param {Card | undefined} card as the overview has it
 */
function memoryRow(job, granted, card) {
  const nowMib = card?.jobs.find((holder) => holder.id === job.id && holder.uuid === granted.uuid)?.memory_mib ?? null;
  const peakMib = granted.peak_memory_mib ?? null;
  const limitMib = granted.share_mib ?? (card?.uuid === granted.uuid ? card.memory_mib : null);
  const overMib = granted.share_mib === null ? 0 : (peakMib ?? 0) - granted.share_mib;
  const scale = Math.max(limitMib ?? 0, peakMib ?? 0), shownMib = nowMib ?? peakMib ?? 0;
  const withinMib = Math.min(shownMib, granted.share_mib ?? Infinity);
  const parts = [
    { amount: withinMib, state: "memory" },
    { amount: shownMib - withinMib, state: "overrun" },
    { amount: (peakMib ?? 0) - shownMib, state: "peak" },
  ];
  const words = [
    nowMib !== null && `${size(nowMib)} now`,
    peakMib === null ? "not measured" : `${size(peakMib)} at its peak`,
    limitMib !== null && `${granted.share_mib === null ? "the card has" : "its share is"} ${size(limitMib)}`,
  ];
  return h("li", { "data-key": granted.uuid },
    h("div", {}, h("b", {}, `${granted.host}, ${cardName(granted.index)}`), " ", overMib > 0 && badge("overrun", `${size(overMib)} over its share`)),
    h("div.gauge", {},
      bar(scale, parts),
      overMib > 0 && h("span.limit", { style: `left: ${percent(limitMib ?? 0, scale)}` })),
    h("small", {}, words.filter(Boolean).join(" · ")));
}

/** @param {Job} job */
async function memorySection(job) {
  if (!job.gpus.length) return null;
  /** @type {Overview} */
  const { nodes } = await get("overview", { hosts: job.hosts.join(","), rows: 0 });
  const cardOf = (/** @type {GrantedCard} */ granted) =>
    nodes.find((node) => node.host === granted.host)?.gpus.find((card) => card.index === granted.index);
  return section("memory", "Memory", null, h("ul.memory", {}, job.gpus.map((granted) => memoryRow(job, granted, cardOf(granted)))));
}

/** @param {Attempt} attempt */
function attemptRow(attempt) {
  const { started_at: start, ended_at: end } = attempt;
  const hosts = [...new Set(attempt.gpus.map((card) => card.host))];
  const cards = hosts.map((host) => `${host}, GPU ${attempt.gpus.filter((card) => card.host === host).map((card) => card.index ?? "?").join(", ")}`);
  return {
    key: String(attempt.attempt),
    cells: [
      attempt.attempt,
      badge(attempt.state, attempt.state === "queued" ? "queued again" : attempt.state),
      start && moment(start),
      start && (end ? duration(Date.parse(end) - Date.parse(start)) : since(start)),
      cards.join("; "),
      attempt.reason && sentence(attempt.reason),
    ],
  };
}

/** @param {Job} job */
function attemptsSection(job) {
  return job.attempts.length > 0 && section("attempts", "Attempts", null,
    table(["#", "State", "Started", "Ran for", "Cards", "Reason"], job.attempts.map(attemptRow).reverse()));
}

/**
 * @param {Route} route
 * @param {Job} job
 */
async function jobContent(route, job) {
  const [why, memory, log] = await Promise.all([whySection(job), memorySection(job), logSection(route, job)]);
  return [
    heading(route, job),
    !isWaiting(job.state) && job.reason && h("p.reason", { "data-state": job.state }, sentence(job.reason)),
    h("div.columns", {}, why, details(job), memory),
    log,
    attemptsSection(job),
  ];
}

/**
 * @param {Route} route
 * @param {string} id
 * @returns {Promise<Frame>}
 */
export async function jobView(route, id) {
  /** @type {Job} */
  const job = await get(`jobs/${id}`);
  const number = job.id.split(".")[0];
  return {
    title: `${job.id} ${job.name}`,
    content: await (job.members ? sweepContent : jobContent)(route, job),
    refreshMs: !job.members && isActive(job.state) ? LOG_REFRESH_MS : undefined,
    changedBy: (event) => event.id === job.id || event.id === number || (!!job.members && !!event.id?.startsWith(`${number}.`)),
  };
}
