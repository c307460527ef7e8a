// Markdown made from a rendered message.

import { UNREAD, codeBlockOf, holdsPicture, inlineCodeOf, isCodeBlock, isPicture, keptSource } from "./blocks.js";
import { all, first, is, selectors, textOf, within } from "./dom.js";
import { isSentFile } from "./tiles.js";

const BLOCK_TAGS = /^(p|div|section|article|figure|details|h[1-6]|ul|ol|li|blockquote|pre|table|hr)$/;

/**
 * An element that holds a message's text, or is one block of a reply.
 * @param {Element} body
 */
export const bodyOf = (body) => (body.localName === "img" ? imageOf(body) : blockOf(body));

/**
 * @param {Element} parent
 * @param {string} [gap] what stands between two blocks
 */
function markdownOf(parent, gap = "\n\n") {
  /** @type {string[]} */
  const blocks = [];
  let line = "";
  const endLine = () => {
    // Where the page shows white space as it stands, indentation is part of the text.
    const indented = /^[ \t]+\S/m.test(line) && /^(pre|pre-wrap|break-spaces)$/.test(getComputedStyle(parent).whiteSpace);
    blocks.push(indented ? line.replace(/^\s*\n/, "").trimEnd() : line.replaceAll(/ *\n */g, "\n").trim());
    line = "";
  };
  for (const child of parent.childNodes) {
    if (child instanceof Element && isBlock(child)) {
      endLine();
      blocks.push(blockOf(child));
    } else {
      line += inlineOf(child, line);
    }
  }
  endLine();
  return blocks.filter(Boolean).join(gap);
}

/** @param {Element} element */
function isBlock(element) {
  const { code_block, code, display_maths, decoration } = selectors.message;
  if (is(element, decoration) || isSentFile(element)) return false;
  if (BLOCK_TAGS.test(element.localName) || is(element, display_maths) || isCodeBlock(element)) return true;
  return element.childElementCount > 0 && all(element, [...code_block, ...code]).some(isCodeBlock);
}

/**
 * @param {Element} element
 * @returns {string}
 */
function blockOf(element) {
  const tag = element.localName;
  if (isCodeBlock(element)) return codeBlockOf(element);
  const kept = keptSource(element);
  if (kept) return kept.trimEnd();
  if (isPicture(element)) return UNREAD;
  if (is(element, selectors.message.display_maths)) return `\\[\n${texOf(element)}\n\\]`;
  if (/^h[1-6]$/.test(tag)) return `${"#".repeat(Number(tag[1]))} ${markdownOf(element, " ")}`;
  if (tag === "hr") return "---";
  if (tag === "ul" || tag === "ol") return listOf(element);
  if (tag === "blockquote") return markdownOf(element).replaceAll(/^(.?)/gm, (_, start) => (start ? `> ${start}` : ">"));
  if (element instanceof HTMLTableElement) return tableOf(element);
  return markdownOf(element);
}

/** @param {Element} list */
function listOf(list) {
  const footnotes = within(list, ["[data-footnotes]"]);
  const start = list instanceof HTMLOListElement ? list.start : null;
  const items = [...list.children].map((item, n) => {
    const marker = footnotes ? `[^${n + 1}]: ` : start === null ? "- " : `${start + n}. `;
    const text = markdownOf(item, all(item, [":scope > p"]).length > 1 ? "\n\n" : "\n");
    return marker + text.replaceAll(/\n(?=.)/g, `\n${" ".repeat(footnotes ? 4 : marker.length)}`);
  });
  return items.join("\n");
}

/** @param {HTMLTableElement} table */
function tableOf(table) {
  /** @param {Element} cell */
  const cellOf = (cell) => markdownOf(cell, " ").replaceAll("|", "\\|").replaceAll("\n", "<br>");
  const [head = [], ...body] = [...table.rows].map((row) => [...row.cells].map(cellOf));
  return [head, head.map(() => "---"), ...body].map((cells) => `| ${cells.join(" | ")} |`).join("\n");
}

/** @param {Element} formula */
const texOf = (formula) => (first(formula, selectors.message.tex)?.textContent ?? textOf(formula)).trim();

/**
 * @param {Node} node
 * @param {string} before what its line holds so far
 * @returns {string}
 */
function inlineOf(node, before) {
  if (node instanceof Text) {
    // The page writes a newline after each <br>, which is the same break.
    return escapeMarks(before.endsWith("\n") ? node.data.replace(/^\n/, "") : node.data, /(^|\n)\s*$/.test(before.slice(-8)));
  }
  const { decoration, inline_code, maths, display_maths, bold } = selectors.message;
  if (!(node instanceof Element) || isSentFile(node)) return "";
  if (isPicture(node) || (is(node, decoration) && holdsPicture(node))) return UNREAD;
  if (is(node, decoration)) return node.localName === "button" ? all(node, ["img"]).map(imageOf).join("") : "";
  if (is(node, display_maths)) return `\\[${texOf(node)}\\]`;
  if (is(node, maths)) return `\\(${texOf(node)}\\)`;
  if (is(node, inline_code)) return inlineCodeOf(textOf(node));
  if (node.localName === "br") return "\n";
  if (node.localName === "img") return imageOf(node);
  if (node instanceof HTMLInputElement) return node.type !== "checkbox" ? "" : node.checked ? "[x]" : "[ ]";

  const tail = before.slice(-8);
  const inner = [...node.childNodes].reduce((text, child) => text + inlineOf(child, text || tail), "");
  if (node.localName === "a") return linkOf(node, inner);
  if (is(node, bold)) return emphasise(inner, "**");
  if (is(node, ["em", "i"])) return emphasise(inner, "*");
  if (is(node, ["del", "s"])) return emphasise(inner, "~~");
  return inner;
}

/**
 * Escapes only what would otherwise be read as Markdown, so that prose stays readable.
 * @param {string} text
 * @param {boolean} opensLine
 */
function escapeMarks(text, opensLine) {
  const escaped = text.replaceAll(/`|\\(?=[!-/:-@[-`{-~])|(?<! )\*|\*(?! )|(?<![\p{L}\p{N}])_|\](?=\()|<(?=[a-z/])/giu, "\\$&");
  return opensLine ? escaped.replace(/^(\s*)(#+ |[-+] |>)/, "$1\\$2") : escaped;
}

/** @type {(text: string, mark: string) => string} */
const emphasise = (text, mark) => text.replace(/\S(.*\S)?/s, (words) => mark + words + mark);

/** @param {string} url */
const destination = (url) => (/[\s()]/.test(url) ? `<${url}>` : url);

/** @param {Element} image */
function imageOf(image) {
  const [alt, src] = [image.getAttribute("alt") ?? "", image.getAttribute("src") ?? ""];
  const icon = within(image, selectors.message.citation);
  return icon || !(alt || src) ? "" : `![${alt.replaceAll(/[[\]]/g, "\\$&")}](${destination(src)})`;
}

/**
 * @param {Element} link
 * @param {string} label
 */
function linkOf(link, label) {
  const href = link.getAttribute("href");
  if (link.hasAttribute("data-footnote-ref")) return `[^${label}]`;
  if (!href) return label;
  // The page makes a link of a bare address, and puts in front what that lacks.
  const text = textOf(link);
  if ([text, `mailto:${text}`].includes(href) || (text.startsWith("www.") && href === `http://${text}`)) return text;
  // A citation's pill goes on to count the other sources behind it.
  const name = is(link, selectors.message.citation) ? label.replace(/\+\d+.*/s, "") : label;
  return `[${name}](${destination(href)})`;
}
