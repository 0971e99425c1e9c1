// The proxy's live page. A peer's text only ever becomes text nodes.

/** @typedef {{ id: string, severity: string, by: string, message: string }} BrokenRule */
/**
 * @typedef {object} Row
 * @property {number} number
 * @property {number} at Microseconds since the proxy started.
 * @property {number | null} took
 * @property {string} client
 * @property {"client" | "server"} from
 * @property {string} title
 * @property {string} state
 * @property {number | null} status
 * @property {string} sent
 * @property {string} reply
 * @property {BrokenRule[]} broken
 */
/** @typedef {{ row: Row, node: HTMLTableRowElement, searched: string }} ShownRow */

/** Milliseconds between two updates, so that a flood of calls does not freeze the page. */
const UPDATE_PAUSE = 100;
const RECONNECT_PAUSE = 1000;

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} kind
 * @returns {T}
 */
function element(id, kind) {
  const found = document.getElementById(id);
  if (!(found instanceof kind)) throw new Error(`the page has no #${id}`);
  return found;
}

const list = element("list", HTMLElement);
const filter = element("filter", HTMLInputElement);
const onlyProblems = element("problems", HTMLInputElement);
const saveButton = element("save", HTMLButtonElement);
const authorization = { Authorization: `Bearer ${location.hash.slice(1)}` };

/** By their numbers, in order. @type {Map<number, ShownRow>} */
const shown = new Map();
/** The row that was clicked, and the other end of the stretch. @type {{ start: number, end: number } | null} */
let choice = null;

/** @param {string} id @param {string} text */
function say(id, text) {
  const node = element(id, HTMLElement);
  // Writing the same text again would undo the user's selection in it.
  if (node.textContent !== text) node.textContent = text;
}

/** @param {string} tag @param {string} text @param {string} className */
function textNode(tag, text, className) {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

/** @param {number} microseconds */
function duration(microseconds) {
  return microseconds < 1e6 ? `${(microseconds / 1e3).toFixed(1)} ms` : `${(microseconds / 1e6).toFixed(2)} s`;
}

/** @param {number} count @param {string} noun */
function counted(count, noun) {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

/** Indents JSON without parsing its values, which would round large numbers. @param {string} text */
function indented(text) {
  if (!/^[[{]/.test(text)) return text;
  let depth = 0;
  const lineBreak = () => "\n" + "  ".repeat(Math.min(Math.max(depth, 0), 40));
  return text.replace(/"(?:\\.|[^"\\])*"?|\{\}|\[\]|[{}[\],:]|\s+/g, (token) => {
    if (token === "{" || token === "[") {
      depth += 1;
      return token + lineBreak();
    } else if (token === "}" || token === "]") {
      depth -= 1;
      return lineBreak() + token;
    } else if (token === ",") {
      return token + lineBreak();
    }
    return token === ":" ? ": " : token.trim();
  });
}

/** @param {Row} row */
function show(row) {
  const node = shown.get(row.number)?.node ?? element("rows", HTMLTableSectionElement).insertRow();
  node.onclick = (event) => choose(row.number, event.shiftKey);
  const status = row.status !== null && row.status >= 300 ? ` ${row.status}` : "";
  const rules = document.createElement("td");
  rules.append(...row.broken.map((rule) => textNode("span", rule.id, rule.severity)));
  node.replaceChildren(
    textNode("td", (row.at / 1e6).toFixed(3), ""),
    textNode("td", row.client, ""),
    textNode("td", `${row.from === "client" ? "→" : "←"} ${row.title}`, ""),
    textNode("td", row.state + status, row.state),
    textNode("td", row.took === null ? "" : duration(row.took), ""),
    rules,
  );
  const words = [row.client, row.title, row.state + status, row.sent, row.reply, ...row.broken.map((rule) => rule.id)];
  shown.set(row.number, { row, node, searched: words.join("\n").toLowerCase() });
}

/** @param {Row} row */
function isProblem(row) {
  return ["error", "lost", "waiting"].includes(row.state) || row.broken.some((rule) => rule.severity !== "note");
}

/** The rows between the two that were chosen, or else all. */
function stretch() {
  const all = [...shown.values()].map(({ row }) => row);
  if (choice === null) return all;
  const first = Math.min(choice.start, choice.end);
  const last = Math.max(choice.start, choice.end);
  return all.filter((row) => first <= row.number && row.number <= last);
}

function showDetail() {
  const row = choice && shown.get(choice.end)?.row;
  element("detail", HTMLElement).hidden = !row;
  if (!row) return;
  say("title", row.title);
  say("sent", indented(row.sent) || "No body");
  say("reply", indented(row.reply) || (row.state === "waiting" ? "None yet" : "None"));
  const describe = (/** @type {BrokenRule} */ rule) =>
    textNode("li", `${rule.severity}: the ${rule.by} breaks ${rule.id}: ${rule.message}`, rule.severity);
  element("broken", HTMLElement).replaceChildren(...row.broken.map(describe));
}

function refresh() {
  const words = filter.value.toLowerCase().split(/\s+/);
  const chosen = new Set(stretch());
  let visible = 0;
  let breaking = 0;
  for (const { row, node, searched } of shown.values()) {
    node.hidden = !words.every((word) => searched.includes(word)) || (onlyProblems.checked && !isProblem(row));
    node.classList.toggle("chosen", choice !== null && chosen.has(row));
    if (!node.hidden) visible += 1;
    if (row.broken.length > 0) breaking += 1;
  }
  say("counts", `${visible} of ${counted(shown.size, "row")}; ${breaking} with a broken rule`);
  say("save", `Save ${choice === null ? "all" : counted(chosen.size, "row")} as a recording`);
  saveButton.disabled = chosen.size === 0;
  showDetail();
}

/** A second click on the only chosen row lets go of it. @param {number} number @param {boolean} isExtended */
function choose(number, isExtended) {
  if (choice !== null && isExtended) {
    choice.end = number;
  } else {
    choice = choice?.start === number && choice.end === number ? null : { start: number, end: number };
  }
  refresh();
}

/** @param {KeyboardEvent} event */
function moveChoice(event) {
  if (event.key === "Escape") {
    choice = null;
    refresh();
  } else if (event.key === "ArrowDown" || event.key === "ArrowUp") {
    event.preventDefault();
    const visible = [...shown.values()].filter(({ node }) => !node.hidden);
    const at = visible.findIndex(({ row }) => row.number === choice?.end);
    const next = visible[at < 0 ? 0 : at + (event.key === "ArrowDown" ? 1 : -1)];
    if (next === undefined) return;
    choose(next.row.number, event.shiftKey);
    next.node.scrollIntoView({ block: "nearest" });
  }
}

async function save() {
  const times = stretch().map((row) => row.at);
  try {
    const address = `/stretch?from=${Math.min(...times)}&to=${Math.max(...times)}`;
    const response = await fetch(address, { method: "POST", headers: authorization });
    say("saved", (await response.json()).message);
  } catch {
    say("saved", "Not saved: the proxy has stopped. Its whole recording is still there.");
  }
}

/** @param {{ oldest: number, rows: Row[] }} changes */
function update(changes) {
  const isAtEnd = list.scrollTop + list.clientHeight >= list.scrollHeight - 4;
  for (const row of changes.rows) show(row);
  for (const [number, { node }] of shown) {
    if (number >= changes.oldest) break;
    node.remove();
    shown.delete(number);
  }
  refresh();
  if (isAtEnd && choice === null) list.scrollTop = list.scrollHeight;
}

/** @param {string} text @param {string} className */
function showConnection(text, className) {
  say("connection", text);
  element("connection", HTMLElement).className = className;
}

async function follow() {
  let query = "";
  for (;;) {
    const response = await fetch(`/rows${query}`, { headers: authorization }).catch(() => null);
    if (response?.status === 401) {
      showConnection("Open the whole link that the proxy printed, with its token", "error");
      return;
    }
    const changes = await response?.json().catch(() => null);
    if (changes) {
      query = `?after=${changes.version}`;
      showConnection("Live", "live");
      update(changes);
    } else {
      showConnection("The proxy has stopped", "error");
    }
    await new Promise((resolve) => setTimeout(resolve, changes ? UPDATE_PAUSE : RECONNECT_PAUSE));
  }
}

filter.addEventListener("input", refresh);
onlyProblems.addEventListener("change", refresh);
list.addEventListener("keydown", moveChoice);
saveButton.addEventListener("click", save);
// The link of a restarted proxy may differ only in its token.
addEventListener("hashchange", () => location.reload());
void follow();
