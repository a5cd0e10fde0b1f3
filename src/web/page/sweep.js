// A sweep, or any array, as a grid of its members.
import { get } from "./api.js";
import { h } from "./dom.js";
import { whole } from "./format.js";
import { details, heading, whySection } from "./job_parts.js";
import { STATES, addressWith, bar, empty, jobAddress, section } from "./parts.js";

/** @import { Job, Route } from "./types.js" */

const COLUMNS_MOST = 24;

/** @type {Record<string, string>} So that colour is not the only sign of a state. */
const MARKS = { done: "✓", running: "▸", clearing: "▸", queued: "·", held: "‖", failed: "✕", timeout: "✕", lost: "✕", cancelled: "⊘" };

/**
 * @param {Job} member
 * @param {boolean} hasRoom for its state in words
 */
function cell(member, hasRoom) {
  const parameters = Object.entries(member.parameters ?? {}).map((pair) => pair.join("=")).join(" ");
  const words = [`${member.id} is ${member.state}`, parameters || member.line, member.reason].filter(Boolean).join("; ");
  return h("a.member", { "data-key": member.id, "data-state": member.state, href: jobAddress(member.id), title: words, "aria-label": words },
    `${MARKS[member.state] ?? ""} ${hasRoom ? member.state : member.id.split(".")[1]}`);
}

/**
 * The last parameter goes across, and the others down. Null if the members have none, or if the
 * table would be too wide.
 * @param {Job[]} members
 */
function parameterTable(members) {
  const names = Object.keys(members[0]?.parameters ?? {}), across = names.pop();
  const valueOf = (/** @type {Job} */ member, /** @type {string} */ name) => member.parameters?.[name] ?? "";
  const columns = across === undefined ? [] : [...new Set(members.map((member) => valueOf(member, across)))];
  if (across === undefined || columns.length > COLUMNS_MOST) return null;
  /** @type {Map<string, Job[]>} */
  const rows = new Map();
  for (const member of members) {
    const label = names.map((name) => `${name}=${valueOf(member, name)}`).join(" ");
    rows.set(label, [...(rows.get(label) ?? []), member]);
  }
  const head = h("tr", {}, h("td"), columns.map((value) => h("th", { scope: "col" }, `${across}=${value}`)));
  const body = [...rows].map(([label, row]) => h("tr", {}, h("th", { scope: "row" }, label),
    columns.map((value) => h("td", {}, row.filter((member) => valueOf(member, across) === value).map((member) => cell(member, true))))));
  return h("div.scrolls", { tabindex: 0 }, h("table.grid", {}, h("thead", {}, head), h("tbody", {}, body)));
}

/**
 * The counts are also links that narrow the grid to one state.
 * @param {Route} route
 * @param {Record<string, number>} counts
 */
function progress(route, counts) {
  const parts = STATES.filter((state) => counts[state]).map((state) => ({ state, amount: counts[state] ?? 0 }));
  const total = parts.reduce((sum, { amount }) => sum + amount, 0), chosen = route.query.get("state");
  const link = (/** @type {string | null} */ state, /** @type {string} */ words) =>
    h("a", { "data-key": state, href: addressWith(route, { state, from: null }), "aria-current": state === chosen }, words);
  return h("div.progress", {}, bar(total, parts), h("nav.choices", { "aria-label": "State" },
    link(null, `All ${whole(total)}`), parts.map(({ state, amount }) => link(state, `${whole(amount)} ${state}`))));
}

/**
 * @param {Route} route
 * @param {Job} array
 */
export async function sweepContent(route, array) {
  const from = route.query.get("from");
  /** @type {[{jobs: Job[], next: string | null}, HTMLElement | null]} */
  const [page, why] = await Promise.all([get("jobs", { id: array.id, from, state: route.query.get("state") }), whySection(array)]);
  const pager = h("span.pager", {},
    from && h("a.button", { href: addressWith(route, { from: null }) }, "First"),
    page.next && h("a.button", { "data-key": "next", href: addressWith(route, { from: page.next }) }, "Next"));
  const grid = parameterTable(page.jobs) ?? h("div.members", {}, page.jobs.map((member) => cell(member, false)));
  return [
    heading(route, array),
    section("members", "Members", pager, progress(route, array.members ?? {}),
      page.jobs.length ? grid : empty("No member is in that state now. Choose another above.")),
    h("div.columns", {}, why, details(array)),
  ];
}
