// Draws the view that the address names, and keeps it current.
import { listenToButtons } from "./actions.js";
import { ApiError, adoptToken, get } from "./api.js";
import { fixture, h, patch } from "./dom.js";
import { followEvents } from "./events.js";
import { sentence } from "./format.js";
import { jobView } from "./job.js";
import { overviewView } from "./overview.js";
import { empty, jobAddress } from "./parts.js";
import { timelineView } from "./timeline.js";
import { usageView } from "./usage.js";

/** @import { DaemonEvent, Frame, Route, Server } from "./types.js" */

// Meters, logs and estimates change with no event.
const REFRESH_MS = 2000;
// The least time from one drawing to the next, however many events come.
const PAUSE_MS = 300;

const main = fixture("main", HTMLElement);

/** @type {Server | null} */
let server = null;
/** @type {{address: string, frame: Frame} | null} */
let shown = null;
/** @type {{stream: string | null, view: string | null}} Why each has failed. */
const problems = { stream: null, view: null };
let isLive = false, isDaemonLost = false;
let loads = 0, isLoading = false, isOutdated = false, drawnMs = 0, timer = 0;

/**
 * @param {string} title
 * @param {string} text
 * @param {string} [command]
 * @returns {Frame}
 */
function message(title, text, command) {
  const content = [h("header.title", {}, h("h1", {}, title)), h("section.panel", {}, empty(text, command))];
  return { title, content, refreshMs: Infinity };
}

/** @param {Route} route */
function viewOf(route) {
  const id = /^\/jobs\/(\d+(?:\.\d+)?)$/.exec(route.path)?.[1];
  if (id) return jobView(route, id);
  if (route.path === "/") return overviewView(route);
  if (route.path === "/timeline") return timelineView(route);
  if (route.path === "/usage") return usageView(route);
  return message("No such page", "Nothing has this address. Choose a view above.");
}

/** @param {string} address */
function pathOf(address) {
  return address.slice(1).split("?")[0] || "/";
}

/**
 * Throws an ApiError if the failure may pass.
 * @param {string} address
 * @returns {Promise<Frame>}
 */
async function load(address) {
  try {
    /** @type {Server} */
    const known = (server ??= await get("server"));
    fixture("#who", HTMLElement).textContent = known.public ? `${known.host} · public` : `${known.user}@${known.host}`;
    return await viewOf({ path: pathOf(address), query: new URLSearchParams(address.split("?")[1]), server: known });
  } catch (error) {
    if (!(error instanceof ApiError) || !error.status || error.status >= 500) throw error;
    if (error.status === 401) {
      return message("This page needs its token", "Open the whole address that this command printed. Each time it starts, it has a new token.", "gpulot web");
    }
    if (error.status !== 404) return message("This cannot be shown", `${sentence(error.message)}.`);
    return message("Not found", `${sentence(error.message)}. To list every job that is still kept, run:`, "gpulot jobs --all");
  }
}

function showConnection() {
  const problem = problems.stream ?? problems.view;
  const status = fixture("#connection", HTMLElement), banner = fixture("#problem", HTMLElement);
  status.dataset.state = problem ? "lost" : isLive ? "live" : "connecting";
  patch(status, [problem ? "Disconnected" : isLive ? "Live" : "Connecting"]);
  banner.hidden = !problem;
  patch(banner, problem ? [h("b", {}, sentence(problem), ". "), shown && "What is shown may be out of date. ", "Trying again…"] : []);
  main.classList.toggle("stale", !!problem);
}

/**
 * @param {string} address
 * @param {Frame} frame
 */
function draw(address, frame) {
  const isNewView = !shown || pathOf(shown.address) !== pathOf(address);
  const hadFocus = main.contains(document.activeElement);
  const scrolledAway = [...main.querySelectorAll("[data-follows]")]
    .filter((area) => area.scrollHeight - area.scrollTop - area.clientHeight > 8);
  if (isNewView) main.replaceChildren();
  patch(main, frame.content);
  for (const area of main.querySelectorAll("[data-follows]")) {
    if (!scrolledAway.includes(area)) area.scrollTop = area.scrollHeight;
  }
  document.title = `${frame.title} · gpulot`;
  for (const link of document.querySelectorAll(".top nav a")) {
    link.setAttribute("aria-current", link.getAttribute("href") === `#${pathOf(address)}` ? "page" : "false");
  }
  if (isNewView) window.scrollTo(0, 0);
  if ((isNewView && shown) || (hadFocus && !main.contains(document.activeElement))) main.focus({ preventScroll: true });
  shown = { address, frame };
}

/** @param {number} delayMs */
function schedule(delayMs) {
  clearTimeout(timer);
  // While the daemon is away or the page is hidden, the stream's next word ends the pause.
  if (delayMs < Infinity) timer = setTimeout(() => isDaemonLost || document.hidden || refresh(), delayMs);
}

/** A load that a later one has overtaken is dropped. */
async function refresh() {
  const number = ++loads, address = location.hash;
  clearTimeout(timer);
  isLoading = true;
  isOutdated = false;
  const result = await load(address).catch((error) => (error instanceof Error ? error : new Error(String(error))));
  if (number !== loads) return;
  isLoading = false;
  drawnMs = performance.now();
  problems.view = result instanceof Error ? result.message : null;
  if (!(result instanceof Error)) draw(address, result);
  else if (!(result instanceof ApiError)) reportError(result);
  showConnection();
  schedule(isOutdated ? PAUSE_MS : result instanceof Error ? REFRESH_MS : (result.refreshMs ?? REFRESH_MS));
}

function refreshSoon() {
  if (!isOutdated && !isLoading) schedule(Math.max(drawnMs + PAUSE_MS - performance.now(), 0));
  isOutdated = true;
}

/** @param {DaemonEvent} event */
function onEvent(event) {
  if (event.event !== "daemon") {
    if (isLoading || (shown?.frame.changedBy?.(event) ?? true)) refreshSoon();
    return;
  }
  const isBack = !isLive && event.connected;
  isLive = !!event.connected;
  isDaemonLost = !isLive;
  problems.stream = isLive ? null : `Lost the daemon: ${event.reason}`;
  showConnection();
  if (isBack) refresh();
}

/** @param {ApiError | null} error */
function onGap(error) {
  const isTokenRefused = error?.status === 401;
  // The next server may be another user's, or public.
  if (error) server = null;
  isLive = isDaemonLost = false;
  problems.stream = error && !isTokenRefused ? error.message : null;
  showConnection();
  // A server that has refused the stream still has something to say.
  if (error?.status) refresh();
}

function listenToKeys() {
  const form = fixture("#find", HTMLFormElement), input = fixture("#find input", HTMLInputElement);
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    location.hash = jobAddress(input.value.trim());
    form.reset();
  });
  document.addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target === input || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    input.focus();
  });
  fixture("#skip", HTMLElement).addEventListener("click", () => main.focus());
}

adoptToken();
listenToKeys();
listenToButtons(refresh);
window.addEventListener("hashchange", refresh);
refresh();
followEvents(onEvent, onGap);
