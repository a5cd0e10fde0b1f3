// Usage by user and by project.
import { get, queryOf } from "./api.js";
import { h } from "./dom.js";
import { count, duration } from "./format.js";
import { bar, choices, empty, section } from "./parts.js";

/** @import { Frame, Route, UsageRow } from "./types.js" */

// Adding up a long history is work for the daemon, and the figures change slowly.
const REFRESH_MS = 30000;
const BARS_MOST = 50;

/** @type {[string, string][]} */
const PERIODS = [["24h", "1 day"], ["7d", "1 week"], ["30d", "30 days"], ["all", "All"]];

/** @param {number} amount */
function hours(amount) {
  if (amount < 1) return duration(amount * 3600000);
  return `${amount.toLocaleString("en", { maximumFractionDigits: amount < 100 ? 1 : 0 })} h`;
}

/**
 * @param {UsageRow} row
 * @param {number} longest
 */
function chartRow(row, longest) {
  const name = row.user ?? row.project, busy = row.busy_gpu_hours ?? 0;
  const load = row.busy_percent === null ? "load unknown" : `${row.busy_percent}% load`;
  return h("li", { "data-key": name },
    name ? h("bdi", {}, name) : h("i", {}, "No project"),
    bar(longest, [{ amount: busy, state: "busy" }, { amount: row.held_gpu_hours - busy, state: "peak" }]),
    h("span.figure", {}, h("b", {}, hours(row.held_gpu_hours)), h("small", {}, `${count(row.jobs, "job")} · ${load}`)));
}

/**
 * @param {string} by
 * @param {string | null} since
 */
async function chart(by, since) {
  /** @type {{usage: UsageRow[]}} */
  const { usage } = await get("usage", { by, since });
  if (!usage.length) {
    return section(by, `By ${by}`, null, empty("No job has held a card in this period. Choose a longer one, or start a job:",
      `gpulot submit ${by === "project" ? "--project NAME " : ""}-- python train.py`));
  }
  const longest = Math.max(...usage.map((row) => row.held_gpu_hours));
  const download = h("button", { type: "button", "data-download": `usage${queryOf({ by, since, csv: 1 })}`, "data-file": `usage-by-${by}.csv` }, "Download CSV");
  return section(by, `By ${by}`, download,
    h("ul.chart", {}, usage.slice(0, BARS_MOST).map((row) => chartRow(row, longest))),
    usage.length > BARS_MOST && h("p.note", {}, `The CSV has the other ${usage.length - BARS_MOST}.`),
    h("ul.legend", {}, h("li", { "data-state": "busy" }, "GPU time, busy"), h("li", { "data-state": "peak" }, "Held, but idle or not measured")));
}

/**
 * @param {Route} route
 * @returns {Promise<Frame>}
 */
export async function usageView(route) {
  const period = route.query.get("since") ?? "7d", since = period === "all" ? null : period;
  return {
    title: "Usage",
    content: [
      h("header.title", {}, h("h1", {}, "Usage"), choices(route, "since", period, PERIODS)),
      h("div.columns", {}, await Promise.all([chart("user", since), chart("project", since)])),
    ],
    refreshMs: REFRESH_MS,
    changedBy: () => false,
  };
}
