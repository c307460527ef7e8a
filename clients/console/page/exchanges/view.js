// The Exchanges view: a list to search and filter, and one exchange in full.

import { go, link, parameter, toExchange } from "../address.js";
import { button, byId, h, p, span } from "../dom.js";
import { dotted, when, words } from "../format.js";
import { absence, makeOneStop } from "../lists.js";
import { redrawSoon, watch } from "../live.js";
import { fill } from "../patch.js";
import { describe } from "./detail.js";
import { pill } from "./state.js";

const PAGE = 50;
const MOST_ROWS = 1000;
const TYPING_PAUSE = 150;
/** Rows keep their places until the pointer has rested this long. */
const POINTER_REST = 600;

const list = byId("list");
const filters = /** @type {HTMLFormElement} */ (byId("filters"));
const fields = /** @type {HTMLInputElement[]} */ ([...filters.querySelectorAll("[name]")]);
/** @type {{ query: string, limit: number, rows: Row[] }} */
let shown = { query: "", limit: PAGE, rows: [] };
let shownDetail = "";
let typingTimer = 0;
let restTimer = 0;

export function drawExchanges() {
  const [id, caller] = [parameter("exchange"), parameter("caller")];
  byId("exchanges").dataset.pane = id ? "detail" : "listing";
  if (!typingTimer) fields.forEach((field) => (field.value = parameter(field.name)));
  const names = watch("bindings").data ?? [];
  fill(byId("binding-names"), ...names.map(({ name }) => h("option", { value: name })));

  const detail = id ? watch("exchange", { id, caller }) : null;
  const hint = p("empty", "Choose an exchange to see its reply, timeline and receipt.");
  const back = link({ exchange: null, caller: null }, { class: "back" }, "← All");
  const content = detail?.data
    ? describe(detail.data, detail.outage)
    : [detail ? absence(detail) : hint];
  if (shownDetail !== (shownDetail = `${caller} ${id}`)) byId("detail").scrollTop = 0;
  fill(byId("detail"), back, ...content);
  drawList(id, caller || detail?.data?.exchange.caller);
  return id;
}

/**
 * @param {string} id
 * @param {string | undefined} owner
 */
function drawList(id, owner) {
  const [search, binding, caller, state, label] = ["search", "binding", "by", "state", "label"].map(
    (name) => parameter(name).trim(),
  );
  const which = { search, binding, caller, state, label };
  const query = JSON.stringify(which);
  if (shown.query !== query) shown = { query, limit: PAGE, rows: [] };
  const live = watch("exchanges", which, { limit: shown.limit });
  if (!live.data) return fill(list, absence(live));

  const { rows, has_more, is_searching } = live.data;
  const held = shown.rows.map((old) => rows.find((row) => keyOf(row) === keyOf(old)) ?? old);
  shown.rows = restTimer && held.length > 0 ? held : rows;
  const none = Object.values(which).some(Boolean) ? "No exchange matches." : "No exchanges yet.";
  const more = () => ((shown.limit += PAGE), stopHolding());
  const older =
    shown.limit < MOST_ROWS
      ? button("Show older ones", more, { class: "entry" })
      : p("muted small", `These are the newest ${MOST_ROWS}. Search or filter to find others.`);
  fill(
    list,
    ...shown.rows.map((row) => entry(row, row.exchange_id === id && row.caller === owner)),
    is_searching ? p("muted small", "Searching older ones…") : has_more && older,
    rows.length === 0 && !is_searching && p("empty", none),
  );
  makeOneStop(list);
}

/** @param {Row} row */
const keyOf = (row) => `${row.caller} ${row.exchange_id}`;

/**
 * @param {Row} row
 * @param {boolean} isOpen
 */
function entry(row, isOpen) {
  const { exchange_id, caller, binding, kind, state, reason, create_time, preview, pruned } = row;
  const why = state !== "completed" && reason !== state && words(reason);
  return link(
    toExchange(row),
    { class: "entry", "data-key": keyOf(row), "aria-current": `${isOpen}` },
    h("strong", { class: "clip", dir: "auto" }, pruned ? "(pruned)" : preview?.request),
    pill(state),
    span("small clip", dotted(kind === "steer" && "Steer", `${caller} → ${binding}`, why)),
    span("muted small", when(create_time)),
    span("muted small mono clip whole", exchange_id),
  );
}

function stopHolding() {
  clearTimeout(restTimer);
  restTimer = 0;
  redrawSoon();
}

function applyFilters() {
  clearTimeout(typingTimer);
  typingTimer = 0;
  go(Object.fromEntries(fields.map((field) => [field.name, field.value])), "replaceState");
}

list.onpointermove = () => {
  clearTimeout(restTimer);
  restTimer = setTimeout(stopHolding, POINTER_REST);
};
list.onpointerleave = stopHolding;
filters.oninput = ({ target }) => {
  if (target instanceof HTMLSelectElement) return applyFilters();
  clearTimeout(typingTimer);
  typingTimer = setTimeout(applyFilters, TYPING_PAUSE);
};
filters.onkeydown = (event) => {
  if (event.key !== "Enter" || event.isComposing) return;
  applyFilters();
  list.querySelector("a")?.focus();
};
