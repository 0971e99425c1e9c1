// Controls for a page that changes while it is used: a click acts on what the person aimed at, and
// typed words stay until the server has them.

import { notify } from "./api.js";
import { button, element } from "./elements.js";

/** How long a button ignores the pointer after it has moved, which is more than a person needs to notice. */
const UNSETTLED_MS = 800;
/** How long the pointer must have left a list before the gaps in it close. */
const CLOSE_GAPS_MS = 1500;

/** @type {(id: string) => HTMLInputElement} */
export const byId = (id) => /** @type {HTMLInputElement} */ (document.getElementById(id));

const pointer = { x: -1, y: -1, released: Promise.resolve(), release: () => {} };
/** The timers of the buttons that have just moved. @type {WeakMap<Element, number>} */
const unsettled = new WeakMap();

for (const type of /** @type {const} */ (["pointermove", "pointerdown"])) {
  addEventListener(type, ({ clientX, clientY, buttons }) => {
    Object.assign(pointer, { x: clientX, y: clientY });
    if (buttons === 0) pointer.release();
  }, true);
}
addEventListener("pointerdown", ({ target }) => {
  // An open menu keeps the release to itself.
  if (target instanceof HTMLSelectElement) return;
  pointer.release();
  pointer.released = new Promise((resolve) => {
    // The click comes after the release, and must find the page as it was.
    pointer.release = () => void setTimeout(resolve);
  });
}, true);
for (const type of ["pointerup", "pointercancel", "contextmenu"]) addEventListener(type, () => pointer.release(), true);
addEventListener("blur", () => pointer.release());

/** Changes the page: never in the middle of a click, and not unnoticed under the pointer.
 * @type {(change: () => void) => Promise<void>} */
export async function update(change) {
  await pointer.released;
  const places = () => new Map([...document.querySelectorAll(".action")].map((node) => [node, node.getBoundingClientRect()]));
  const before = places();
  change();
  const underPointer = document.elementFromPoint(pointer.x, pointer.y);
  for (const [node, { x, y }] of places()) {
    const old = before.get(node);
    if (old ? Math.hypot(old.x - x, old.y - y) > 2 : node === underPointer) unsettle(node);
  }
}

/** @type {(node: Element) => void} */
function unsettle(node) {
  clearTimeout(unsettled.get(node));
  node.ariaDisabled = "true";
  unsettled.set(node, setTimeout(() => (node.ariaDisabled = null), UNSETTLED_MS));
}

/** A button that does something on the server, once, and only if it was where the person aimed.
 * @type {(label: string, send: () => Promise<unknown>) => HTMLButtonElement} */
export function actionButton(label, send) {
  const node = Object.assign(element("button", "action", label), { type: "button" });
  let wasUnsettled = false;
  let isSending = false;
  node.onpointerdown = () => (wasUnsettled = node.ariaDisabled === "true");
  node.onclick = async ({ detail: clicks }) => {
    if (isSending || clicks > 1) return;
    if (clicks === 1 && wasUnsettled) return notify("The page changed as you clicked, so nothing was done. Look, and click again.");
    isSending = true;
    await send();
    isSending = false;
  };
  return node;
}

/** Makes a field's words outlast the field and a reload, and Enter send them. They leave the field only
 * once `send` says that the server has them. Returns the function that sends.
 * @type {(field: HTMLTextAreaElement | HTMLInputElement, key: string, send: (text: string) => Promise<boolean>) =>
 *   () => Promise<void>} */
export function keepWords(field, key, send) {
  const save = () => (field.value ? sessionStorage.setItem(key, field.value) : sessionStorage.removeItem(key));
  let isSending = false;
  const submit = async () => {
    if (isSending) return;
    const text = field.value;
    isSending = true;
    // What was typed meanwhile stays.
    if ((await send(text)) && field.value.startsWith(text)) field.value = field.value.slice(text.length);
    isSending = false;
    save();
  };
  field.value = sessionStorage.getItem(key) ?? "";
  field.oninput = save;
  field.onkeydown = (/** @type {KeyboardEvent} */ event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    if (field.value.trim()) submit();
  };
  return submit;
}

/** @type {(label: string) => HTMLTextAreaElement} */
export const textField = (label) => Object.assign(element("textarea", ""), { ariaLabel: label, placeholder: label });

/**
 * A list whose elements last as long as their items, so that they keep focus and typed words. New items
 * go to the end. One that has gone leaves a gap of its size until the pointer is elsewhere.
 * @template {{id: string}} Item
 */
export class StableList {
  /** @type {Map<string, {node: HTMLElement, refresh?: (item: Item) => void, lastWords?: () => Promise<string>}>} */
  #entries = new Map();
  #closeTimer = 0;

  /**
   * @param {HTMLElement} root
   * @param {(item: Item) => {node: HTMLElement, refresh?: (item: Item) => void, lastWords?: () => Promise<string>}} create
   *   `lastWords` says what became of an item that has gone.
   */
  constructor(root, create) {
    this.root = root;
    this.create = create;
  }

  /** @param {Item[]} items */
  show(items) {
    const ids = new Set(items.map(({ id }) => id));
    for (const [id, { node, lastWords }] of this.#entries) {
      if (ids.has(id)) continue;
      this.#entries.delete(id);
      this.#leaveGap(node, lastWords);
    }
    for (const item of items) {
      const entry = this.#entries.get(item.id) ?? this.create(item);
      this.#entries.set(item.id, entry);
      entry.refresh?.(item);
      if (!entry.node.isConnected) this.root.append(entry.node);
    }
  }

  clear() {
    this.#entries.clear();
    this.root.replaceChildren();
  }

  /** @param {HTMLElement} node @param {(() => Promise<string>) | undefined} lastWords */
  #leaveGap(node, lastWords) {
    const outcome = element("p", "words");
    const gap = Object.assign(element("div", "placeholder", outcome), { tabIndex: -1 });
    gap.style.height = `${node.getBoundingClientRect().height}px`;
    lastWords?.().then((text) => (outcome.textContent = text), () => {});
    // The field itself moves over, so that someone who is typing in it can finish.
    const field = node.querySelector("textarea");
    const focused = node.contains(document.activeElement) ? document.activeElement : null;
    const isUnsent = Boolean(field?.value);
    node.replaceWith(gap);
    if (field && isUnsent) {
      field.onkeydown = null;
      gap.append(element("p", "", "You typed this:"), field, button("Dismiss", () => update(() => gap.remove())));
    }
    if (focused) (focused === field && isUnsent ? field : gap).focus({ preventScroll: true });
    this.#closeGapsLater();
  }

  #closeGapsLater(wasAway = false) {
    clearTimeout(this.#closeTimer);
    this.#closeTimer = setTimeout(() => {
      const isAway = !this.root.closest("section")?.matches(":hover");
      if (isAway && wasAway) update(() => this.#closeGaps());
      else this.#closeGapsLater(isAway);
    }, CLOSE_GAPS_MS);
  }

  #closeGaps() {
    for (const gap of this.root.querySelectorAll(".placeholder")) {
      if (gap.querySelector("textarea")?.value) continue;
      // The keyboard goes on from the next item, but not from one of its buttons.
      if (gap.contains(document.activeElement) && gap.nextElementSibling instanceof HTMLElement) {
        gap.nextElementSibling.focus({ preventScroll: true });
      }
      gap.remove();
    }
  }
}
