// What both layouts' messages have in common: their ids, their blocks and their text.

import { ICON_WIDTH, UNREAD, codeBlockOf, inlineCodeOf, isCodeBlock, isPicture } from "./blocks.js";
import { all, first, is, mentions, outermost, precedes, selectors, shown, textOf, within } from "./dom.js";
import { bodyOf } from "./markdown.js";
import { filesOn, isSentFile } from "./tiles.js";

/** @import { Part } from "./types.d.ts" */

/**
 * The id that the page gives a message, on the element or inside it.
 * @param {Element} element
 * @param {string[]} attributes
 */
export function idOf(element, attributes) {
  for (const name of attributes) {
    const holder = element.hasAttribute(name) ? element : first(element, [`[${name}]`]);
    const id = holder?.getAttribute(name)?.trim().split(/\s+/).at(-1);
    if (id) return id;
  }
  return "";
}

/** @param {string} id */
export const isProvisional = (id) => mentions(id, selectors.page.provisional_words);

/**
 * Names the messages that the page leaves without an id. A reply is named after the message that
 * it follows, which holds on every read. A user's message has nothing so stable to go by.
 * @param {Part[]} parts
 * @param {number} position of their exchange among those mounted
 */
export function nameParts(parts, position) {
  let asked = { id: `unnamed-${position}`, provisional: true };
  let counts = { user: 0, answer: 0, commentary: 0 };
  for (const part of parts) {
    counts[part.kind] += 1;
    if (part.id === "") {
      part.id = `${asked.id}:${part.kind}-${counts[part.kind]}`;
      part.provisional = part.kind === "user" || asked.provisional;
    }
    if (part.kind === "user") [asked, counts] = [part, { user: 0, answer: 0, commentary: 0 }];
  }
}

/**
 * Adds, each in its place, the blocks of a reply that stand outside its messages: an image, a
 * canvas's editor, a frame.
 * @param {Part[]} parts
 * @param {Element} container
 * @param {Element[]} bars
 * @returns {Part[]}
 */
export function withEmbedded(parts, container, bars) {
  const { message, shell } = selectors;
  const taken = [...bars, ...parts.flatMap(({ kind, element, bodies }) => (kind === "user" ? [element] : bodies))];
  const question = parts[0]?.kind === "user" ? parts[0].element : null;
  /** @param {Element} block */
  const isEmbedded = (block) =>
    !taken.some((known) => known.contains(block) || block.contains(known)) &&
    (question === null || precedes(question, block)) &&
    !within(block, [...message.activity_header, ...shell.activity, ...shell.log]) &&
    (is(block, message.picture) ? isPicture(block) : block.localName !== "img" || block.clientWidth >= ICON_WIDTH);
  const blocks = outermost(shown(container, [...message.embedded, ...message.code_block, ...message.picture]).filter(isEmbedded));
  /** @type {Part[]} */
  const added = blocks.map((element) => ({ id: "", kind: "answer", provisional: false, element, bodies: [element], embedded: true }));
  return added.length === 0 ? parts : [...parts, ...added].sort((one, other) => (precedes(one.element, other.element) ? -1 : 1));
}

/**
 * The elements that hold the text of a user's message. One that is drawn as Markdown has
 * paragraphs and code outside the usual element.
 * @param {Element} bubble
 */
export function userBodies(bubble) {
  const { user_text, code_block, code } = selectors.message;
  const texts = outermost(besideFiles(bubble, user_text));
  const blocks = besideFiles(bubble, [...code_block, ...code, "p", "li", "table", "blockquote"]);
  return texts.length > 0 && blocks.every((block) => texts.some((text) => text.contains(block))) ? texts : [bubble];
}

/**
 * The matches in a user's message that are no part of a file's tile.
 * @param {Element} root
 * @param {string[]} list
 */
function besideFiles(root, list) {
  const files = filesOn(root);
  return all(root, list).filter((match) => !files.some((file) => file.contains(match)));
}

/** @param {Element} element */
const isUntyped = (element) => is(element, selectors.message.decoration) || isSentFile(element);

/** @param {Part} part */
export function contentOf({ kind, element, bodies }) {
  if (kind !== "user") {
    const text = bodies.map(bodyOf).filter(Boolean).join("\n\n");
    return { text, legible: text.includes(UNREAD) ? text.replaceAll(UNREAD, "") : null, plain: false, folded: false, files: 0 };
  }
  const { decoration, folded, code_block, inline_code } = selectors.message;
  const code = [...code_block, ...inline_code];
  const drawn = bodies.flatMap((body) => besideFiles(body, [...code, ":not(span, div, br, svg *)"]));
  const markup = drawn.filter((inner) => !is(inner, decoration));
  // A bubble that only sets code apart has kept the rest as it was typed.
  const asTyped = markup.every((inner) => within(inner, code));
  const text = bodies.map((body) => (markup.length === 0 ? textOf(body, isUntyped) : asTyped ? typedText(body) : bodyOf(body))).join("\n");
  return { text: text.trim(), plain: markup.length === 0, folded: first(element, folded) !== null, files: filesOn(element).length };
}

/**
 * @param {Node} node
 * @returns {string}
 */
function typedText(node) {
  if (node instanceof Text) return node.data;
  if (!(node instanceof Element) || isUntyped(node)) return "";
  // Three backticks within a line make a bare block, which goes on standing in that line.
  if (node.localName === "pre" && !first(node, ["div"]) && !textOf(node).includes("\n")) return textOf(node);
  if (isCodeBlock(node)) return `\n${codeBlockOf(node)}\n`;
  if (is(node, selectors.message.inline_code)) return inlineCodeOf(textOf(node));
  return node.localName === "br" ? "\n" : [...node.childNodes].map(typedText).join("");
}
