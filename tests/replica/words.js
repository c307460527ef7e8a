// The interface's own words, in the page's language.

/** @import { Page } from "./types.d.ts" */

/** @type {Record<Page["language"], string>} */
export const LOCALES = { english: "en-US", japanese: "ja-JP", finnish: "fi-FI" };

/**
 * Japanese and Finnish, by the English.
 * @type {Record<string, [string, string]>}
 */
const TRANSLATIONS = {
  Send: ["送信", "Lähetä"],
  "Send prompt": ["プロンプトを送信する", "Lähetä kehote"],
  Stop: ["停止", "Lopeta"],
  "Stop streaming": ["ストリーミングの停止", "Lopeta suoratoisto"],
  "Start Voice": ["音声を開始する", "Aloita puhetila"],
  Dictate: ["音声入力", "Sanele"],
  Copy: ["コピーする", "Kopioi"],
  "Copy message": ["メッセージをコピーする", "Kopioi viesti"],
  "Copy response": ["回答をコピーする", "Kopioi vastaus"],
  "Copy code": ["コードをコピーする", "Kopioi koodi"],
  "Edit message": ["メッセージを編集する", "Muokkaa viestiä"],
  "Rate response": ["回答を評価する", "Arvioi vastaus"],
  "Regenerate response": ["回答を再生成する", "Luo vastaus uudelleen"],
  "Composer mode": ["入力モード", "Kirjoitustila"],
  Chat: ["チャット", "Keskustelu"],
  Work: ["ワーク", "Työ"],
  Instant: ["インスタント", "Välitön"],
  Thinking: ["思考中", "Ajattelee"],
  "Worked for 3s": ["3秒間作業しました", "Työskenteli 3 s"],
  "Stopped thinking": ["思考を停止しました", "Ajattelu lopetettiin"],
  "Too many requests": ["リクエストが多すぎます", "Liian monta pyyntöä"],
  Remove: ["削除", "Poista"],
  "Upload failed": ["アップロードに失敗しました", "Lataus epäonnistui"],
  "Got it": ["了解", "Selvä"],
};

/**
 * @param {Page} page
 * @param {string} english
 */
export function translate({ language }, english) {
  const [japanese = english, finnish = english] = TRANSLATIONS[english] ?? [];
  return { english, japanese, finnish }[language];
}
