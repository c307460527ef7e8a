// Dials Relay's browser carrier on this machine and runs its page script in ChatGPT tabs.

import { pair } from "./pair.js";
import { perform } from "./tabs.js";

/** @import { Pairing } from "./pair.js" */

const REDIAL_MS = 500;
/** After a refusal, which only a person can put right. */
const REFUSED_MS = 5_000;
/** Chrome ends a worker that has called no extension API for 30 seconds. */
const KEEP_AWAKE_MS = 20_000;

/**
 * Serves one connection until it closes.
 * @param {Pairing} pairing
 * @returns {Promise<boolean>} whether it was paired
 */
async function serve(pairing) {
  const socket = new WebSocket(`ws://${pairing.address}/extension`);
  const closed = new Promise((resolve) => socket.addEventListener("close", resolve));
  if (!(await Promise.race([pair(socket, pairing), closed.then(() => false)]))) {
    socket.close();
    return false;
  }
  socket.onmessage = async ({ data }) => {
    const { id, method, params } = JSON.parse(data);
    const answer = await perform(method, params, pairing).then(
      (result) => ({ id, result }),
      (error) => ({ id, error: { message: String(error?.message ?? error) } }),
    );
    socket.send(JSON.stringify(answer));
  };
  await closed;
  return true;
}

async function dial() {
  /** @type {Pairing} */
  const pairing = await (await fetch("pairing.json")).json();
  for (;;) {
    // Browsers hold back a WebSocket, for up to a minute, after several have failed. A fetch is
    // not held back, so one asks first whether the carrier is there.
    const probe = fetch(`http://${pairing.address}/`, { mode: "no-cors", cache: "no-store", credentials: "omit" });
    const listening = await probe.then(Boolean, () => false);
    const refused = listening && !(await serve(pairing));
    await new Promise((resolve) => setTimeout(resolve, refused ? REFUSED_MS : REDIAL_MS));
  }
}

// With these listeners Chrome starts the worker along with the browser, and again if it is ended.
chrome.runtime.onStartup.addListener(() => {});
chrome.alarms?.onAlarm.addListener(() => {});
chrome.alarms?.create({ periodInMinutes: 0.5 });
setInterval(() => chrome.runtime.getPlatformInfo(), KEEP_AWAKE_MS);
dial();
