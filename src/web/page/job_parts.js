// What a job's page and a sweep's have in common.
import { get } from "./api.js";
import { h } from "./dom.js";
import { commandLine, count, duration, moment, sentence, since, soon, until } from "./format.js";
import { badge, idLink, isActive, isWaiting, section, table } from "./parts.js";

/** @import { Child } from "./dom.js" */
/** @import { Job, Route, Why } from "./types.js" */

const VERDICTS_SHOWN = 64;

/**
 * The job's state, or those of an array's members.
 * @param {Job} job
 */
export function statesOf(job) {
  return job.members ? Object.keys(job.members) : [job.state];
}

/**
 * The daemon shows a job's command to just those who may act on it.
 * @param {Route} route
 * @param {Job} job
 */
function actions(route, job) {
  if (route.server.public || (job.command === null && job.directory === null)) return null;
  const states = statesOf(job);
  const hasFailed = states.some((state) => ["failed", "timeout", "lost"].includes(state));
  const offered = [
    { action: "hold", words: "Hold", applies: states.includes("queued") },
    { action: "release", words: "Release", applies: states.includes("held") },
    { action: "requeue?failed", words: "Requeue failed", applies: !!job.members && hasFailed },
    { action: "requeue", words: "Requeue", applies: !job.members && !job.foreground && !isWaiting(job.state), asks: isActive(job.state) },
    { action: "cancel", words: job.members ? "Cancel all" : "Cancel", applies: states.some((state) => isWaiting(state) || isActive(state)), asks: true },
  ];
  return h("div.buttons", {}, offered.filter(({ applies }) => applies).map(({ action, words, asks }) =>
    h(action === "cancel" ? "button.danger" : "button",
      { type: "button", "data-key": action, "data-action": action, "data-id": job.id, "data-asks": asks }, words)));
}

/**
 * @param {Route} route
 * @param {Job} job
 */
export function heading(route, job) {
  return h("header.title", {},
    h("h1", {}, h("span.id", {}, `${job.members ? "Sweep" : "Job"} ${job.id}`), " ", h("bdi", {}, job.name), " ", badge(job.state)),
    actions(route, job));
}

/**
 * @param {string | null} time
 * @param {(time: string) => string} relative
 */
function when(time, relative) {
  return time && `${moment(time)} (${relative(time)})`;
}

/**
 * Those that are unknown or empty are left out.
 * @param {[string, Child][]} pairs
 */
function definitions(pairs) {
  const known = pairs.filter(([, value]) => value || value === 0);
  return h("dl.facts", {}, known.map(([term, value]) => h("div", { "data-key": term }, h("dt", {}, term), h("dd", {}, value))));
}

/** @param {Job} job */
export function details(job) {
  const ago = (/** @type {string} */ time) => `${since(time)} ago`;
  const code = (/** @type {string | null} */ text) => text && h("code", {}, text);
  const [sweep = "", index] = job.id.split(".");
  const ranMs = job.started_at && job.ended_at && Date.parse(job.ended_at) - Date.parse(job.started_at);
  return section("details", "Details", null, definitions([
    ["User", job.user],
    ["Project", job.project],
    ["Member of", index && idLink(sweep)],
    ["Parameters", code(Object.entries(job.parameters ?? {}).map((pair) => pair.join("=")).join(" "))],
    ["Request", code(job.request)],
    ["Priority", job.priority || null],
    ["After", job.after.length > 0 && job.after.map(({ id }, i) => [i > 0 && ", ", idLink(id)])],
    ["Hosts", job.hosts.join(", ")],
    ["Submitted", when(job.submitted_at, ago)],
    ["Started", when(job.started_at, ago)],
    ["Time limit", when(job.deadline, (time) => `${until(time)} left`)],
    ["Likely end", isActive(job.state) && job.expected_end !== job.deadline && when(job.expected_end, soon)],
    ["Ended", when(job.ended_at, ago)],
    ["Ran for", typeof ranMs === "number" && duration(ranMs)],
    ["Exit code", job.exit_code],
    ["Command", code(job.line ?? (job.command && commandLine(job.command)))],
    ["Directory", code(job.directory)],
  ]));
}

/** @param {Why["cards"]} cards */
function verdicts(cards) {
  if (!cards.length) return null;
  const rows = cards.slice(0, VERDICTS_SHOWN).map((card) => ({
    key: `${card.host} ${card.label}`,
    cells: [card.label, card.fits ? badge("free", "fits") : card.reason],
  }));
  return h("details", {},
    h("summary", {}, `Card by card: ${cards.filter((card) => card.fits).length} of ${cards.length} would do now`),
    table(["Card", "Verdict"], rows),
    cards.length > rows.length && h("p.note", {}, "'gpulot why' lists the rest."));
}

/**
 * Null unless the job, or some member, waits.
 * @param {Job} job
 */
export async function whySection(job) {
  if (!statesOf(job).some(isWaiting)) return null;
  /** @type {Why} */
  const why = await get(`jobs/${job.id}/why`);
  const advice = why.advice_command && why.advice?.replace(why.advice_command, "");
  const [gist = "", ...particulars] = (why.reason ?? "").split("; ");
  return section("why", job.members ? "Why the next member waits" : "Why it waits", null,
    h("p.lead", {}, sentence(gist)),
    particulars.length > 0 && h("ul.particulars", {}, particulars.map((each) => h("li", {}, each))),
    definitions([
      ["Ahead of it", why.jobs_ahead !== null && (why.jobs_ahead ? count(why.jobs_ahead, "job") : "No job")],
      ["Expected start", when(why.expected_start, soon)],
      ["By time limits", why.earliest_start !== why.expected_start && when(why.earliest_start, (time) => `in ${until(time)}`)],
      ["Sooner", advice && [sentence(advice), h("code.command", {}, why.advice_command)]],
    ]),
    verdicts(why.cards));
}
