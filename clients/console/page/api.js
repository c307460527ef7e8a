// Calls to the console's server.

/** A cause with its remedy, as the command line would print it. */
export class Refusal extends Error {
  /** @param {{ reason: string, detail: string, remedy: string }} failure */
  constructor({ reason, detail, remedy }) {
    super(
      `${detail.charAt(0).toUpperCase()}${detail.slice(1).replace(/\.$/, "")}. ${remedy}`.trim(),
    );
    this.reason = reason;
  }
}

const UNREACHABLE = {
  reason: "console_unreachable",
  detail: "the console does not answer",
  remedy: "Start it again with `relay console`; this page can stay open.",
};

/** Moves the token from the link into this origin's storage, and so out of the address bar. */
export function takeToken() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token === null) return;
  localStorage.setItem("token", token);
  history.replaceState(null, "", location.pathname + location.search);
}

/**
 * @param {string} method
 * @param {string} path
 * @param {Blob | object} [body]
 * @param {(fraction: number) => void} [onUpload]
 * @returns {Promise<string>}
 */
export function text(method, path, body, onUpload) {
  // Unlike fetch, XMLHttpRequest tells how far an upload has got.
  const request = new XMLHttpRequest();
  request.open(method, `/api/${path}`);
  request.setRequestHeader("authorization", `Bearer ${localStorage.getItem("token")}`);
  request.setRequestHeader(
    "content-type",
    body instanceof Blob ? "application/octet-stream" : "application/json",
  );
  if (onUpload) request.upload.onprogress = ({ loaded, total }) => onUpload(loaded / total);
  request.send(body instanceof Blob ? body : JSON.stringify(body));
  return new Promise((resolve, reject) => {
    request.onerror = () => reject(new Refusal(UNREACHABLE));
    request.onload = () => {
      const answer = request.responseText;
      if (request.status === 200) resolve(answer);
      else if (answer.startsWith("{")) reject(new Refusal(JSON.parse(answer)));
      else
        reject(
          new Refusal({ reason: "bad_request", detail: answer || request.statusText, remedy: "" }),
        );
    };
  });
}

/** @type {(...request: Parameters<typeof text>) => Promise<any>} */
export async function call(...request) {
  return JSON.parse(await text(...request));
}

/** @param {unknown} error */
export function explain(error) {
  return error instanceof Error ? error.message : String(error);
}
