// The board viewer: a canvas to zoom and pan, and a list of violations that leads to their places.
// Lengths are micrometres. Whatever a board says goes in as text, never as markup.

import { button, element } from "./elements.js";
import { ViolationList, levelOf, nameOf, place } from "./violations.js";

/** @typedef {import("./violations.js").Violation} Violation */
/** @typedef {[left: number, top: number, right: number, bottom: number]} Box */
/** @typedef {{layers: number, colour: string, paths: number[][], filled: boolean, width: number, pour: boolean,
 *   label: string}} Shape */
/** @typedef {Shape & {path: Path2D, box: Box}} TracedShape */
/** @typedef {{bounds: Box, outline: number[][], layers: {name: string, bit: number, colour: string}[],
 *   shapes: Shape[], parts: {reference: string, value: string, side: string, bounds: Box}[],
 *   violations: Violation[], notes: string[]}} Drawing */
/** @typedef {{lines: string[], bounds: Box, removed: Shape[], added: Shape[]}} Change */
/** @typedef {{x: number, y: number, scale: number}} Camera The point in the middle, and pixels to a micrometre. */
/** @typedef {{node: HTMLElement, x: number, y: number}} Marker */

const COLOURS = { background: "#101418", substrate: "#163026", error: "#ff28ff", warning: "#ffeb3c", other: "#9aa4ad" };
const SIDE_BITS = { front: 1, back: 2 ** 31 };
const RING_PIXELS = 10;
/** With more violations than this in view, their captions would hide the board. */
const CAPTION_LIMIT = 25;
/** A board that takes longer to draw moves as a picture, and is drawn again once it rests. */
const SLOW_MS = 30;
const REST_MS = 120;

/** @type {(paths: number[][], closed: boolean, margin: number) => {path: Path2D, box: Box}} */
function trace(paths, closed, margin) {
  const path = new Path2D();
  /** @type {Box} */
  const box = [Infinity, Infinity, -Infinity, -Infinity];
  for (const points of paths) {
    path.moveTo(points[0], points[1]);
    for (let index = 0; index < points.length; index += 2) {
      // A canvas drops a line of no length, which is how a via is drawn.
      path.lineTo(points[index] + (index === 2 ? 0.1 : 0), points[index + 1]);
      box[0] = Math.min(box[0], points[index] - margin);
      box[1] = Math.min(box[1], points[index + 1] - margin);
      box[2] = Math.max(box[2], points[index] + margin);
      box[3] = Math.max(box[3], points[index + 1] + margin);
    }
    if (closed) path.closePath();
  }
  return { path, box };
}

/** @type {(shape: Shape) => TracedShape} */
const traced = (shape) => ({ ...shape, ...trace(shape.paths, shape.filled, shape.width / 2) });

/** @type {(a: Box, b: Box) => boolean} */
const overlap = (a, b) => a[0] <= b[2] && b[0] <= a[2] && a[1] <= b[3] && b[1] <= a[3];

/** @type {(x: number, y: number, radius: number) => Box} */
export const around = (x, y, radius) => [x - radius, y - radius, x + radius, y + radius];

/** @type {(canvas: HTMLCanvasElement) => CanvasRenderingContext2D} */
const penOf = (canvas) => /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));

/** @type {(pen: CanvasRenderingContext2D, text: string, x: number, y: number, colour: string) => void} */
function write(pen, text, x, y, colour) {
  Object.assign(pen, { lineWidth: 3, strokeStyle: COLOURS.background, fillStyle: colour });
  pen.strokeText(text, x, y);
  pen.fillText(text, x, y);
}

export class Viewer {
  /** Called with the place of a click. @type {(x: number, y: number) => void} */
  onPick = () => {};
  /** @type {?Drawing} */
  #drawing = null;
  /** @type {TracedShape[]} */
  #shapes = [];
  /** @type {TracedShape[]} */
  #change = [];
  /** @type {Marker[]} */
  #markers = [];
  /** @type {Violation | undefined} */
  #selected;
  /** @type {Camera} */
  #camera = { x: 0, y: 0, scale: 0.01 };
  /** The copper as last drawn, the camera that it was drawn for, and how long that took. */
  #cache = { canvas: element("canvas", ""), camera: this.#camera, milliseconds: 0 };
  /** Whether the whole board is kept in view when the window changes. */
  #isFitted = true;
  #frame = 0;
  #restTimer = 0;
  /** The switches that are off, by name. @type {Set<string>} */
  #off = new Set();
  #canvas = Object.assign(element("canvas", ""), { id: "board", tabIndex: 0 });
  #stage = element("div", "stage", this.#canvas);
  #switches = element("span", "switches");
  #readout = element("div", "readout", "Drag to pan, and scroll to zoom. The arrow keys, + and - work too.");
  #list;

  /** @param {HTMLElement} root @param {HTMLElement} listRoot */
  constructor(root, listRoot) {
    this.#list = new ViolationList(listRoot, (violation) => this.#reveal(violation));
    this.#canvas.ariaLabel = "The board, with violations marked";
    const zoom = [button("+", () => this.#zoom(1.5)), button("−", () => this.#zoom(1 / 1.5)), button("Fit", () => this.fit())];
    root.append(element("div", "toolbar", ...zoom, this.#switches), this.#stage, this.#readout);
    this.#followPointer();
    this.#canvas.onkeydown = (event) => this.#press(event);
    new ResizeObserver(() => (this.#isFitted ? this.fit() : this.#redraw())).observe(this.#stage);
  }

  /** Shows a board, or with null nothing. A new revision of the same board keeps the view.
   * @param {?Drawing} drawing */
  show(drawing) {
    if (!this.#drawing) this.#off.clear();
    if (!this.#drawing) this.#isFitted = true;
    this.#drawing = drawing;
    this.#shapes = drawing?.shapes.map(traced) ?? [];
    this.#change = [];
    this.#selected = drawing?.violations.find(({ id }) => id === this.#selected?.id);
    this.#list.show(drawing);
    this.#drawSwitches();
    if (this.#isFitted) this.fit();
    this.#redraw();
  }

  /** Lays a change over the board: red what goes, and green what comes. @param {?Change} change */
  showChange(change) {
    /** @type {(shapes: Shape[] | undefined, colour: string) => TracedShape[]} */
    const tinted = (shapes, colour) => (shapes ?? []).map((shape) => traced({ ...shape, colour: colour + (shape.filled ? "90" : "") }));
    this.#change = [...tinted(change?.removed, "#ff4646"), ...tinted(change?.added, "#46f06e")];
    if (change?.bounds.some(Boolean)) this.lookAt(change.bounds);
    this.#paint();
  }

  /** Keeps elements at places on the board. @param {Marker[]} markers */
  setMarkers(markers) {
    for (const { node } of this.#markers) if (!markers.some((marker) => marker.node === node)) node.remove();
    for (const { node } of markers) if (!node.isConnected) this.#stage.append(node);
    this.#markers = markers;
    this.#paint();
  }

  fit() {
    this.lookAt(this.#drawing?.bounds ?? [0, 0, 0, 0]);
    this.#isFitted = true;
  }

  /** @param {Box} box */
  lookAt([left, top, right, bottom]) {
    const across = this.#stage.clientWidth / ((right - left) * 1.04 + 3000);
    const down = this.#stage.clientHeight / ((bottom - top) * 1.04 + 3000);
    this.#move({ x: (left + right) / 2, y: (top + bottom) / 2, scale: Math.min(across, down) });
  }

  /** @param {Violation} violation */
  #reveal(violation) {
    const ends = violation.ends ? trace([violation.ends], false, 1500).box : null;
    const layers = this.#drawing?.layers.filter(({ bit }) => bit & violation.layers) ?? [];
    if (layers.every(({ name }) => this.#off.has(name))) this.#off.delete(layers[0]?.name);
    this.#drawSwitches();
    this.#select(violation);
    this.lookAt(ends ?? around(...violation.at, 2000));
    this.#redraw();
  }

  /** @param {Violation} violation */
  #select(violation) {
    this.#selected = violation;
    this.#list.select(violation);
    this.#readout.textContent = violation.message;
  }

  #drawSwitches() {
    const extras = ["Pours", "Part names", "Violations"].map((name) => ({ name, colour: "" }));
    const labels = [...(this.#drawing?.layers ?? []), ...extras].map(({ name, colour }) => {
      const box = Object.assign(element("input", ""), { type: "checkbox", name, checked: !this.#off.has(name) });
      box.style.accentColor = colour;
      box.onchange = () => {
        if (box.checked) this.#off.delete(name);
        else this.#off.add(name);
        this.#redraw();
      };
      return element("label", "", box, name);
    });
    // Switches that are right stay, and so keep the keyboard's focus.
    /** @type {(labels: Element[]) => string} */
    const state = (labels) => labels.map((label) => `${label.textContent} ${label.querySelector("input")?.checked}`).join();
    if (state(labels) !== state([...this.#switches.children])) this.#switches.replaceChildren(...labels);
  }

  #followPointer() {
    const canvas = this.#canvas;
    /** @type {?{x: number, y: number, moved: boolean}} */
    let drag = null;
    canvas.onpointerdown = (event) => {
      if (event.button > 1) return;
      canvas.setPointerCapture(event.pointerId);
      drag = { x: event.offsetX, y: event.offsetY, moved: event.button === 1 };
    };
    canvas.onpointermove = ({ offsetX, offsetY }) => {
      if (!drag) return this.#describe(offsetX, offsetY);
      if (!drag.moved && Math.hypot(offsetX - drag.x, offsetY - drag.y) < 4) return;
      this.#pan(drag.x - offsetX, drag.y - offsetY);
      drag = { x: offsetX, y: offsetY, moved: true };
    };
    canvas.onpointercancel = () => (drag = null);
    canvas.onpointerup = ({ offsetX, offsetY }) => {
      if (drag && !drag.moved && this.#drawing) {
        const violation = this.#violationAt(offsetX, offsetY);
        if (violation) this.#select(violation);
        this.#paint();
        this.onPick(...this.#toBoard(offsetX, offsetY));
      }
      drag = null;
    };
    canvas.onwheel = (event) => {
      event.preventDefault();
      this.#zoom(Math.exp(-event.deltaY * (event.deltaMode === 0 ? 0.002 : 0.06)), [event.offsetX, event.offsetY]);
    };
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    /** @type {Record<string, () => void>} */
    const actions = {
      ArrowLeft: () => this.#pan(-60, 0),
      ArrowRight: () => this.#pan(60, 0),
      ArrowUp: () => this.#pan(0, -60),
      ArrowDown: () => this.#pan(0, 60),
      "+": () => this.#zoom(1.5),
      "=": () => this.#zoom(1.5),
      "-": () => this.#zoom(1 / 1.5),
      Home: () => this.fit(),
    };
    if (!Object.hasOwn(actions, event.key) || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    actions[event.key]();
  }

  /** @param {number} right @param {number} down */
  #pan(right, down) {
    const { x, y, scale } = this.#camera;
    this.#move({ x: x + right / scale, y: y + down / scale, scale });
  }

  /** @param {number} factor @param {[number, number]} [pixel] The pixel that stays where it is. */
  #zoom(factor, pixel) {
    const { x, y, scale } = this.#camera;
    const [fixedX, fixedY] = pixel ? this.#toBoard(...pixel) : [x, y];
    const next = Math.min(Math.max(scale * factor, 1e-4), 4);
    this.#move({ x: fixedX + ((x - fixedX) * scale) / next, y: fixedY + ((y - fixedY) * scale) / next, scale: next });
  }

  /** @param {Camera} camera */
  #move(camera) {
    this.#camera = camera;
    this.#isFitted = false;
    if (this.#cache.milliseconds < SLOW_MS) return this.#redraw();
    clearTimeout(this.#restTimer);
    this.#restTimer = setTimeout(() => this.#redraw(), REST_MS);
    this.#paint();
  }

  /** @type {(left: number, top: number) => [number, number]} */
  #toBoard(left, top) {
    const { x, y, scale } = this.#camera;
    return [x + (left - this.#stage.clientWidth / 2) / scale, y + (top - this.#stage.clientHeight / 2) / scale];
  }

  /** Gives the function from board to pixel, for the camera and size as they are now.
   * @returns {(x: number, y: number) => [number, number]} */
  #projection() {
    const { x, y, scale } = this.#camera;
    const { clientWidth, clientHeight } = this.#stage;
    return (boardX, boardY) => [(boardX - x) * scale + clientWidth / 2, (boardY - y) * scale + clientHeight / 2];
  }

  /** @returns {Box} */
  #inView() {
    return [...this.#toBoard(0, 0), ...this.#toBoard(this.#stage.clientWidth, this.#stage.clientHeight)];
  }

  #layersOn() {
    return (this.#drawing?.layers ?? []).reduce((bits, { name, bit }) => (this.#off.has(name) ? bits : bits | bit), 0);
  }

  /** @param {Box} box */
  #shapesIn(box) {
    const layers = this.#layersOn();
    const pours = !this.#off.has("Pours");
    return this.#shapes.filter((shape) => shape.layers & layers && (pours || !shape.pour) && overlap(shape.box, box));
  }

  #markedViolations() {
    const layers = this.#off.has("Violations") ? 0 : this.#layersOn();
    return (this.#drawing?.violations ?? []).filter((one) => one === this.#selected || (one.status === "active" && one.layers & layers));
  }

  /** @param {number} left @param {number} top */
  #violationAt(left, top) {
    const near = around(...this.#toBoard(left, top), RING_PIXELS / this.#camera.scale);
    return this.#markedViolations().find(({ at, ends }) => !ends && overlap(near, around(...at, 0)));
  }

  /** Says what is under the pointer. @param {number} left @param {number} top */
  #describe(left, top) {
    const [x, y] = this.#toBoard(left, top);
    const pen = penOf(this.#canvas);
    pen.resetTransform();
    const hit = this.#shapesIn(around(x, y, 0)).findLast(({ label, filled, width, path }) => {
      Object.assign(pen, { lineWidth: width, lineCap: "round" });
      return label && ((filled && pen.isPointInPath(path, x, y, "evenodd")) || (width > 0 && pen.isPointInStroke(path, x, y)));
    });
    this.#readout.textContent = `${place(x, y)} ${this.#violationAt(left, top)?.message ?? hit?.label ?? ""}`;
  }

  #redraw() {
    cancelAnimationFrame(this.#frame);
    this.#frame = requestAnimationFrame(() => {
      const start = performance.now();
      const pen = this.#freshPen(this.#cache.canvas);
      this.#inBoardUnits(pen, () => {
        pen.fillStyle = COLOURS.substrate;
        pen.fill(trace(this.#drawing?.outline ?? [], true, 0).path, "evenodd");
        this.#drawShapes(pen, this.#shapesIn(this.#inView()), 1);
      });
      this.#cache.camera = this.#camera;
      this.#paint();
      this.#cache.milliseconds = performance.now() - start;
    });
  }

  /** Clears a canvas, and gives a pen that works in the page's pixels. @param {HTMLCanvasElement} canvas */
  #freshPen(canvas) {
    canvas.width = Math.max(1, this.#stage.clientWidth * devicePixelRatio);
    canvas.height = Math.max(1, this.#stage.clientHeight * devicePixelRatio);
    const pen = penOf(canvas);
    pen.scale(devicePixelRatio, devicePixelRatio);
    return Object.assign(pen, { lineCap: "round", lineJoin: "round", textBaseline: "middle" });
  }

  /** @param {CanvasRenderingContext2D} pen @param {() => void} draw */
  #inBoardUnits(pen, draw) {
    pen.save();
    pen.transform(this.#camera.scale, 0, 0, this.#camera.scale, ...this.#projection()(0, 0));
    draw();
    pen.restore();
  }

  /** @param {CanvasRenderingContext2D} pen @param {TracedShape[]} shapes @param {number} thinnest In pixels. */
  #drawShapes(pen, shapes, thinnest) {
    for (const { path, colour, filled, width } of shapes) {
      pen.fillStyle = pen.strokeStyle = colour;
      pen.lineWidth = filled ? width : Math.max(width, thinnest / this.#camera.scale);
      if (filled) pen.fill(path, "evenodd");
      if (!filled || width > 0) pen.stroke(path);
    }
  }

  /** Puts the copper as last drawn on the screen, and everything else over it. */
  #paint() {
    const pen = this.#freshPen(this.#canvas);
    const toPixel = this.#projection();
    const { canvas, camera } = this.#cache;
    const stretch = this.#camera.scale / camera.scale / devicePixelRatio;
    const [middleX, middleY] = toPixel(camera.x, camera.y);
    const [width, height] = [canvas.width, canvas.height].map((side) => side * stretch);
    pen.globalAlpha = this.#change.length > 0 ? 0.3 : 1;
    if (this.#drawing) pen.drawImage(canvas, middleX - width / 2, middleY - height / 2, width, height);
    pen.globalAlpha = 1;
    this.#inBoardUnits(pen, () => this.#drawShapes(pen, this.#change, 3));
    if (!this.#off.has("Part names")) this.#paintPartNames(pen);
    this.#paintViolations(pen);
    for (const { node, x, y } of this.#markers) node.style.translate = toPixel(x, y).map((at) => `${at}px`).join(" ");
    this.#canvas.dataset.view = this.#inView().map((edge) => (edge / 1000).toFixed(2)).join(" ");
  }

  /** @param {CanvasRenderingContext2D} pen */
  #paintPartNames(pen) {
    const toPixel = this.#projection();
    const inView = this.#inView();
    const layers = this.#layersOn();
    pen.textAlign = "center";
    for (const { reference, value, side, bounds } of this.#drawing?.parts ?? []) {
      const [left, top, right, bottom] = bounds;
      const pixels = Math.max(right - left, bottom - top) * this.#camera.scale;
      const isOnShow = layers & (side === "back" ? SIDE_BITS.back : SIDE_BITS.front) && overlap(bounds, inView);
      if (!isOnShow || pixels < 7 * reference.length) continue;
      const [x, y] = toPixel((left + right) / 2, (top + bottom) / 2);
      pen.font = `${pixels > 60 ? 14 : 10}px system-ui, sans-serif`;
      write(pen, reference, x, y, side === "back" ? "#b4d2ff" : "white");
      if (pixels > Math.max(120, 8 * value.length)) write(pen, value, x, y + 16, COLOURS.other);
    }
  }

  /** @param {CanvasRenderingContext2D} pen */
  #paintViolations(pen) {
    const toPixel = this.#projection();
    const inView = this.#inView();
    const shown = this.#markedViolations().filter(({ at, ends }) => ends || overlap(around(...at, 0), inView));
    const ringCount = shown.filter(({ ends }) => !ends).length;
    Object.assign(pen, { textAlign: "left", font: "bold 12px system-ui, sans-serif" });
    /** The captions so far, in pixels. One that would cover another waits for a closer look. @type {Box[]} */
    const captions = [];
    for (const violation of shown) {
      const { at, ends } = violation;
      const isSelected = violation === this.#selected;
      const colour = isSelected || ends ? "white" : COLOURS[levelOf(violation)];
      const [x, y] = toPixel(...at);
      pen.beginPath();
      if (ends) {
        pen.moveTo(...toPixel(ends[0], ends[1]));
        pen.lineTo(...toPixel(ends[2], ends[3]));
      } else {
        pen.arc(x, y, isSelected ? 2 * RING_PIXELS : RING_PIXELS, 0, 2 * Math.PI);
      }
      pen.strokeStyle = colour;
      pen.lineWidth = ends && !isSelected ? 0.7 : 2.5;
      pen.stroke();
      if (!isSelected && (ends || ringCount > CAPTION_LIMIT)) continue;
      const left = x + (isSelected ? 24 : 13);
      /** @type {Box} */
      const caption = [left, y - 17, left + pen.measureText(nameOf(violation)).width, y - 3];
      if (!isSelected && captions.some((other) => overlap(other, caption))) continue;
      captions.push(caption);
      write(pen, nameOf(violation), left, y - 10, colour);
    }
  }
}

// A self-contained page carries its board.
const embedded = document.getElementById("drawing");
if (embedded) {
  const [root, listRoot] = ["viewer", "violations"].map((id) => /** @type {HTMLElement} */ (document.getElementById(id)));
  new Viewer(root, listRoot).show(JSON.parse(embedded.textContent ?? ""));
}
