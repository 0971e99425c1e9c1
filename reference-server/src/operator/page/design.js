// The design on show: its board, its verdict and its threads. They are always those of one design of
// one run of the server, or blank.

import { act, notify, oneAtATime, read } from "./api.js";
import { byId, keepWords, update } from "./controls.js";
import { Threads } from "./threads.js";
import { element } from "./elements.js";
import { Viewer } from "./viewer.js";

/** @typedef {{id: string, name: string, workspace: string, revision: number}} Design */
/** @typedef {import("./viewer.js").Change} Change */

const viewer = new Viewer(byId("viewer"), byId("violations"));
const threads = new Threads(viewer);
const draftMarker = element("span", "marker draft", "+");

const state = {
  generation: "",
  /** @type {Design[]} */
  designs: [],
  /** The design that the page is about. */
  chosen: sessionStorage.getItem("design") ?? "",
  /** The revision of it that is drawn, or 0. */
  drawn: 0,
  verdict: "",
  /** The design that an agent last asked the page to show. */
  focus: "",
  /** A proposal's change that is to lie over the board. @type {?{revision: number, change: Change}} */
  overlay: null,
};

/** The place of an unsent comment is kept for each design, so that it can never land on another. */
function savePlace() {
  sessionStorage.setItem(`place ${state.chosen}`, JSON.stringify([byId("x").value, byId("y").value]));
  showMarkers();
}

function showMarkers() {
  const [x, y] = [byId("x"), byId("y")].map(({ valueAsNumber }) => valueAsNumber * 1000);
  const draft = Number.isFinite(x + y) ? [{ node: draftMarker, x, y }] : [];
  viewer.setMarkers(state.drawn ? [...threads.markers, ...draft] : []);
}

/** Whether the person has begun a comment or a reply. */
function isWriting() {
  const fields = [...byId("review").querySelectorAll("textarea")];
  const hasPlace = byId("x").value !== "" || byId("y").value !== "";
  return hasPlace || fields.some((field) => field.value !== "");
}

/** @type {(words: string) => void} */
function blankBoard(words) {
  Object.assign(state, { drawn: 0, overlay: null });
  viewer.show(null);
  showMarkers();
  byId("verdict").textContent = words;
}

/** @type {(id: string) => void} */
function choose(id) {
  state.chosen = byId("design").value = id;
  sessionStorage.setItem("design", id);
  [byId("x").value, byId("y").value] = JSON.parse(sessionStorage.getItem(`place ${id}`) ?? '["", ""]');
  if (id === state.focus) byId("suggestion").hidden = true;
  threads.clear();
  blankBoard(id ? "Loading the board." : "There is no design yet.");
}

/** Changes only the options that differ, so that an open menu stays as it is. @type {(designs: Design[]) => void} */
function fillMenu(designs) {
  const menu = /** @type {HTMLSelectElement} */ (document.getElementById("design"));
  const options = new Map([...menu.options].map((option) => [option.value, option]));
  for (const { id, name, workspace } of designs) {
    const text = workspace === "default" ? name : `${name} (${workspace})`;
    const option = options.get(id) ?? menu.appendChild(new Option("", id));
    if (option.textContent !== text) option.textContent = text;
    options.delete(id);
  }
  for (const gone of options.values()) gone.remove();
  menu.value = state.chosen;
}

/** @type {(generation: string, listing: {designs: Design[], focus: ?string}) => void} */
export function showDesigns(generation, { designs, focus }) {
  const isFirst = state.generation === "";
  const hasRestarted = generation !== state.generation;
  const asked = designs.find(({ id }) => id === focus && (hasRestarted || focus !== state.focus));
  Object.assign(state, { generation, designs, focus: focus ?? "" });
  fillMenu(designs);
  const exists = designs.some(({ id }) => id === state.chosen);
  if (hasRestarted && (exists || isFirst)) choose(exists ? state.chosen : (asked ?? designs[0])?.id ?? "");
  const mayMove = !isWriting() || state.chosen === "";
  if (asked && asked.id !== state.chosen) {
    if (mayMove) return choose(asked.id);
    Object.assign(byId("suggestion"), { hidden: false, value: asked.id, textContent: `An agent suggests: ${asked.name}` });
  }
  if (designs.some(({ id }) => id === state.chosen)) return;
  if (mayMove) choose(designs[0]?.id ?? "");
  else blankBoard("This design no longer exists. Your unsent words are still below.");
}

function drawVerdict() {
  const isOverlaid = state.overlay?.revision === state.drawn;
  const legend = isOverlaid ? " A proposal lies over it: red goes, green comes. Esc takes it away." : "";
  byId("verdict").textContent = state.verdict + legend;
  viewer.showChange(isOverlaid ? (state.overlay?.change ?? null) : null);
}

const loadBoard = oneAtATime(async () => {
  const wanted = state.designs.find(({ id }) => id === state.chosen);
  if (!wanted || wanted.revision <= state.drawn) return;
  if (state.drawn) byId("verdict").textContent = `Loading revision ${wanted.revision}. This is still ${state.drawn}.`;
  const { generation, design, verdict, drawing } = await read(`designs/${wanted.id}/drawing`).catch(async (error) => {
    await update(() => wanted.id === state.chosen && blankBoard(`The board cannot be shown: ${error.message}`));
    return {};
  });
  await update(() => {
    if (generation !== state.generation || design.id !== state.chosen) return;
    state.drawn = design.revision;
    state.verdict = `${design.name}, revision ${design.revision}. ${verdict}`;
    viewer.show(drawing);
    drawVerdict();
    showMarkers();
  });
});

const loadThreads = oneAtATime(async () => {
  const { chosen, generation } = state;
  const reply = chosen && (await read(`designs/${chosen}/threads`).catch(() => null));
  await update(() => {
    if (!reply || chosen !== state.chosen || generation !== state.generation) return;
    threads.show(reply.data.threads);
    showMarkers();
  });
});

/** Fetches what is out of date of the chosen design. A large board holds up nothing else. */
export function loadDesign() {
  loadBoard();
  loadThreads();
}

/** @type {(id: string) => void} */
function open(id) {
  if (id !== state.chosen) choose(id);
  loadDesign();
}

/** Lays a proposal's change over its board. @type {(designId: string, revision: number, change: Change) => void} */
export function showChange(designId, revision, change) {
  if (state.designs.find(({ id }) => id === designId)?.revision !== revision) {
    return notify("The design has changed since this was proposed, so it cannot be laid over the board.");
  }
  open(designId);
  state.overlay = { revision, change };
  if (state.drawn) drawVerdict();
}

const form = /** @type {HTMLFormElement} */ (document.getElementById("comment"));
const sendComment = keepWords(byId("text"), "comment", async (text) => {
  if (!form.reportValidity()) return false;
  const { chosen } = state;
  const place = [byId("x").value, byId("y").value];
  const isSent = await act(`designs/${chosen}/threads`, { xMm: Number(place[0]), yMm: Number(place[1]), text });
  const isAsSent = byId("text").value === text && sessionStorage.getItem(`place ${chosen}`) === JSON.stringify(place);
  if (isSent && isAsSent) {
    sessionStorage.removeItem(`place ${chosen}`);
    if (chosen === state.chosen) byId("x").value = byId("y").value = "";
    showMarkers();
  }
  return isSent;
});
form.addEventListener("submit", (event) => {
  event.preventDefault();
  sendComment();
});
byId("x").oninput = byId("y").oninput = savePlace;
/** @type {(x: number, y: number) => void} */
viewer.onPick = (x, y) => {
  [byId("x").value, byId("y").value] = [x, y].map((length) => (length / 1000).toFixed(2));
  savePlace();
  byId("text").focus();
};
byId("design").onchange = () => open(byId("design").value);
byId("suggestion").onclick = () => open(byId("suggestion").value);
addEventListener("keydown", ({ key }) => {
  if (key !== "Escape") return;
  state.overlay = null;
  if (state.drawn) drawVerdict();
  if (byId("text").value === "") byId("x").value = byId("y").value = "";
  savePlace();
});
