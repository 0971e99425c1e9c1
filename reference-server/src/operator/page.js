// The operator's page. Everything that an actor wrote goes in as text, never as markup.

/** @typedef {{id: string, status: string, card: string, tool: string, actor: string, designId: ?string,
 *   baseRevision: ?number, canAllow: boolean, warnings: string[], error: ?{message: string}}} Card */
/** @typedef {{id: string, status: string, xMm: number, yMm: number,
 *   messages: {author: string, text: string}[]}} Thread */
/** @typedef {{id: string, name: string, workspace: string, revision: number}} Design */

const RECONNECT_MS = 1000;

/** @type {(id: string) => HTMLInputElement} */
const byId = (id) => /** @type {HTMLInputElement} */ (document.getElementById(id));

/** What is on show, so that only what changed is drawn again. */
const shown = { focus: "", board: "", viewBox: [0, 0, 1, 1], lists: new Map() };

/** @type {(tag: string, className: string, ...children: (Node | string)[]) => HTMLElement} */
function element(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children);
  return node;
}

/** @type {(path: string, body?: object) => Promise<Response>} */
function request(path, body) {
  const headers = { Authorization: `Bearer ${sessionStorage.getItem("token")}` };
  return fetch(`/operator/${path}`, body ? { method: "POST", headers, body: JSON.stringify(body) } : { headers });
}

/** @type {(path: string, body?: object) => Promise<any>} */
const envelope = async (path, body) => (await request(path, body)).json();

/** @type {(path: string, body: object) => Promise<void>} */
async function act(path, body) {
  const outcome = await envelope(path, body).catch(() => ({ summary: "The server did not answer." }));
  Object.assign(byId("notice"), { hidden: Boolean(outcome.ok), textContent: outcome.summary });
}

/** @type {(label: string, path: string) => HTMLElement} */
const button = (label, path) => Object.assign(element("button", "", label), { onclick: () => act(path, {}) });

/** Redraws a list only if it changed, so that a button is not replaced under the pointer.
 * @type {<T>(id: string, items: T[], draw: (item: T) => Node) => void} */
function fill(id, items, draw) {
  const text = JSON.stringify(items);
  if (shown.lists.get(id) !== text) byId(id).replaceChildren(...items.map(draw));
  shown.lists.set(id, text);
}

/** @type {(card: Card) => HTMLElement} */
function drawCard(card) {
  const subject = `${card.designId ?? "library"} at revision ${card.baseRevision}`;
  const origin = element("small", "", [card.status, card.actor, card.tool, subject].join(" · "));
  const node = element("article", card.status, origin, element("p", "", card.card));
  for (const line of [...card.warnings, ...(card.error ? [card.error.message] : [])]) {
    node.append(element("p", "refused", line));
  }
  if (card.status === "pending") {
    node.append(button("Approve", `proposals/${card.id}/approve`), button("Reject", `proposals/${card.id}/reject`));
    if (card.canAllow) node.append(button("Allow for this actor", `proposals/${card.id}/allow`));
  }
  return node;
}

/** @type {(thread: Thread) => HTMLElement} */
function drawThread(thread) {
  const place = element("small", "", `${thread.status} · at ${thread.xMm}, ${thread.yMm} mm`);
  const messages = thread.messages.map(({ author, text }) => element("p", "", element("b", "", `${author}: `), text));
  const node = element("article", thread.status, place, ...messages);
  if (thread.status !== "resolved") node.append(button("Resolve", `threads/${thread.id}/resolve`));
  return node;
}

/** @type {(entry: {at: number, actor: string, tool: string, ok: boolean, result: any}) => HTMLElement} */
function drawEntry({ at, actor, tool, ok, result }) {
  const outcome = result.summary ?? `${result.size} characters`;
  const cells = [new Date(at).toLocaleTimeString(), actor, tool, outcome];
  return element("tr", ok ? "" : "refused", ...cells.map((text) => element("td", "", text)));
}

/** @type {(design: Design) => Promise<void>} */
async function drawBoard({ id, workspace, revision }) {
  if (shown.board === `${id} ${revision}`) return;
  const svg = await (await request(`designs/${id}/board.svg`)).text();
  const report = await envelope(`designs/${id}/verdict`);
  const root = new DOMParser().parseFromString(svg, "image/svg+xml").documentElement;
  shown.viewBox = (root.getAttribute("viewBox") ?? "").split(" ").map(Number);
  URL.revokeObjectURL(byId("board").src);
  byId("board").src = URL.createObjectURL(new Blob([svg], { type: "image/svg+xml" }));
  byId("verdict").textContent = `Workspace ${workspace}, revision ${revision}. ${report.summary}`;
  shown.board = `${id} ${revision}`;
}

/** @type {(listing: {designs: Design[], focus: ?string}) => Promise<void>} */
async function drawDesign({ designs, focus }) {
  const wanted = focus && focus !== shown.focus ? focus : byId("design").value;
  shown.focus = focus ?? "";
  const design = designs.find(({ id }) => id === wanted) ?? designs[0];
  fill("design", designs.map(({ id, name }) => ({ id, name })), ({ id, name }) => new Option(name, id));
  byId("board").hidden = byId("comment").hidden = byId("verdict").hidden = !design;
  if (!design) return fill("threads", [], drawThread);
  byId("design").value = design.id;
  await drawBoard(design);
  fill("threads", (await envelope(`designs/${design.id}/threads`)).data.threads, drawThread);
}

/** @type {() => Promise<void>} */
async function refresh() {
  const paths = ["state", "proposals", "audit?limit=30", "designs"];
  const [state, proposals, audit, designs] = await Promise.all(paths.map((path) => envelope(path)));
  byId("writes").checked = state.data.writes;
  fill("pending", proposals.data.pending, drawCard);
  fill("decided", proposals.data.decided, drawCard);
  fill("audit", audit.data.entries, drawEntry);
  await drawDesign(designs.data);
}

/** Reads the event stream through fetch, since EventSource cannot send a token.
 * @type {() => Promise<void>} */
async function follow() {
  const response = await request("events");
  byId("login").hidden = response.ok;
  if (!response.ok || !response.body) return;
  byId("connection").textContent = "Live";
  const reader = response.body.getReader();
  while (!(await reader.read()).done) await refresh();
}

/** @type {(event: MouseEvent) => void} */
function pickPlace({ offsetX, offsetY }) {
  const [left, top, width, height] = shown.viewBox;
  byId("x").value = (left + (width * offsetX) / byId("board").clientWidth).toFixed(2);
  byId("y").value = (top + (height * offsetY) / byId("board").clientHeight).toFixed(2);
  byId("text").focus();
}

/** @type {(id: string, handle: () => void) => void} */
function onSubmit(id, handle) {
  byId(id).addEventListener("submit", (event) => {
    event.preventDefault();
    handle();
  });
}

if (location.hash) {
  sessionStorage.setItem("token", location.hash.slice(1));
  history.replaceState(null, "", location.pathname);
}
byId("design").onchange = refresh;
byId("board").onclick = pickPlace;
byId("writes").onchange = () => act("settings", { writes: byId("writes").checked });
onSubmit("login", () => sessionStorage.setItem("token", byId("token").value.trim()));
onSubmit("comment", () => {
  const comment = { xMm: Number(byId("x").value), yMm: Number(byId("y").value), text: byId("text").value };
  act(`designs/${byId("design").value}/threads`, comment);
  byId("text").value = "";
});

for (;;) {
  await follow().catch(console.warn);
  byId("connection").textContent = "Not connected";
  await new Promise((resolve) => setTimeout(resolve, RECONNECT_MS));
}
