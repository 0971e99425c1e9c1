// Greets the host, and shows the picture and the summary of the tool's result.

/** @param {object} message */
function send(message) {
  window.parent.postMessage({ jsonrpc: "2.0", ...message }, "*");
}

/** @param {{ content?: { type: string, data?: string }[], structuredContent?: { summary?: string } }} result */
function showResult(result) {
  const image = result.content?.find((block) => block.type === "image");
  const summary = result.structuredContent?.summary ?? "";
  document.getElementById("summary")?.replaceChildren(summary);
  if (image) {
    document.getElementById("board")?.setAttribute("src", `data:image/png;base64,${image.data}`);
    document.getElementById("board")?.setAttribute("alt", summary);
  }
}

window.addEventListener("message", (event) => {
  const message = event.source === window.parent ? event.data : null;
  if (message?.id === 1 && message.result) {
    send({ method: "ui/notifications/initialized" });
  } else if (message?.method === "ui/notifications/tool-result") {
    showResult(message.params);
  } else if (message?.method && message.id !== undefined) {
    send({ id: message.id, result: {} });
  }
});

new ResizeObserver(() => {
  send({ method: "ui/notifications/size-changed", params: { height: document.body.scrollHeight } });
}).observe(document.body);

send({
  id: 1,
  method: "ui/initialize",
  params: { protocolVersion: "2026-01-26", appInfo: { name: "mcprove-board", version: "1" }, appCapabilities: {} },
});
