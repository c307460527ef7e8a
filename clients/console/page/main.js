// Lets the browser in, and draws the view that the address names.

import { link, parameter, view } from "./address.js";
import { call, reasonOf, takeToken } from "./api.js";
import { drawConversations } from "./conversations/view.js";
import { button, byId, div, h, isForAField, prose } from "./dom.js";
import { drawExchanges } from "./exchanges/view.js";
import { sentences, when, words } from "./format.js";
import { outage, redraw, start } from "./live.js";
import { notice, report } from "./notices.js";
import { fill } from "./patch.js";
import { drawSelector, openSelector } from "./selector/view.js";

/** Each draws its view, and returns what the tab's title should name. */
const VIEWS = {
  conversations: drawConversations,
  exchanges: drawExchanges,
  selector: drawSelector,
};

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

document.addEventListener("keydown", (event) => {
  const search = byId(view()).querySelector("[data-search]");
  if (event.key !== "/" || isForAField(event) || !(search instanceof HTMLElement)) return;
  event.preventDefault();
  search.focus();
});

function draw() {
  const [shown, focused] = [view(), document.activeElement];
  const tabs = Object.keys(VIEWS).map((name) => {
    byId(name).hidden = name !== shown;
    const attributes = { class: "tab", "data-key": name, "aria-current": name === shown && "page" };
    return link({ view: name }, attributes, words(name));
  });
  fill(byId("views"), ...tabs);
  document.title = [VIEWS[shown](), words(shown), "Relay"].filter(Boolean).join(" · ");
  drawOutage();
  // On a narrow window, opening something hides the list that had the focus.
  if (focused && focused !== document.body && !focused.checkVisibility()) {
    const panes = /** @type {NodeListOf<HTMLElement>} */ (
      byId(shown).querySelectorAll("[tabindex='0']")
    );
    [...panes].find((pane) => pane.checkVisibility())?.focus();
  }
}

function drawOutage() {
  const trouble = outage();
  document.body.classList.toggle("stale", Boolean(trouble));
  if (!trouble) return fill(byId("outage"));
  const { failure, since } = trouble;
  const age = since && h("strong", {}, `What you see is from ${when(since)}. `);
  const startRelay = button("Start Relay", () => call("POST", "connect"), { class: "small" });
  const why = h("p", {}, age || null, ...prose(sentences(failure)));
  fill(byId("outage"), div("banner warn", why, failure.reason === "not_running" && startRelay));
}

async function enter() {
  const isLinkGood = await takeToken();
  try {
    const { has_model } = await call("GET", "about");
    await openSelector(parameter("draft"), has_model);
  } catch (error) {
    if (reasonOf(error) !== "unauthenticated") throw error;
    byId("locked").hidden = false;
    byId("bad-link").hidden = isLinkGood;
    return addEventListener("hashchange", () => location.reload());
  }
  const warn = () => notice("warn", "The link's token is wrong or cut off, so it was not used.");
  if (!isLinkGood) warn();
  addEventListener("hashchange", async () => (await takeToken()) || warn());
  addEventListener("popstate", redraw);
  start(draw);
}

void enter();
