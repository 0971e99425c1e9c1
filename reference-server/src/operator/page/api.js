// The operator's API.

/** @typedef {{ok: boolean, status?: string, summary: string, data?: any}} Envelope */

const NOTICE_MS = 10_000;
const notice = /** @type {HTMLElement} */ (document.getElementById("notice"));
let noticeTimer = 0;

/** @type {(path: string, options?: RequestInit) => Promise<Response>} */
export function request(path, options) {
  const headers = { Authorization: `Bearer ${sessionStorage.getItem("token")}` };
  return fetch(`/operator/${path}`, { ...options, headers, cache: "no-store" });
}

/** Throws unless the server gives what was asked for. @type {(path: string) => Promise<any>} */
export async function read(path) {
  const response = await request(path);
  const body = await response.json();
  if (!response.ok) throw new Error(body.summary);
  return body;
}

/** Tells the operator why something was not done. @type {(text: string) => void} */
export function notify(text) {
  Object.assign(notice, { hidden: text === "", textContent: text });
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => (notice.hidden = true), NOTICE_MS);
}

/** Sends an action, and says whether it was done. @type {(path: string, body: object) => Promise<boolean>} */
export async function act(path, body) {
  /** @type {Envelope} */
  const outcome = await request(path, { method: "POST", body: JSON.stringify(body) })
    .then((response) => response.json())
    .catch(() => ({ ok: false, summary: "The server did not answer. Try again when the page is live." }));
  notify(outcome.ok ? "" : outcome.summary);
  return outcome.ok;
}

/** Makes a job that never runs twice at once, and runs once more if it was asked for meanwhile.
 * @type {(job: () => Promise<void>) => () => Promise<void>} */
export function oneAtATime(job) {
  let last = Promise.resolve();
  let isQueued = false;
  const run = () => {
    isQueued = false;
    return job();
  };
  return () => {
    if (!isQueued) last = last.then(run, run);
    isQueued = true;
    return last;
  };
}
