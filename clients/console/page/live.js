// What the console pushes, and how fresh it is.
//
// A view is a function that draws everything it shows, and gets its data from `watch`. The topics
// that one drawing asked for are the ones that the console is then told to push.

import { call, reasonOf, token, UNREACHABLE } from "./api.js";

/** The console sends something every two seconds. */
const SILENCE = 5000;
const RECONNECT_PAUSE = 1000;

/**
 * @template Data
 * @typedef {object} Live
 * @property {Data | null} data The newest that has come, however old.
 * @property {Failure | null} refusal Why there can be none, as for an unknown id.
 * @property {Outage | null} outage Why it is not being kept up to date.
 */
/** @typedef {{ failure: Failure, since: string | number | null }} Outage */

/** @type {Map<string, Live<any> & { topic: string }>} */
let slots = new Map();
/** @type {typeof slots} */
let earlierSlots = new Map();
/** @type {WebSocket | null} */
let socket = null;
/** @type {Outage | null} */
let consoleOutage = null;
/** @type {number | null} */
let heard = null;
let silenceTimer = 0;
let signOfLife = Promise.withResolvers();
let told = "";
let draw = () => {};
let isDrawDue = false;
let isPointerDown = false;

/**
 * A topic's state. A slot keeps its data when it is given another topic, as a longer list is.
 * @template {keyof Topics} Kind
 * @param {Kind} kind
 * @param {object} which What is shown.
 * @param {object} [extent] How much of it.
 * @returns {Live<Topics[Kind]>}
 */
export function watch(kind, which = {}, extent = {}) {
  const [name, topic] = [{}, extent].map((more) => JSON.stringify({ kind, ...which, ...more }));
  const known = slots.get(`${name}`) ?? earlierSlots.get(`${name}`);
  const slot = Object.assign(known ?? { data: null, refusal: null, outage: null }, { topic });
  slots.set(`${name}`, /** @type {typeof slot & { topic: string }} */ (slot));
  return { ...slot, outage: consoleOutage ?? slot.outage };
}

/** Why some of what has been drawn may be out of date, if it may. */
export function outage() {
  return consoleOutage ?? [...slots.values()].find((slot) => slot.outage)?.outage ?? null;
}

/** Resolves when the console is next heard from. */
export const whenConsoleAnswers = () => signOfLife.promise;

/** Draws now, as after something that the user did. */
export function redraw() {
  [isDrawDue, earlierSlots, slots] = [false, slots, new Map()];
  draw();
  // A hidden tab asks for nothing, so that no host is read for nobody.
  const wanted = JSON.stringify(document.hidden ? [] : [...slots.values()].map((it) => it.topic));
  if (socket?.readyState === WebSocket.OPEN && wanted !== told) socket.send((told = wanted));
}

/** Nothing moves between the press of a button and its release. */
export function redrawSoon() {
  isDrawDue = true;
  setTimeout(() => isDrawDue && !isPointerDown && redraw());
}

/** @param {() => void} drawPage */
export function start(drawPage) {
  draw = drawPage;
  connect();
  redraw();
}

function connect() {
  socket = new WebSocket(`ws://${location.host}/api/live`, ["relay", token()]);
  told = "[]";
  socket.onopen = redrawSoon;
  socket.onmessage = ({ data }) => hear(JSON.parse(data));
  socket.onclose = reconnect;
}

/** A WebSocket does not tell why it failed, and a plain call does. */
async function reconnect() {
  lose(consoleOutage?.failure ?? UNREACHABLE);
  await new Promise((resolve) => setTimeout(resolve, RECONNECT_PAUSE));
  try {
    await call("GET", "about");
    connect();
  } catch (error) {
    const remedy = "Run `relay console`, and open the link that it prints.";
    const shutOut = { reason: "locked", detail: "this browser is no longer let in", remedy };
    lose(reasonOf(error) === "unauthenticated" ? shutOut : UNREACHABLE);
    void reconnect();
  }
}

/** @param {Failure} failure */
function lose(failure) {
  if (consoleOutage?.failure.reason === failure.reason) return;
  consoleOutage = { failure, since: heard };
  redrawSoon();
}

/** @param {{ topic?: string, data?: unknown, failure?: Failure, is_outage?: boolean, since?: string }} message */
function hear({ topic, data, failure, is_outage, since = "" }) {
  heard = Date.now();
  clearTimeout(silenceTimer);
  silenceTimer = setTimeout(() => lose(UNREACHABLE), SILENCE);
  signOfLife.resolve(null);
  signOfLife = Promise.withResolvers();
  if (consoleOutage || topic) redrawSoon();
  consoleOutage = null;
  for (const slot of [...slots.values()].filter((slot) => slot.topic === topic)) {
    const outage = failure && is_outage ? { failure, since: since || null } : null;
    const refusal = failure && !is_outage ? failure : null;
    Object.assign(slot, { data: outage ? slot.data : (data ?? null), outage, refusal });
  }
}

addEventListener("pointerdown", () => (isPointerDown = true), true);
// A menu that a press opens may swallow its release, so a move with no button down counts as one.
for (const name of /** @type {const} */ (["pointerup", "pointercancel", "pointermove"])) {
  addEventListener(name, (event) => {
    if (!isPointerDown || (name === "pointermove" && event.buttons)) return;
    isPointerDown = false;
    if (isDrawDue) redrawSoon();
  });
}
document.addEventListener("visibilitychange", redraw);
