// Routing: which conversation the address names, and which pane is the rendered one.

import { Pane } from "./pane.js";

const ROUTE = /\/(c|share)\/(WEB:|local-chatgpt:)?([0-9a-f-]{36})$/;
const panes = /** @type {HTMLElement} */ (document.getElementById("panes"));

/** @type {Pane | undefined} */
let current;

function route() {
  const [, kind, prefix = "", id] = ROUTE.exec(decodeURIComponent(location.pathname)) ?? [];
  if (current?.id !== id) {
    current?.leave();
    current = id ? new Pane(id, panes, navigate) : undefined;
  }
  current?.address(prefix, kind === "share");
}

/** @param {string} path */
function navigate(path) {
  history.pushState(null, "", path);
  route();
}

addEventListener("popstate", route);
route();
