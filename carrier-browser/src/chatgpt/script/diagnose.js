// Which parts of the page still match the selectors, and the page's structure without its text.

import { findComposer, hasDraft, sendButton, showsStop } from "./composer.js";
import { selectors, shown } from "./dom.js";
import { noticeOn, says, showsError } from "./notices.js";
import { showsUnknownLabel } from "./status.js";
import { readThread, withoutUuids } from "./thread.js";

const STRUCTURAL = new Set(["class", "role", "type", "contenteditable", "data-testid", "data-state"]);

/** The entries that are not valid CSS, as `table.key`. */
export function brokenSelectors() {
  const probe = document.createDocumentFragment();
  /** @param {[string, string | string[]]} entry */
  const isBroken = ([key, value]) => {
    const list = [value].flat().filter(Boolean);
    try {
      if (!/_(words|labels)$/.test(key)) list.forEach((item) => probe.querySelector(key.includes("_attribute") ? `[${item}]` : item));
      return false;
    } catch {
      return true;
    }
  };
  return Object.entries(selectors).flatMap(([table, entries]) =>
    Object.entries(/** @type {Record<string, string | string[]>} */ (entries)).filter(isBroken).map(([key]) => `${table}.${key}`),
  );
}

/** @param {{ structure: boolean }} call */
export function diagnose({ structure }) {
  const thread = readThread();
  const composer = findComposer();
  const parts = thread.exchanges.flatMap((exchange) => exchange.parts);
  const newest = thread.exchanges.at(-1);
  /** @type {{ part: string, keys: string }[]} */
  const unmatched = [];
  /** @type {(missing: unknown, part: string, keys: string) => unknown} */
  const check = (missing, part, keys) => missing && unmatched.push({ part, keys });

  const { layout } = thread;
  if (!layout) {
    const inShell = shown(document, selectors.shell.exchange).length > 0;
    const inClassic = shown(document, selectors.classic.turn).length > 0;
    check(!inShell && !inClassic, "the turns", "shell.exchange or classic.turn");
    check(inShell || inClassic, "the user's messages", inShell ? "shell.user" : "classic.user");
  } else if (!showsStop() && !newest?.busy) {
    const answers = parts.filter(({ kind }) => kind === "answer");
    const asked = parts.filter(({ kind }) => kind === "user");
    check(asked.length === 0, "the user's messages", `${layout}.user`);
    check(asked.some(({ provisional }) => provisional), "the messages' ids", `${layout}.id_attributes`);
    check(answers.length === 0, "the replies", `${layout}.reply`);
    check(!newest?.finished, "the end of the last reply", layout === "shell" ? "shell.complete or shell.actions" : "classic.copy");
    const explained = !newest?.finished || showsError(newest) || says(newest, selectors.notice.stopped_words);
    check(!explained && showsUnknownLabel(newest), "the label after the last reply", "notice.harmless_words or notice.stopped_words");
  }
  const unsupported = shown(document, selectors.composer.other_editor).length > 0;
  check(!composer, unsupported ? "the composer, a Lexical editor" : "the composer", "composer.shell_editor or composer.classic_editor");
  if (composer) check(hasDraft(composer) && !sendButton(composer) && !showsStop(), "Send", `composer.${composer.layout}_send`);

  return {
    layout,
    composer: composer?.layout,
    messages: parts.length,
    gives_source: parts.some(({ kind, copy }) => kind === "answer" && copy),
    notice: noticeOn(thread),
    unmatched,
    structure: structure ? structureOf(document.body, JSON.stringify(selectors), "") : null,
  };
}

/**
 * An attribute keeps its value only where that cannot be anyone's words: it is structural, or the
 * selectors themselves mention the value or the `data-` attribute.
 * @param {Element} element
 * @param {string} known the selectors, as text
 * @param {string} indent
 * @returns {string}
 */
function structureOf(element, known, indent) {
  const tag = element.localName;
  const attributes = [...element.attributes].map(({ name, value }) => {
    const named = name.startsWith("data-") && new RegExp(`["[]${name.replaceAll(/[^\w-]/g, "")}[^\\w-]`).test(known);
    const kept = STRUCTURAL.has(name) || named || /^(true|false|)$/.test(value) || known.includes(`${name}=\\"${value}\\"`);
    const selected = name === "id" && known.includes(`#${value}`);
    return ` ${name}="${kept || selected ? withoutUuids(value).replaceAll("&", "&amp;").replaceAll('"', "&quot;") : "…"}"`;
  });
  const children = [...element.childNodes].map((child) => {
    if (child instanceof Text) return child.data.trim() === "" ? "" : `${indent} …\n`;
    const structural = child instanceof Element && !["script", "style"].includes(child.localName) && tag !== "svg";
    return structural ? structureOf(child, known, `${indent} `) : "";
  });
  return `${indent}<${tag}${attributes.join("")}>\n${children.join("")}${indent}</${tag}>\n`;
}
