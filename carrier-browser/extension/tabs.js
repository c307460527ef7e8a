// All that the carrier can ask of the extension. It can run only the scripts packed with it.

/** @import { Pairing } from "./pair.js" */

/**
 * Firefox's `chrome` gives no promises to a version 2 extension.
 * @type {typeof chrome}
 */
const api = Reflect.get(globalThis, "browser") ?? chrome;

/**
 * The tabs that we keep from being discarded, and that the user had not exempted already.
 * @type {Set<number>}
 */
const kept = new Set();

/**
 * @param {string} method
 * @param {{ tab: number, request: string }} params
 * @param {Pairing} pairing
 */
export async function perform(method, { tab, request }, { origin, build }) {
  if (method === "tabs") {
    // A tab's address is visible only where the extension has rights.
    const tabs = await api.tabs.query({});
    return tabs.filter(({ url }) => url?.startsWith(`${origin}/`)).map(({ id, url, discarded }) => ({ id, url, discarded }));
  }
  if (method === "release") {
    if (kept.delete(tab)) await api.tabs.update(tab, { autoDiscardable: true });
    return null;
  }
  const { autoDiscardable, discarded, frozen } = await api.tabs.get(tab);
  if (method === "hold") {
    if (autoDiscardable) kept.add(tab);
    await api.tabs.update(tab, { autoDiscardable: false });
    return null;
  }
  // A script given to such a tab would wait until someone looks at it. The carrier knows these words.
  if (discarded) throw new Error("discarded");
  if (frozen) throw new Error("frozen");
  const injection = { target: { tabId: tab }, injectImmediately: true };
  if (method === "lend_clipboard") {
    await api.scripting.executeScript({ ...injection, files: ["clipboard.js"], world: "MAIN" });
    return null;
  }
  const call = async () => {
    const [frame] = await api.scripting.executeScript({ ...injection, func: enter, args: [build, request] });
    return frame?.result;
  };
  let answer = await call();
  // Only `false` proves that nothing ran, so only then may the call be made again.
  if (answer === false) {
    await api.scripting.executeScript({ ...injection, files: ["page.js"] });
    answer = await call();
  }
  if (typeof answer !== "string") throw new Error("the page went away during the call");
  return answer;
}

/**
 * Runs in the tab, beside the page script if that has been injected.
 * @param {string} name
 * @param {string} request
 * @returns {Promise<string> | false}
 */
function enter(name, request) {
  return Reflect.get(globalThis, name)?.(request) ?? false;
}
