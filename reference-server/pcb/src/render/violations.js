// The list of violations beside the board, and the words for each. Lengths are micrometres.

import { button, element } from "./elements.js";

/** @typedef {{id: string, kind: string, severity: string, status: string, short: boolean, message: string,
 *   waiver: ?string, at: [number, number], layers: number, ends: ?number[]}} Violation */

const LIST_PAGE = 200;

/** @type {(x: number, y: number) => string} */
export const place = (x, y) => `(${(x / 1000).toFixed(2)}, ${(y / 1000).toFixed(2)}) mm`;

/** @type {(violation: Violation) => string} */
export const nameOf = ({ short, kind }) => (short ? "short circuit" : kind.replaceAll("_", " "));

/** @type {(violation: Violation) => "error" | "warning" | "other"} */
export function levelOf({ status, severity }) {
  if (status !== "active") return "other";
  return severity === "error" ? "error" : "warning";
}

/** The violations, a page at a time, with a filter by type. */
export class ViolationList {
  /** @type {Violation[]} */
  #all = [];
  #shown = LIST_PAGE;
  #selected = "";
  #filter = Object.assign(element("select", ""), { ariaLabel: "Type of violation" });
  #rows = element("ol", "violation-list");
  #notes = element("div", "notes");
  #more = button("Show more", () => this.#draw((this.#shown += LIST_PAGE)));

  /** @param {HTMLElement} root @param {(violation: Violation) => void} onChoose */
  constructor(root, onChoose) {
    this.onChoose = onChoose;
    this.#filter.onchange = () => this.#draw(LIST_PAGE);
    root.append(element("h2", "", "Violations ", this.#filter), this.#rows, this.#more, this.#notes);
  }

  /** @param {?{violations: Violation[], notes: string[]}} drawing */
  show(drawing) {
    this.#all = drawing?.violations ?? [];
    const counts = new Map([["", this.#all.length]]);
    for (const name of this.#all.map(nameOf)) counts.set(name, (counts.get(name) ?? 0) + 1);
    const chosen = this.#filter.value;
    this.#filter.replaceChildren(...[...counts].map(([name, count]) => new Option(`${name || "all"} (${count})`, name)));
    this.#filter.value = counts.has(chosen) ? chosen : "";
    this.#filter.hidden = this.#all.length === 0;
    this.#rows.dataset.empty = drawing ? "There are none." : "";
    this.#notes.replaceChildren(...(drawing?.notes ?? []).map((note) => element("p", "", `Note: ${note}`)));
    this.#draw(this.#shown);
  }

  /** @param {Violation} violation */
  select(violation) {
    this.#selected = violation.id;
    if (this.#filter.value !== nameOf(violation)) this.#filter.value = "";
    this.#draw(Math.max(this.#shown, this.#matching().indexOf(violation) + 1));
    this.#rows.querySelector("[aria-current=true]")?.scrollIntoView({ block: "nearest" });
  }

  #matching() {
    return this.#all.filter((violation) => ["", nameOf(violation)].includes(this.#filter.value));
  }

  /** @param {number} count */
  #draw(count) {
    this.#shown = count;
    const matching = this.#matching();
    const focused = this.#rows.querySelector(":focus")?.getAttribute("data-violation");
    const rows = matching.slice(0, count).map((violation) => this.#row(violation));
    this.#rows.replaceChildren(...rows.map((row) => element("li", "", row)));
    rows.find((row) => row.dataset.violation === focused)?.focus({ preventScroll: true });
    this.#more.hidden = matching.length <= count;
  }

  /** @param {Violation} violation */
  #row(violation) {
    const { id, status, severity, message, waiver, at } = violation;
    const state = status === "active" ? severity : status;
    const row = button("", () => this.onChoose(violation));
    row.append(element("b", "", nameOf(violation)), element("small", "", ` ${state} at ${place(...at)}`));
    row.append(element("div", "", waiver ? `${message}. Waived because: ${waiver}` : message));
    row.dataset.violation = id;
    return Object.assign(row, { className: levelOf(violation), ariaCurrent: String(id === this.#selected) });
  }
}
