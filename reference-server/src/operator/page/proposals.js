// The cards of proposals, and what actors are allowed without one.

import { act, read } from "./api.js";
import { StableList, actionButton, byId, keepWords, textField } from "./controls.js";
import { showChange } from "./design.js";
import { element } from "./elements.js";

/** @typedef {{id: string, status: string, card: string, tool: string, actor: string, workspace: string,
 *   designId: ?string, designName: ?string, baseRevision: ?number, canAllow: boolean, warnings: string[],
 *   error: ?{message: string}}} Card */
/** @typedef {Card & {summary: string, reason: ?string, stale: boolean, currentRevision: ?number}} PendingCard */
/** @typedef {{workspace: string, actor: string, tool: string}} Allowance */

/** The server sends no more than this many. */
const PENDING_LIMIT = 500;

/** @type {(card: Card) => string} */
function subjectOf({ designId, designName, workspace }) {
  const subject = designId ? (designName ?? `deleted design ${designId}`) : "the part library";
  return workspace === "default" ? subject : `${subject} (workspace ${workspace})`;
}

/** @type {(card: PendingCard) => string} */
function freshnessOf({ stale, baseRevision, currentRevision }) {
  if (!stale) return `At revision ${baseRevision}, which is the current one.`;
  return `Stale: made at revision ${baseRevision}, ${currentRevision ? `now at ${currentRevision}` : "since deleted"}.`;
}

/** Previews load one after another, and only once they are on the screen. */
let previews = Promise.resolve();

/** The box has its size from the start, so that nothing moves when the picture arrives.
 * @type {(card: PendingCard) => HTMLElement} */
function preview({ id, designId, baseRevision }) {
  const link = Object.assign(element("a", ""), { title: "Red goes, and green comes. Click to see it on the board." });
  const lines = element("ul", "", element("li", "", "Loading the preview."));
  const box = element("div", "preview", link, lines);
  const load = async () => {
    const { png, change } = (await read(`proposals/${id}/preview`)).data;
    link.replaceChildren(Object.assign(new Image(), { src: `data:image/png;base64,${png}`, alt: "Show on the board" }));
    link.href = "#";
    link.onclick = (event) => {
      event.preventDefault();
      showChange(designId ?? "", baseRevision ?? 0, change);
    };
    lines.replaceChildren(...change.lines.map((/** @type {string} */ line) => element("li", "", line)));
    if (change.lines.length === 0) lines.append(element("li", "", "No copper and no violation changes."));
  };
  const observer = new IntersectionObserver((sightings) => {
    if (!sightings.some(({ isIntersecting }) => isIntersecting)) return;
    observer.disconnect();
    previews = previews.then(load).catch((error) => {
      lines.replaceChildren(element("li", "", `No preview: ${error.message}`));
      setTimeout(() => box.isConnected && observer.observe(box), 5000);
    });
  });
  observer.observe(box);
  return box;
}

/** @type {StableList<PendingCard>} */
const pending = new StableList(byId("pending"), (card) => {
  const path = `proposals/${card.id}`;
  const reason = textField("Why you reject it (optional)");
  const reject = keepWords(reason, `reason ${card.id}`, (text) => act(`${path}/reject`, { reason: text }));
  const approve = actionButton("Approve", () => act(`${path}/approve`, {}));
  const allow = actionButton("Allow for this actor", () => act(`${path}/allow`, {}));
  allow.title = `Approve, and let ${card.actor} use ${card.tool} on any design without asking`;
  const freshness = element("p", "freshness");
  const node = Object.assign(element("article", ""), { tabIndex: -1 });
  node.append(element("b", "", subjectOf(card)), element("small", "", ` · ${card.actor} · ${card.tool}`));
  node.append(element("p", "", `${card.summary}.`));
  if (card.reason) node.append(element("p", "words", element("b", "", "Reason: "), card.reason));
  node.append(...card.warnings.map((line) => element("p", "refused", line)));
  if (card.designId) node.append(preview(card));
  const decisions = element("div", "decisions", approve, actionButton("Reject", reject), ...(card.canAllow ? [allow] : []));
  node.append(freshness, reason, decisions);
  return {
    node,
    refresh(now) {
      node.className = now.stale ? "pending stale" : "pending";
      freshness.textContent = freshnessOf(now);
      // Approving it changes nothing, and tells its actor to look again.
      if (now.stale) approve.textContent = "Close as stale";
      allow.disabled = now.stale;
    },
    lastWords: async () => (await read(path)).summary,
  };
});

/** @type {(card: Card) => HTMLElement} */
function decidedCard(card) {
  const origin = element("small", "", [card.status, card.actor, card.tool, subjectOf(card)].join(" · "));
  const node = element("article", card.status, origin, element("p", "", card.card));
  if (card.error) node.append(element("p", "refused", card.error.message));
  return node;
}

/** @type {StableList<Allowance & {id: string}>} */
const allowances = new StableList(byId("allowances"), ({ workspace, actor, tool }) => {
  const who = workspace === "default" ? actor : `${actor} (workspace ${workspace})`;
  const withdraw = actionButton("Withdraw", () => act("allowances/withdraw", { workspace, actor, tool }));
  const node = Object.assign(element("article", "row", `${who} may use ${tool}`, withdraw), { tabIndex: -1 });
  return { node, lastWords: async () => "Withdrawn." };
});

let decidedShown = "";

/** @type {(cards: {pending: PendingCard[], decided: Card[]}, allowed: Allowance[]) => void} */
export function showProposals(cards, allowed) {
  pending.show(cards.pending);
  const count = cards.pending.length;
  byId("waiting").textContent = count < PENDING_LIMIT ? `${count || ""}` : `the oldest ${count}`;
  allowances.show(allowed.map((one) => ({ ...one, id: JSON.stringify(one) })));
  const decided = JSON.stringify(cards.decided);
  if (decided !== decidedShown) byId("decided").replaceChildren(...cards.decided.map(decidedCard));
  decidedShown = decided;
}
