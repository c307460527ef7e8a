// Runs in the page's own world, where a Copy button calls the clipboard. For one write it stands
// in for the clipboard and hands the text to `copy.js`, so the user's clipboard is left alone.

(() => {
  /** How long a Copy button may take to write. A person's own input ends the cover at once. */
  const COVER_MS = 10_000;

  /** @param {Event} request */
  function cover(request) {
    const { clipboard } = navigator;
    if (request.defaultPrevented || !clipboard) return;
    document.dispatchEvent(new Event("relay-uncover-clipboard"));
    const covered = new AbortController();
    const { signal } = covered;

    /** @type {(owner: object, name: string, value: unknown) => void} */
    const replace = (owner, name, value) => {
      const own = Object.getOwnPropertyDescriptor(owner, name);
      Object.defineProperty(owner, name, { value, configurable: true, writable: true });
      const restore = () => (own ? Object.defineProperty(owner, name, own) : Reflect.deleteProperty(owner, name));
      signal.addEventListener("abort", restore);
    };
    /** @param {string | undefined} detail */
    const hand = (detail) => {
      covered.abort();
      document.dispatchEvent(new CustomEvent("relay-copied", { detail }));
    };
    replace(clipboard, "writeText", async (/** @type {string} */ text) => hand(String(text)));
    replace(clipboard, "write", async (/** @type {ClipboardItems} */ items) => {
      const plain = await items.find(({ types }) => types.includes("text/plain"))?.getType("text/plain");
      hand(await plain?.text());
    });
    const execCommand = document.execCommand.bind(document);
    /** @type {typeof execCommand} */
    const exceptCopy = (command, ...rest) => command.toLowerCase() === "copy" || execCommand(command, ...rest);
    replace(document, "execCommand", exceptCopy);

    for (const type of ["pointerdown", "keydown", "relay-uncover-clipboard"]) {
      document.addEventListener(type, () => covered.abort(), { capture: true, signal });
    }
    setTimeout(() => covered.abort(), COVER_MS);
    request.preventDefault();
  }

  document.addEventListener("relay-cover-clipboard", cover, { once: true, signal: AbortSignal.timeout(COVER_MS) });
})();
