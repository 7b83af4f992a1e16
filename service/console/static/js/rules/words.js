// Filters, rules and defaults as sentences.

import { itemLabel } from "../catalogue.js";
import { fieldName, percent, short } from "../format.js";
import { badge } from "../widgets.js";

const VALUES_NAMED = 4;
const UNITS = { s: "second", m: "minute", h: "hour", d: "day", w: "week" };
const COMPARISONS = { gte: "is at least", lte: "is at most", gt: "is above", lt: "is below" };
const TIME_COMPARISONS = { gte: "is since", lt: "is before", gt: "is after", lte: "is up to" };
const MEMBERSHIPS = { in: "is", not: "is not" };

/** The operators that suit a kind of field, the most usual first. */
export const OPERATORS = {
  text: MEMBERSHIPS,
  boolean: MEMBERSHIPS,
  number: { ...COMPARISONS, ...MEMBERSHIPS },
  time: TIME_COMPARISONS,
};

export const isMembership = (operator) => operator in MEMBERSHIPS;
export const actionOf = (rule) => ["hide", "boost", "pin"].find((action) => rule[action]);
export const filterOf = (rule) => rule.hide ?? rule.boost?.filter;
export const isComplete = (rule) => Boolean(rule.pin ? rule.pin.item_id : Object.keys(filterOf(rule)).length);
export const valueLabel = (field, value) => (field === "item_id" ? itemLabel(value) : String(value));

/** A filter as a list of {field, operator, value}, whichever short form it was written in. */
export function conditionsOf(filter) {
  return Object.entries(filter).flatMap(([field, given]) =>
    Object.entries(given.constructor === Object ? given : { in: given }).map(([operator, value]) => ({
      field,
      operator,
      value: isMembership(operator) ? [value].flat() : value,
    })),
  );
}

export function timeWords(time) {
  const [, sign, amount, unit] = /^now([+-])([\d.]+)([smhdw])$/.exec(time) ?? [];
  if (!sign) return time;
  return `${amount} ${UNITS[unit]}${amount === "1" ? "" : "s"} ${sign === "-" ? "ago" : "from now"}`;
}

export const joined = (parts, word) => parts.flatMap((part, index) => (index ? [word, part] : [part]));

function conditionWords({ field, operator, value }) {
  if (!isMembership(operator)) {
    const words = isNaN(value) ? TIME_COMPARISONS : COMPARISONS;
    return `${field} ${words[operator]} ${timeWords(value)}`;
  }
  const named = value.slice(0, VALUES_NAMED).map((one) => valueLabel(field, one));
  if (value.length > VALUES_NAMED) named.push(`${value.length - VALUES_NAMED} more`);
  return [`${fieldName(field)} ${MEMBERSHIPS[operator]} `, joined(named, " or ")];
}

const filterWords = (filter) => joined(conditionsOf(filter).map(conditionWords), " and ");

export function ruleWords(rule) {
  if (!isComplete(rule)) return rule.pin ? "Choose an item to pin" : `Choose what to ${actionOf(rule)}`;
  if (rule.pin) return ["Pin ", itemLabel(rule.pin.item_id), ` at place ${(rule.pin.position ?? 0) + 1}`];
  if (rule.hide) return ["Hide if ", filterWords(rule.hide)];
  const { by, filter } = rule.boost;
  return [`${by < 0 ? "Lower" : "Boost"} by ${short(Math.abs(by))} if `, filterWords(filter)];
}

export function statusOf({ from, until }, now = Date.now()) {
  if (until && Date.parse(until) <= now) return "Ended";
  return from && Date.parse(from) > now ? "Coming" : "Running";
}

export const statusBadge = (status) => badge(status, { Running: "good", Coming: "info", Unfinished: "warn" }[status]);

const DEFAULT_WORDS = {
  n: (n) => `${n} items`,
  lambda: (value) => `Lambda ${short(value)}`,
  novelty: (value) => `Novelty ${percent(value)}`,
  explore: (value) => `New items ${percent(value)}`,
  kind: (kind) => (kind === "alike" ? "Alternatives" : "Chosen together"),
  include_seen: (is) => (is ? "Seen items allowed" : "No seen items"),
  only_seen: (is) => is && "Only seen items",
  explain: (is) => is && "With reasons",
  fields: (names) => names.length > 0 && `Sends ${names.join(", ")}`,
  filter: (filter) => Object.keys(filter).length > 0 && ["Only if ", filterWords(filter)],
  max_per: (caps) =>
    Object.entries(caps).map(([field, most], index) => `${index ? ", " : "At most "}${most} per ${field}`),
  exclude: (ids) => ids.length > 0 && ruleWords({ hide: { item_id: ids } }),
  boost: (boosts) =>
    joined(
      boosts.map((boost) => ruleWords({ boost })),
      "; ",
    ),
  pin: (pins) =>
    joined(
      pins.map((pin) => ruleWords({ pin })),
      "; ",
    ),
};

/** Null for a default that says nothing. */
export function defaultWords(name, value) {
  const words = DEFAULT_WORDS[name]?.(value);
  return words?.length ? words : null;
}
