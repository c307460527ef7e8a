// Each side proves that it has the pairing token, without sending it. Another program that got
// hold of the port could otherwise learn the token, or give orders in the carrier's place.

/** @typedef {{ address: string, token: string, origin: string, build: string }} Pairing */

/** @param {ArrayBuffer | Uint8Array} bytes */
const hex = (bytes) => [...new Uint8Array(bytes)].map((byte) => byte.toString(16).padStart(2, "0")).join("");

/** @param {string} text */
const utf8 = (text) => new TextEncoder().encode(text);

/**
 * @param {WebSocket} socket
 * @param {Pairing} pairing
 * @returns {Promise<boolean>} whether the other side is our carrier, and has accepted us
 */
export async function pair(socket, { token, origin, build }) {
  const next = () => new Promise((resolve) => (socket.onmessage = ({ data }) => resolve(JSON.parse(data))));
  const challenged = next();
  const key = await crypto.subtle.importKey("raw", utf8(token), { name: "HMAC", hash: "SHA-256" }, false, ["sign"]);
  const sign = async (/** @type {string} */ text) => hex(await crypto.subtle.sign("HMAC", key, utf8(text)));

  const { nonce: theirs } = await challenged;
  const nonce = hex(crypto.getRandomValues(new Uint8Array(16)));
  const expected = await sign(`carrier ${theirs} ${nonce}`);
  const proof = await sign(`extension ${theirs} ${nonce}`);
  const answered = next();
  socket.send(JSON.stringify({ nonce, proof, origin, build }));
  const answer = await answered;
  return answer.proof === expected;
}
