// Markdown made from a rendered message.

import { all, first, is, selectors, textOf, within } from "./dom.js";

const BLOCK_TAGS = /^(p|div|section|article|figure|details|h[1-6]|ul|ol|li|blockquote|pre|table|hr)$/;

/**
 * @param {Element} parent
 * @param {string} [gap] what stands between two blocks
 */
export function markdownOf(parent, gap = "\n\n") {
  /** @type {string[]} */
  const blocks = [];
  let line = "";
  const endLine = () => {
    blocks.push(line.replaceAll(/ *\n */g, "\n").trim());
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
  const { code_block, display_maths, decoration } = selectors.message;
  const block = BLOCK_TAGS.test(element.localName) || is(element, [...code_block, ...display_maths]);
  return block && !is(element, decoration);
}

/**
 * @param {Element} element
 * @returns {string}
 */
function blockOf(element) {
  const tag = element.localName;
  if (is(element, selectors.message.code_block)) return codeBlockOf(element);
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

/** @param {Element} block */
function codeBlockOf(block) {
  const { code, code_line, decoration } = selectors.message;
  const source = first(block, code) ?? block;
  const rows = all(source, code_line).map((row) => textOf(row).replace(/\n$/, ""));
  const text = rows.length > 0 ? rows.join("\n") : textOf(source).replace(/\n$/, "");
  // All that the block says besides its code and its buttons is the language's name.
  const header = source === block ? "" : textOf(block, (element) => element === source || is(element, decoration));
  const language = /language-(\S+)/.exec(source.className)?.[1] ?? header.trim().toLowerCase();
  const fence = fenceFor(text, 3);
  return `${fence}${/^[\w+#.-]+$/.test(language) ? language : ""}\n${text}\n${fence}`;
}

/**
 * More backticks than `code` has in a row.
 * @param {string} code
 * @param {number} least
 */
function fenceFor(code, least) {
  return "`".repeat((code.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length + 1), least));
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
  if (!(node instanceof Element)) return "";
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

/** @param {string} code */
function inlineCodeOf(code) {
  const fence = fenceFor(code, 1);
  const pad = /^`|`$/.test(code) ? " " : "";
  return fence + pad + code + pad + fence;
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
  if (href === textOf(link)) return href;
  // A citation's pill goes on to count the other sources behind it.
  const name = is(link, selectors.message.citation) ? label.replace(/\+\d+.*/s, "") : label;
  return `[${name}](${destination(href)})`;
}
