// Pieces that several views have.
import { h } from "./dom.js";
import { percent, whole } from "./format.js";

/** @import { Child } from "./dom.js" */
/** @import { HostPage, Route } from "./types.js" */

export const STATES = ["done", "failed", "timeout", "lost", "cancelled", "running", "clearing", "held", "queued"];

/** @param {string} state */
export function isWaiting(state) {
  return state === "queued" || state === "held";
}

/** @param {string} state */
export function isActive(state) {
  return state === "running" || state === "clearing";
}

/**
 * The address of this view with some parameters changed. Null takes one away.
 * @param {Route} route
 * @param {Record<string, string | number | null>} changes
 */
export function addressWith(route, changes) {
  const query = new URLSearchParams(route.query);
  for (const [name, value] of Object.entries(changes)) {
    if (value === null) query.delete(name);
    else query.set(name, String(value));
  }
  return `#${route.path}${String(query) && `?${query}`}`;
}

/** @param {string} id */
export function jobAddress(id) {
  return `#/jobs/${encodeURIComponent(id)}`;
}

/** @param {string} id */
export function idLink(id) {
  return h("a", { href: jobAddress(id) }, `job ${id}`);
}

/** @param {{id: string, name: string}} job */
export function jobLink(job) {
  return h("a.job", { href: jobAddress(job.id), title: job.name }, h("span.id", {}, job.id), " ", h("bdi", {}, job.name));
}

/**
 * A word in the colour of a state, of a job, a card or a host.
 * @param {string} state
 * @param {string} text
 */
export function badge(state, text = state) {
  return h("span.badge", { "data-state": state }, text);
}

/**
 * @param {string} key tells it from the view's other sections
 * @param {Child} heading
 * @param {Child} tools what goes beside the heading
 * @param {Child[]} content
 */
export function section(key, heading, tools, ...content) {
  const header = h("header", {}, h("h2", {}, heading), h("div.tools", {}, tools));
  return h("section.panel", { "data-key": key }, header, ...content);
}

/**
 * Says that there is nothing, and what to do about it.
 * @param {string} text
 * @param {string} [command]
 */
export function empty(text, command) {
  return h("div.empty", {}, h("p", {}, text), command && h("code", {}, command));
}

/**
 * The last column is for remarks, and is left out if there are none. On a narrow screen each row
 * folds, and its cells are labelled.
 * @param {string[]} headings
 * @param {{key: string, cells: Child[]}[]} rows
 */
export function table(headings, rows) {
  const hasRemarks = rows.some(({ cells }) => [cells.at(-1)].flat(2).some(Boolean));
  const shown = hasRemarks ? headings : headings.slice(0, -1);
  const head = h("tr", {}, shown.map((heading) => h("th", { scope: "col" }, heading)));
  const body = rows.map(({ key, cells }) => h("tr", { "data-key": key },
    shown.map((heading, i) => h(i === headings.length - 1 ? "td.remark" : "td", { "data-label": heading }, cells[i]))));
  return h("table.list", {}, h("thead", {}, head), h("tbody", {}, body));
}

/**
 * A bar that is filled in parts. The figures must also be given in words.
 * @param {number} total
 * @param {{amount: number, state: string}[]} parts
 */
export function bar(total, parts) {
  const filled = parts.map(({ amount, state }) =>
    h("span", { "data-state": state, style: `width: ${percent(amount, total)}` }));
  return h("span.bar", { "aria-hidden": "true" }, filled);
}

/**
 * "3 running, 12 queued".
 * @param {Record<string, number>} members
 */
export function memberCounts(members) {
  const present = STATES.filter((state) => members[state]);
  return present.map((state) => `${whole(members[state] ?? 0)} ${state}`).join(", ");
}

/**
 * Links of which one is current.
 * @param {Route} route
 * @param {string} name of the parameter that they set
 * @param {string} current
 * @param {[string, string][]} options each a value and its words
 */
export function choices(route, name, current, options) {
  const links = options.map(([value, words]) =>
    h("a", { href: addressWith(route, { [name]: value }), "aria-current": value === current }, words));
  return h("nav.choices", { "aria-label": "Period" }, links);
}

/**
 * Nothing, if all fits one page.
 * @param {Route} route
 * @param {string} name of the parameter that says where the page begins
 * @param {{first: number, size: number, more: boolean, words?: string}} page
 */
export function pager(route, name, { first, size, more, words }) {
  if (!first && !more) return null;
  const link = (/** @type {string} */ text, /** @type {number | false} */ start) =>
    h("a.button", { href: start !== false && addressWith(route, { [name]: start || null }), "aria-disabled": start === false }, text);
  return h("span.pager", {}, words, link("Previous", first > 0 && Math.max(first - size, 0)), link("Next", more && first + size));
}

/**
 * @param {Route} route
 * @param {HostPage} page
 */
export function hostPager(route, page) {
  if (route.query.has("hosts")) return h("a.button", { href: addressWith(route, { hosts: null }) }, "Show all hosts");
  const { first_host: first, hosts_per_page: size, host_count: total } = page;
  const words = `Hosts ${first + 1}–${Math.min(first + size, total)} of ${total}`;
  return pager(route, "first_host", { first, size, more: first + size < total, words });
}
