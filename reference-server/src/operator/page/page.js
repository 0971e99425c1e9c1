// The operator's page: it follows the server's events, and shows what they announce.
// Everything that an actor wrote goes in as text, never as markup.

import { act, read, request } from "./api.js";
import { byId, update } from "./controls.js";
import { loadDesign, showDesigns } from "./design.js";
import { showProposals } from "./proposals.js";
import { element } from "./elements.js";

/** @typedef {{number: number, at: number, actor: string, tool: string, ok: boolean,
 *   result: {summary?: string, size?: number}}} AuditEntry */

const RECONNECT_MS = 1000;
/** The server sends something every 5 s, so a longer silence means that it hangs. */
const SILENCE_MS = 15_000;

let auditShown = "";

/** @type {(entries: AuditEntry[]) => void} */
function showAudit(entries) {
  const identity = entries.map(({ number, at }) => `${number} ${at}`).join();
  if (identity === auditShown) return;
  auditShown = identity;
  const rows = entries.map(({ at, actor, tool, ok, result }) => {
    const cells = [new Date(at).toLocaleTimeString(), actor, tool, result.summary ?? `${result.size} characters`];
    return element("tr", ok ? "" : "refused", ...cells.map((text) => element("td", "", text)));
  });
  byId("audit").replaceChildren(...rows);
}

/** @type {(isLive: boolean) => void} */
function showConnection(isLive) {
  byId("connection").textContent = isLive ? "Live" : "Not connected";
  document.body.classList.toggle("offline", !isLive);
}

/** @type {() => Promise<void>} */
async function refresh() {
  // A full disk keeps the newest entries from being stored, which must not stop the rest.
  const audit = read("audit?limit=30").catch(() => null);
  const [state, proposals, allowed, designs] = await Promise.all(["state", "proposals", "allowances", "designs"].map(read));
  const entries = (await audit)?.data.entries;
  await update(() => {
    byId("writes").checked = state.data.writes;
    showProposals(proposals.data, allowed.data.allowances);
    showDesigns(state.data.generation, designs.data);
    if (entries) showAudit(entries);
    showConnection(true);
  });
  loadDesign();
}

/** Reads the event stream through fetch, since EventSource cannot send a token.
 * @type {(signal: AbortSignal) => Promise<void>} */
async function follow(signal) {
  const response = await request("events", { signal });
  await update(() => (byId("login").hidden = response.status !== 401));
  if (!response.ok || !response.body) return;
  const reader = response.body.getReader();
  let watchdog = 0;
  try {
    while (!(await reader.read()).done) {
      clearTimeout(watchdog);
      watchdog = setTimeout(() => showConnection(false), SILENCE_MS);
      await refresh();
    }
  } finally {
    clearTimeout(watchdog);
  }
}

function takeTokenFromLink() {
  if (!location.hash) return;
  sessionStorage.setItem("token", location.hash.slice(1));
  history.replaceState(null, "", location.pathname);
}

takeTokenFromLink();
addEventListener("hashchange", takeTokenFromLink);
byId("writes").onchange = async () => {
  const writes = byId("writes").checked;
  if (!(await act("settings", { writes }))) byId("writes").checked = !writes;
};
byId("login").onsubmit = (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", byId("token").value.trim());
};

for (;;) {
  const connection = new AbortController();
  await follow(connection.signal).catch(console.warn);
  connection.abort();
  showConnection(false);
  await new Promise((resolve) => setTimeout(resolve, RECONNECT_MS));
}
