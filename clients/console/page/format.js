// Numbers, codes and times, in words.

/**
 * @param {number} number
 * @param {string} noun
 */
export function count(number, noun) {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}

/** @param {number} number */
export function bytes(number) {
  if (number < 1000) return count(number, "byte");
  return number < 1e6 ? `${(number / 1000).toFixed(1)} kB` : `${(number / 1e6).toFixed(1)} MB`;
}

/**
 * A code such as `not_sent`, as the start of a sentence.
 * @param {string} code
 */
export function words(code) {
  return code.charAt(0).toUpperCase() + code.slice(1).replace(/[_-]/g, " ");
}

/**
 * A cause and its remedy, as sentences.
 * @param {{ detail: string, remedy: string }} failure
 */
export function sentences({ detail, remedy }) {
  const cause = detail && `${detail.charAt(0).toUpperCase()}${detail.slice(1).replace(/\.$/, "")}.`;
  return `${cause} ${remedy}`.trim();
}

/**
 * The parts that there are, in one line.
 * @param {...(string | false | null | undefined)} parts
 */
export function dotted(...parts) {
  return parts.filter(Boolean).join(" · ");
}

const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: "medium" });
const CALENDAR = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

/** @param {string | number | null | undefined} time */
export function when(time) {
  const date = new Date(time ?? NaN);
  if (Number.isNaN(date.getTime())) return "";
  return (date.toDateString() === new Date().toDateString() ? CLOCK : CALENDAR).format(date);
}

/**
 * Matches the words as they are typed, in any letter case.
 * @param {string} text
 */
export function literal(text) {
  return new RegExp(text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "giu");
}
