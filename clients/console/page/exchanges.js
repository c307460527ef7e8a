// The live list of exchanges. It asks again every second while it is on the screen.

import { call, explain, Refusal } from "./api.js";
import { button, byId, div, fill, go, h, p, parameter, prose, span, when, words } from "./dom.js";
import { describe, pill } from "./exchange.js";

const PAUSE = 1000;
const PAGE = 100;
const MAX_LISTED = 1000;

const unfinished = /** @type {HTMLInputElement} */ (byId("unfinished"));
let limit = PAGE;
let timer = 0;
/** Rises with each refresh, so that a slow answer cannot replace a newer one. */
let round = 0;
/** What each half shows. A half is drawn again only when that changes. */
const drawn = { list: "", detail: "", revision: "" };

export async function refresh() {
  clearTimeout(timer);
  const own = ++round;
  if (byId("exchanges").hidden || document.hidden) return;
  const [id, caller] = [parameter("exchange"), parameter("caller") ?? ""];
  const name = JSON.stringify([id, caller]);
  const seen = drawn.detail === name ? `&seen=${drawn.revision}` : "";
  byId("exchanges").dataset.pane = id ? "detail" : "listing";
  const [list, detail] = await Promise.allSettled([
    call("GET", `exchanges?limit=${limit}&unfinished=${unfinished.checked}`),
    id && call("GET", `exchange?${new URLSearchParams({ id, caller })}${seen}`),
  ]);
  if (own !== round) return;
  timer = setTimeout(refresh, PAUSE);

  const listed = list.status === "fulfilled" ? list.value : [];
  draw("list", JSON.stringify([listed, name]), () => rows(listed, id, caller));
  const failure = [list, detail].find((outcome) => outcome.status === "rejected");
  if (failure) {
    if (!id) byId("exchanges").dataset.pane = "detail";
    draw("detail", explain(failure.reason), () => [outage(failure.reason)]);
  } else if (!id) {
    draw("detail", "none", () => [
      p("empty", "Choose an exchange to see its timeline, reply and receipt."),
    ]);
  } else if (detail.status === "fulfilled" && detail.value) {
    Object.assign(drawn, { detail: name, revision: detail.value.exchange.revision });
    fill(byId("detail"), ...describe(detail.value));
  }
}

/**
 * @param {"list" | "detail"} half
 * @param {string} what
 * @param {() => import("./dom.js").Child[]} content
 */
function draw(half, what, content) {
  if (drawn[half] !== (drawn[half] = what)) fill(byId(half), ...content());
}

/**
 * @param {Summary[]} exchanges
 * @param {string | null} id
 * @param {string} owner Empty for the console's own caller.
 */
function rows(exchanges, id, owner) {
  const entries = exchanges.map((exchange) => {
    const { exchange_id, caller, binding, kind, state, reason, create_time } = exchange;
    const about = [
      kind === "steer" && "Steer",
      state !== "completed" && words(reason),
      exchange_id,
    ];
    const content = [
      h("strong", { class: "clip" }, binding),
      pill(state),
      span("muted small clip", about.filter(Boolean).join(" · ")),
      span("muted small", when(create_time)),
    ];
    return button(content, () => go({ exchange: exchange_id, caller }), {
      class: "entry",
      "aria-current": `${exchange_id === id && (!owner || owner === caller)}`,
      "data-key": `${caller} ${exchange_id}`,
    });
  });
  const more = () => ((limit += PAGE), refresh());
  return [
    ...entries,
    entries.length === 0 && p("empty", "No exchanges to show."),
    entries.length === limit &&
      limit < MAX_LISTED &&
      button("Show older ones", more, { class: "quiet", "data-key": "more" }),
  ];
}

/** @param {unknown} error */
function outage(error) {
  const stopped = error instanceof Refusal && error.reason === "not_running";
  const start = button("Start Relay", () => call("POST", "connect").then(refresh), {
    class: "primary",
  });
  const all =
    parameter("exchange") && button("All exchanges", () => go({ exchange: null, caller: null }));
  const why = h("p", {}, ...prose(explain(error)));
  return div("empty", why, stopped ? start : all);
}

unfinished.onchange = refresh;
document.addEventListener("visibilitychange", refresh);
