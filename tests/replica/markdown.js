// Markdown as the site draws it. The source itself never enters the DOM.

import { Marked } from "marked";
import { h } from "preact";
import { button, copyButton, isShell } from "./parts.js";

/** @import { MarkedToken, Token, Tokens } from "marked" */
/** @import { ComponentChild } from "preact" */
/** @import { View } from "./types.d.ts" */

const parser = new Marked({
  extensions: [
    {
      name: "maths",
      level: "inline",
      start: (text) => text.search(/\\\(|\\\[/),
      tokenizer(text) {
        const [raw, inline, display] = /^\\\((.+?)\\\)|^\\\[(.+?)\\\]/s.exec(text) ?? [];
        return raw ? { type: "maths", raw, tex: (inline ?? display ?? "").trim(), display: !inline } : undefined;
      },
    },
  ],
});

/**
 * @param {View} view
 * @param {string} text
 * @returns {ComponentChild[]}
 */
export function markdown(view, text) {
  const shell = isShell(view.page);
  let codeBlocks = 0;

  /** @type {(tokens?: Token[]) => ComponentChild[]} */
  const all = (tokens = []) =>
    tokens.map((token) => ("tex" in token ? maths(token.tex, token.display) : one(/** @type {MarkedToken} */ (token))));

  /** @type {(tag: string, cells: Tokens.TableCell[]) => ComponentChild} */
  const row = (tag, cells) => h("tr", null, ...cells.map((cell) => h(tag, null, all(cell.tokens))));

  /** @type {(token: MarkedToken) => ComponentChild} */
  const one = (token) => {
    switch (token.type) {
      case "space":
      case "def":
        return null;
      case "paragraph":
        return h("p", null, all(token.tokens));
      case "heading":
        return h(`h${token.depth}`, null, all(token.tokens));
      case "blockquote":
      case "strong":
      case "em":
      case "del":
        return h(token.type, null, all(token.tokens));
      case "br":
      case "hr":
        return h(token.type, null);
      case "list":
        return h(token.ordered ? "ol" : "ul", { start: token.start || undefined }, all(token.items));
      case "list_item":
        return h("li", null, all(token.tokens));
      case "table": {
        const body = h("tbody", null, ...token.rows.map((cells) => row("td", cells)));
        const table = h("table", null, h("thead", null, row("th", token.header)), body);
        return h("div", null, table, copyButton(view, "Copy table", token.raw));
      }
      case "codespan":
        return shell
          ? h("span", { "data-markdown-copy": "", class: "InlineCode-r3PliC" }, token.text)
          : h("code", null, token.text);
      case "code":
        return shell ? shellCode(view, token, codeBlocks++) : classicCode(view, token);
      case "link":
        return link(shell, token.href, all(token.tokens));
      case "text":
        if (token.tokens) return all(token.tokens);
        return shell ? h("span", null, token.text) : token.text;
      default:
        return "text" in token ? token.text : token.raw;
    }
  };
  return all(parser.lexer(text));
}

/**
 * The formula stands three times over, as KaTeX writes it.
 * @param {string} tex
 * @param {boolean} display
 */
function maths(tex, display) {
  const glyphs = tex.replaceAll(/[\\^_{} ]/g, "");
  const annotation = h("annotation", { encoding: "application/x-tex" }, tex);
  const semantics = h("semantics", null, h("mrow", null, h("mi", null, glyphs)), annotation);
  const formula = h(
    "span",
    { class: "katex" },
    h("span", { class: "katex-mathml" }, h("math", { display: display ? "block" : undefined }, semantics)),
    h("span", { class: "katex-html", "aria-hidden": "true" }, glyphs),
  );
  return display ? h("span", { class: "katex-display" }, formula) : formula;
}

/**
 * @param {boolean} shell
 * @param {string} href
 * @param {ComponentChild} text
 */
function link(shell, href, text) {
  if (!href.includes("utm_source=chatgpt.com")) return h("a", { href }, text);
  if (shell) return h("a", { href, "data-testid": "chatgpt-citation" }, text);
  return h("span", { "data-testid": "webpage-citation-pill" }, h("a", { href }, h("span", null, text)));
}

/**
 * @param {View} view
 * @param {Tokens.Code} code
 */
function classicCode(view, { text, lang }) {
  const lines = text.split("\n").map((line, n) => [n > 0 && h("br", null), line && h("span", null, line)]);
  const controls = h("div", null, copyButton(view, "Copy", text), button(view, "other", "Run code", { text: "Run" }));
  const viewer = h("div", { class: "cm-scroller" }, h("div", { class: "cm-content" }, lines));
  return h("pre", null, h("div", null, h("div", null, h("div", null, languageName(lang)), controls), viewer));
}

/**
 * The blocks of one message take the shell's four shapes in turn. An SVG and a diagram are drawn
 * instead, and the page keeps the source only of the first.
 * @param {View} view
 * @param {Tokens.Code} code
 * @param {number} position
 */
function shellCode(view, { text, lang }, position) {
  const rows = text.split("\n").map((line) => h("div", { class: "cm-line" }, line || h("br", null)));
  const shapes = [
    h("div", { "data-code-block-source": "" }, h("code", null, h("span", null, text))),
    h("div", null, h("pre", null, h("code", null, text))),
    h("div", { class: "cm-content" }, rows),
  ];
  if (lang === "mermaid") return h("div", null, h("svg", { class: "diagram" }, h("rect", { width: 80, height: 40 })));
  if (lang === "svg") {
    const preview = h("div", { "data-code-block-preview-pane": lang }, h("img", { alt: "", width: 64, height: 64 }));
    return h("div", { "data-code-block": "true", "data-markdown-copy-text": text }, preview);
  }
  if (position % 4 === 3) {
    const name = h("div", { "data-markdown-copy": "exclude" }, languageName(lang), copyButton(view, "Copy", text));
    return h("div", { "data-markdown-copy": "code-block" }, name, h("div", null, h("code", { class: "pane" }, h("span", null, text))));
  }
  const header = h(
    "div",
    { "data-markdown-copy": "" },
    h("div", { class: "truncate" }, languageName(lang)),
    h("div", { "data-code-block-controls": "" }, copyButton(view, "Copy code", text)),
  );
  return h("div", { "data-code-block": "true", "data-markdown-copy": "" }, header, shapes[position % 4]);
}

const languageName = (lang = "") => lang.charAt(0).toUpperCase() + lang.slice(1);
