// Calls to the console's server.

import { sentences } from "./format.js";

/** A cause with its remedy, as the command line would print it. */
export class Refusal extends Error {
  /** @param {Failure} failure */
  constructor(failure) {
    super(sentences(failure));
    this.reason = failure.reason;
  }
}

export const UNREACHABLE = {
  reason: "console_unreachable",
  detail: "the console does not answer",
  remedy: "Start it again with `relay console`; this page can stay open.",
};

export const token = () => localStorage.getItem("token") ?? "";

/**
 * Moves the token from the link into this origin's storage, and so out of the address bar. A token
 * that the console refuses replaces nothing.
 * @returns {Promise<boolean>} False if the link had such a token.
 */
export async function takeToken() {
  const offered = new URLSearchParams(location.hash.slice(1)).get("token");
  if (offered === null) return true;
  history.replaceState(null, "", location.pathname + location.search);
  const headers = { authorization: `Bearer ${offered}` };
  const isGood = /^[!-~]+$/.test(offered) && (await fetch("/api/about", { headers })).ok;
  if (isGood) localStorage.setItem("token", offered);
  return isGood;
}

/**
 * @param {string} method
 * @param {string} path
 * @param {Blob | object} [body]
 * @param {(fraction: number) => void} [onUpload]
 * @returns {Promise<Blob>}
 */
export async function blob(method, path, body, onUpload) {
  // Unlike fetch, XMLHttpRequest tells how far an upload has got.
  const request = new XMLHttpRequest();
  const type = body instanceof Blob ? "application/octet-stream" : "application/json";
  request.open(method, `/api/${path}`);
  request.responseType = "blob";
  request.setRequestHeader("authorization", `Bearer ${token()}`);
  request.setRequestHeader("content-type", type);
  if (onUpload) request.upload.onprogress = ({ loaded, total }) => onUpload(loaded / total);
  request.send(body instanceof Blob ? body : JSON.stringify(body));
  await new Promise((resolve) => (request.onloadend = resolve));
  if (request.status === 200) return request.response;
  if (request.status === 0) throw new Refusal(UNREACHABLE);
  const answer = await request.response.text();
  const plain = { reason: "bad_request", detail: answer || request.statusText, remedy: "" };
  throw new Refusal(answer.startsWith("{") ? JSON.parse(answer) : plain);
}

/** @type {(...request: Parameters<typeof blob>) => Promise<any>} */
export async function call(...request) {
  return JSON.parse(await (await blob(...request)).text());
}

/** @param {unknown} error */
export function explain(error) {
  return error instanceof Error ? error.message : String(error);
}

/** @param {unknown} error */
export function reasonOf(error) {
  return error instanceof Refusal ? error.reason : "";
}
