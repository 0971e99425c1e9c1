// Review threads, each marked where it is on the board.

import { act } from "./api.js";
import { StableList, actionButton, byId, keepWords, textField } from "./controls.js";
import { button, element } from "./elements.js";
import { around } from "./viewer.js";

/** @typedef {{id: string, status: string, xMm: number, yMm: number,
 *   messages: {author: string, text: string}[]}} Thread */

export class Threads {
  /** @type {import("./viewer.js").Marker[]} */
  markers = [];
  /** @type {StableList<Thread>} */
  #list = new StableList(byId("threads"), (thread) => this.#create(thread));

  /** @param {import("./viewer.js").Viewer} viewer */
  constructor(viewer) {
    this.viewer = viewer;
  }

  /** @param {Thread[]} threads */
  show(threads) {
    this.#list.show(threads);
  }

  clear() {
    this.#list.clear();
    this.markers = [];
  }

  /** @param {Thread} thread */
  #create({ id, xMm, yMm }) {
    const number = this.markers.length + 1;
    const [x, y] = [xMm, yMm].map((millimetres) => millimetres * 1000);
    const link = Object.assign(element("a", "", `${number} at (${xMm}, ${yMm}) mm`), { href: "#" });
    link.onclick = (event) => {
      event.preventDefault();
      this.viewer.lookAt(around(x, y, 4000));
    };
    const status = element("small", "");
    const resolve = actionButton("Resolve", () => act(`threads/${id}/resolve`, {}));
    const messages = element("div", "");
    const field = textField("Reply");
    const send = keepWords(field, `reply ${id}`, (text) => act(`threads/${id}/reply`, { text }));
    const head = element("div", "row", element("span", "", link, status), resolve);
    const node = element("article", "", head, messages, element("div", "row", field, actionButton("Reply", send)));
    node.tabIndex = -1;
    const marker = button(String(number), () => node.focus());
    this.markers.push({ node: marker, x, y });
    /** @param {Thread} now */
    const refresh = (now) => {
      node.className = now.status;
      Object.assign(marker, { className: `marker ${now.status}`, title: now.messages[0]?.text ?? "" });
      status.textContent = ` · ${now.status}`;
      resolve.disabled = now.status === "resolved";
      for (const { author, text } of now.messages.slice(messages.children.length)) {
        messages.append(element("p", "words", element("b", "", `${author}: `), text));
      }
    };
    return { node, refresh };
  }
}
