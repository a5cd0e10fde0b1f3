// A host and its cards, as the overview shows them.
import { h } from "./dom.js";
import { UNKNOWN, cardName, count, gib, sentence, since, size, until } from "./format.js";
import { badge, bar, empty, idLink, jobLink } from "./parts.js";

/** @import { Card, Holder, Host } from "./types.js" */

const HOLDERS_SHOWN = 4;

/** @type {Record<string, string>} */
export const WORDS = {
  free: "Free",
  held: "In use",
  reserved: "Reserved",
  outside: "Outside process",
  withheld: "Unavailable",
  drained: "Drained",
  silent: "Silent",
  idle: "Idle",
  overrun: "Over its share",
  stray: "Stray process",
  leftover: "Leftover memory",
  health: "Failed card",
  driver: "Driver",
  host: "Host",
};

/**
 * What is most worth saying of the card.
 * @param {Card} card
 */
function stateOf(card) {
  if (card.use === "failed") return { state: "failed", words: sentence(card.health) };
  const state = card.drift[0] ?? (card.outsiders ? "outside" : card.use);
  return { state: state === "held" ? "running" : state, words: WORDS[state] ?? state };
}

/**
 * @param {string} label
 * @param {number | null} amount
 * @param {number | null} total
 * @param {string} words
 */
function meter(label, amount, total, words) {
  const parts = amount !== null && total ? [{ amount, state: label.toLowerCase() }] : [];
  return h("div.meter", {}, h("span", {}, label), bar(total ?? 0, parts), h("span.figure", {}, words));
}

/** @param {Holder} holder */
function holderLine(holder) {
  const time = holder.deadline ? `${until(holder.deadline)} left` : `for ${since(holder.started_at)}`;
  const share = holder.share_mib === null ? null : `${size(holder.share_mib)} share`;
  const details = [holder.user, share, time].filter(Boolean).join(" · ");
  return h("li", { "data-key": `${holder.id} ${holder.uuid}` }, jobLink(holder), h("small", {}, details));
}

/** @param {Card} card */
function holders(card) {
  const lines = card.jobs.map(holderLine), rest = lines.splice(HOLDERS_SHOWN);
  return [
    lines.length > 0 && h("ul.holders", {}, lines),
    rest.length > 0 && h("details", {}, h("summary", {}, `${rest.length} more`), h("ul.holders", {}, rest)),
  ];
}

/** @param {Card} card */
function notes(card) {
  const obstacle = card.health_reason ?? card.outsiders ?? card.withheld;
  return [
    obstacle && h("p.note", {}, obstacle),
    card.reservation && h("p.note", {}, `In reservation ${card.reservation}`),
    card.reserved_for && h("p.note", {}, "Reserved for ", idLink(card.reserved_for)),
  ];
}

/**
 * @param {Card} card
 * @param {number} place
 */
function tile(card, place) {
  const { state, words } = stateOf(card);
  const facts = [
    card.name?.replace(/^(NVIDIA|AMD) /, ""),
    card.mig_slices > 0 && count(card.mig_slices, "MIG slice"),
    card.temperature_c !== null && `${card.temperature_c} °C`,
    card.power_w !== null && `${card.power_w} W`,
  ];
  const memory = card.memory_mib === null ? size(card.memory_used_mib) : `${gib(card.memory_used_mib)} / ${size(card.memory_mib)}`;
  return h("article.card", { "data-key": card.uuid ?? place, "data-state": state },
    h("header", {}, h("h4", { title: card.uuid }, cardName(card.index)), badge(state, words)),
    h("p.model", {}, facts.filter(Boolean).join(" · ")),
    meter("Memory", card.memory_used_mib, card.memory_mib, memory),
    meter("Load", card.load_percent, 100, card.load_percent === null ? UNKNOWN : `${card.load_percent}%`),
    holders(card),
    notes(card));
}

/** @param {Host} host */
export function hostBlock(host) {
  const heading = h("header", {},
    h("h3", {}, host.host),
    host.state !== "up" && badge(host.state, WORDS[host.state]),
    h("small", {}, count(host.gpus.length, host.simulated ? "simulated GPU" : "GPU"), host.reason && ` · ${host.reason}`));
  const cards = host.gpus.length
    ? h("div.cards", {}, host.gpus.map(tile))
    : empty("No GPU was found on this host. To learn why, run this there:", "gpulot doctor");
  return h("div.host", { "data-key": host.host }, heading, cards);
}
