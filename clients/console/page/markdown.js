// Builds a model's Markdown from the steps that the console's server has parsed it into.
//
// Only the elements named here are ever made, and none of them loads or runs anything.

import { button, div, h, span } from "./dom.js";
import { copy } from "./notices.js";

/** What is nested deeper joins its parent, so that a text cannot squeeze itself out of sight. */
const DEEPEST = 24;

const PLAIN = /** @type {const} */ ([
  "p",
  "blockquote",
  "ul",
  "li",
  "tr",
  "em",
  "strong",
  "del",
  "code",
  "hr",
]);

/** @param {Steps} steps */
export function markdown(steps) {
  const root = div("");
  const open = [root];
  for (const step of steps) {
    const parent = open.at(-1) ?? root;
    if (step === null) open.pop();
    else if (typeof step === "string") parent.append(step);
    else if (open.length > DEEPEST) open.push(parent);
    else {
      const [outer, inner = outer] = element(...step);
      parent.append(outer);
      open.push(inner);
    }
  }
  return [...root.childNodes];
}

/**
 * @param {string} name
 * @returns {[HTMLElement, HTMLElement?]} The element, and the one within it that takes the content.
 */
function element(name, detail = "") {
  switch (name) {
    // Real headings would mix with the page's own in a screen reader's outline.
    case "heading":
      return [h("p", { class: `title level-${detail}` })];
    case "ol":
      return [h("ol", { start: detail })];
    case "th":
    case "td":
      return [h(name, { class: detail })];
    case "table": {
      const table = h("table");
      return [h("div", { class: "wide", tabindex: "0" }, table), table];
    }
    case "pre":
      return codeBlock(detail);
    case "link":
    case "image":
      return outsideLink(detail, name === "image");
    default:
      return [h(PLAIN.find((tag) => tag === name) ?? "span")];
  }
}

/**
 * @param {string} language
 * @returns {[HTMLElement, HTMLElement]}
 */
function codeBlock(language) {
  const code = h("pre", { class: "wide", tabindex: "0", dir: "ltr" });
  // A redraw may have kept an older element in this one's place.
  const copyCode = (/** @type {MouseEvent} */ { target }) =>
    copy(/** @type {Element} */ (target).closest(".code")?.lastChild?.textContent ?? "");
  const tool = button("Copy code", copyCode, { class: "quiet small" });
  return [div("code", div("line", span("grow clip muted small", language), tool), code), code];
}

/**
 * A link always shows where it leads. One into the console itself, or that is not to the web, is
 * only text.
 * @param {string} destination
 * @param {boolean} isImage
 * @returns {[HTMLElement, HTMLElement]}
 */
function outsideLink(destination, isImage) {
  const url = URL.parse(destination);
  const isWeb = url && ["http:", "https:"].includes(url.protocol) && url.port !== location.port;
  const label = span("", isImage && "Image: ");
  const place = span("muted", ` (${isWeb ? url.host : destination})`);
  const attributes = { href: url?.href, target: "_blank", rel: "noopener noreferrer" };
  return [span("", isWeb ? h("a", attributes, label) : label, place), label];
}
