// The timeline: cards against time.
import { get } from "./api.js";
import { h } from "./dom.js";
import { cardName, clock, day, moment, percent } from "./format.js";
import { choices, empty, hostPager, isActive, jobAddress, section } from "./parts.js";

/** @import { Frame, Reservation, Route, Span, Timeline } from "./types.js" */
/** @typedef {{fromMs: number, nowMs: number, toMs: number}} Period */

const MINUTE_MS = 60000, HOUR_MS = 60 * MINUTE_MS, DAY_MS = 24 * HOUR_MS;

// The room that a time on the axis needs, allowing for the margins beside the chart.
const LABEL_PX = 56;

// Each reaches as far ahead as back.
const USUAL_REACH = { since: "1h", words: "1 hour", ms: HOUR_MS, stepMs: 15 * MINUTE_MS };
const REACHES = [
  { since: "10m", words: "10 min", ms: 10 * MINUTE_MS, stepMs: 2 * MINUTE_MS },
  USUAL_REACH,
  { since: "6h", words: "6 hours", ms: 6 * HOUR_MS, stepMs: 2 * HOUR_MS },
  { since: "24h", words: "1 day", ms: DAY_MS, stepMs: 6 * HOUR_MS },
  { since: "7d", words: "1 week", ms: 7 * DAY_MS, stepMs: 2 * DAY_MS },
];

const LEGEND = [
  ["done", "Done"], ["failed", "Did not succeed"], ["cancelled", "Stopped"], ["running", "Running"],
  ["rest", "Likely to go on"], ["expected", "Expected"], ["reservation", "Reservation"],
];

/**
 * @param {Period} period
 * @param {number} ms
 */
function offset(period, ms) {
  return percent(ms - period.fromMs, period.toMs - period.fromMs);
}

/**
 * @param {Period} period
 * @param {number} startMs
 * @param {number} endMs
 */
function extent(period, startMs, endMs) {
  const length = Math.min(endMs, period.toMs) - Math.max(startMs, period.fromMs);
  return `left: ${offset(period, startMs)}; width: ${percent(length, period.toMs - period.fromMs)}`;
}

/**
 * Round local times.
 * @param {Period} period
 * @param {number} stepMs
 */
function ticks(period, stepMs) {
  const zoneMs = new Date(period.nowMs).getTimezoneOffset() * MINUTE_MS, found = [];
  for (let ms = Math.ceil((period.fromMs - zoneMs) / stepMs) * stepMs + zoneMs; ms < period.toMs; ms += stepMs) {
    found.push({ ms, words: (ms - zoneMs) % DAY_MS ? clock(ms) : day(ms) });
  }
  return found;
}

/**
 * A job with no known end is drawn to the edge.
 * @param {Span} span
 */
function endOf(span) {
  return span.end ? Date.parse(span.end) : Infinity;
}

/** @param {Span} span */
function describe(span) {
  const isPast = !isActive(span.state) && span.state !== "expected";
  const end = span.end ? `${isPast ? "to" : "to about"} ${moment(span.end)}` : "with no known end";
  const state = span.state === "queued" ? "queued again" : span.state;
  return `Job ${span.id} (${span.name}) of ${span.user}: ${state}, from ${moment(span.start)} ${end}`;
}

/**
 * @param {Period} period
 * @param {Span} span
 * @param {number} lane
 * @param {boolean} isFirst of the span's cards, and so its one stop for the Tab key
 */
function spanBar(period, span, lane, isFirst) {
  const startMs = Math.max(Date.parse(span.start), period.fromMs), endMs = Math.min(endOf(span), period.toMs);
  const elapsed = isActive(span.state) ? `; --elapsed: ${percent(period.nowMs - startMs, endMs - startMs)}` : "";
  return h("a.span", {
    "data-key": `${span.id} ${span.state === "expected" || span.start}`,
    "data-state": span.state,
    href: jobAddress(span.id),
    title: describe(span),
    "aria-label": describe(span),
    tabindex: !isFirst && -1,
    style: `${extent(period, startMs, endMs)}; --lane: ${lane}${elapsed}`,
  }, h("span", {}, h("span.id", {}, span.id), " ", h("bdi", {}, span.name)));
}

/**
 * @param {Period} period
 * @param {Reservation} reservation
 */
function reservationBar(period, reservation) {
  const purpose = reservation.maintenance ? "maintenance" : reservation.users.join(", ");
  return h("span.reservation", {
    title: `Reservation ${reservation.id} for ${purpose}, from ${moment(reservation.begin)} to ${moment(reservation.end)}`,
    style: extent(period, Date.parse(reservation.begin), Date.parse(reservation.end)),
  }, h("span", {}, `Reserved for ${purpose}`));
}

/**
 * Jobs that share the card at one time go in lanes of their own.
 * @param {Period} period
 * @param {string | null} uuid
 * @param {Span[]} spans in order of start
 * @param {Reservation[]} reservations
 */
function track(period, uuid, spans, reservations) {
  /** @type {number[]} */
  const laneEnds = [];
  const bars = spans.map((span) => {
    const free = laneEnds.findIndex((endMs) => endMs <= Date.parse(span.start));
    const lane = free < 0 ? laneEnds.length : free;
    laneEnds[lane] = endOf(span);
    return spanBar(period, span, lane, span.gpus[0] === uuid);
  });
  return h("div.track", { style: `--lanes: ${Math.max(laneEnds.length, 1)}` },
    reservations.map((reservation) => reservationBar(period, reservation)), bars);
}

/**
 * @param {Period} period
 * @param {Timeline} timeline
 * @param {Reservation[]} reservations
 */
function hostRows(period, timeline, reservations) {
  const spans = timeline.spans
    .filter((span) => Date.parse(span.start) < period.toMs)
    .sort((a, b) => Date.parse(a.start) - Date.parse(b.start));
  return timeline.nodes.map(({ host, gpus }) => h("div.rows", { "data-key": host }, h("h3", {}, host),
    gpus.map(({ uuid, index }) => {
      const booked = reservations.filter((each) => each.maintenance
        ? each.hosts.includes(host)
        : each.gpus.some((card) => card.host === host && card.index === index));
      return h("div.row", { "data-key": uuid }, h("span.label", {}, cardName(index)),
        track(period, uuid, spans.filter((span) => span.gpus.includes(uuid ?? "")), booked));
    })));
}

/**
 * @param {Period} period
 * @param {number} stepMs
 */
function axis(period, stepMs) {
  const labelMs = ((period.toMs - period.fromMs) * LABEL_PX) / window.innerWidth;
  const hasRoom = (/** @type {number} */ ms) => Math.abs(ms - period.nowMs) > labelMs && period.toMs - ms > labelMs / 3;
  const marks = ticks(period, stepMs).map(({ ms, words }) =>
    h("span.tick", { style: `left: ${offset(period, ms)}` }, hasRoom(ms) && h("span", {}, words)));
  return h("div.axis", { "aria-hidden": "true" }, marks,
    h("span.tick.now", { style: `left: ${offset(period, period.nowMs)}` }, h("span", {}, "Now")));
}

/**
 * @param {Route} route
 * @returns {Promise<Frame>}
 */
export async function timelineView(route) {
  const reach = REACHES.find((each) => each.since === route.query.get("since")) ?? USUAL_REACH;
  /** @type {[Timeline, {reservations: Reservation[]}]} */
  const [timeline, booked] = await Promise.all([
    get("timeline", { since: reach.since, hosts: route.query.get("hosts"), first_host: route.query.get("first_host") }),
    get("reservations"),
  ]);
  const nowMs = Date.parse(timeline.time);
  const period = { fromMs: nowMs - reach.ms, nowMs, toMs: nowMs + reach.ms };
  const reservations = booked.reservations.filter((each) => Date.parse(each.begin) < period.toMs);
  const legend = h("ul.legend", {}, LEGEND.map(([state, words]) => h("li", { "data-state": state }, words)));
  return {
    title: "Timeline",
    content: [
      h("header.title", {}, h("h1", {}, "Timeline"),
        choices(route, "since", reach.since, REACHES.map((each) => [each.since, each.words]))),
      section("timeline", `${reach.words} back and ahead`, hostPager(route, timeline),
        !timeline.spans.length && !reservations.length &&
          empty("No job has had these cards in this period. Choose a longer one, or start a job:", "gpulot submit --time 30m -- python train.py"),
        h("div.timeline", {}, axis(period, reach.stepMs), hostRows(period, timeline, reservations)),
        legend,
        !timeline.complete && h("p.note", {}, `There are too many jobs to draw them all. Those that ended before ${moment(timeline.since)} are left out.`)),
    ],
  };
}
