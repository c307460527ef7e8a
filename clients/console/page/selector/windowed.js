// A long list, of which only the blocks near the viewport have any elements.

const BLOCK = 25;

export class Windowed {
  /** @type {HTMLElement[]} */
  #blocks = [];
  #length = 0;
  #scroller;
  #render;
  #observer;

  /**
   * @param {HTMLElement} scroller
   * @param {(index: number) => HTMLElement} render
   */
  constructor(scroller, render) {
    this.#scroller = scroller;
    this.#render = render;
    this.#observer = new IntersectionObserver(
      (entries) => {
        for (const { target, isIntersecting } of entries) {
          const at = this.#blocks.indexOf(/** @type {HTMLElement} */ (target));
          if (isIntersecting) this.#fill(at);
          else this.#empty(at);
        }
      },
      { root: scroller, rootMargin: "1500px 0px" },
    );
  }

  /** @param {number[]} heights A guess at each item's height, used until it has been shown. */
  show(heights) {
    this.#observer.disconnect();
    this.#length = heights.length;
    this.#blocks = Array.from({ length: Math.ceil(heights.length / BLOCK) }, (_, at) => {
      const block = document.createElement("div");
      block.style.height = `${heights.slice(at * BLOCK, (at + 1) * BLOCK).reduce((a, b) => a + b)}px`;
      this.#observer.observe(block);
      return block;
    });
    this.#scroller.replaceChildren(...this.#blocks);
    this.#scroller.scrollTop = 0;
    this.#fill(0);
  }

  /**
   * An item's element. Its neighbours are made too, so that scrolling to it moves nothing after.
   * @param {number} index
   */
  item(index) {
    const at = Math.floor(index / BLOCK);
    for (const near of [at - 1, at, at + 1]) this.#fill(near);
    return this.#blocks[at]?.children[index % BLOCK];
  }

  /** @param {number} at */
  #fill(at) {
    const block = this.#blocks[at];
    if (!block || block.firstChild) return;
    const length = Math.min(BLOCK, this.#length - at * BLOCK);
    block.append(...Array.from({ length }, (_, offset) => this.#render(at * BLOCK + offset)));
    block.style.height = "";
  }

  /** @param {number} at */
  #empty(at) {
    const block = this.#blocks[at];
    if (!block?.firstChild || block.offsetHeight === 0) return;
    if (block.contains(document.activeElement) || getSelection()?.containsNode(block, true)) return;
    block.style.height = `${block.getBoundingClientRect().height}px`;
    block.replaceChildren();
  }
}
