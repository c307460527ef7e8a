// Lets the browser in, opens the draft in the address, and switches between the two views.

import { call, explain, Refusal, takeToken } from "./api.js";
import "./background.js";
import "./basket.js";
import { banner, byId, go, parameter, prose } from "./dom.js";
import { adopt, draft } from "./draft.js";
import "./drafts.js";
import { refresh } from "./exchanges.js";
import { offerHelp } from "./help.js";

/** @param {unknown} error */
function report(error) {
  banner("bad", ...prose(explain(error)));
}

// Whatever an action throws is shown, so that none has to catch its own errors.
addEventListener("unhandledrejection", ({ reason }) => report(reason));
addEventListener("error", ({ error }) => report(error));

const root = document.documentElement;
root.style.colorScheme = localStorage.getItem("theme") ?? "";
byId("theme").onclick = () => {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.style.colorScheme = root.style.colorScheme ? "" : system === "dark" ? "light" : "dark";
  localStorage.setItem("theme", root.style.colorScheme);
};

function route() {
  const view = parameter("view") === "exchanges" ? "exchanges" : "selector";
  // Going back can lead to the address of a draft from before a branch or an import.
  if ((parameter("draft") ?? draft.id) !== draft.id) return location.reload();
  for (const each of ["selector", "exchanges"]) {
    byId(each).hidden = each !== view;
    byId(`to-${each}`).ariaCurrent = each === view ? "page" : null;
  }
  void refresh();
}

async function start() {
  takeToken();
  try {
    await offerHelp();
    const id = parameter("draft");
    adopt(id ? await call("GET", `drafts/${encodeURIComponent(id)}`) : draft);
  } catch (error) {
    if (error instanceof Refusal && error.reason === "unauthenticated") {
      byId("locked").hidden = false;
      byId("drafts").hidden = true;
      return addEventListener("hashchange", () => location.reload());
    }
    report(error);
    adopt(draft);
  }
  byId("to-selector").onclick = () => go({ view: null });
  byId("to-exchanges").onclick = () => go({ view: "exchanges" });
  addEventListener("hashchange", takeToken);
  addEventListener("popstate", route);
  route();
}

void start();
