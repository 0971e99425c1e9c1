// The smallest stdio host, with `mcprove bridge` as the HTTP client under test. Arguments: the binary, the URL.
const { spawn } = require("child_process");
const fs = require("fs");

const [binary, url] = process.argv.slice(2);
const portFile = `port-${process.pid}.json`;
fs.writeFileSync(portFile, JSON.stringify({ format: 1, url }), { mode: 0o600 });
const bridge = spawn(binary, ["bridge", "--port-file", portFile], { stdio: ["pipe", "pipe", "ignore"] });

const waiting = new Map();
const send = (message) => bridge.stdin.write(JSON.stringify({ jsonrpc: "2.0", ...message }) + "\n");
const ask = (id, method, params) =>
  new Promise((resolve, reject) => {
    waiting.set(id, ({ result, error }) => (error || result.isError ? reject(error ?? result) : resolve(result)));
    send({ id, method, params });
  });
require("readline").createInterface({ input: bridge.stdout }).on("line", (line) => {
  const message = JSON.parse(line);
  if (!message.method) waiting.get(message.id)?.(message);
});

async function main() {
  await ask(1, "initialize", { protocolVersion: "2025-11-25", capabilities: {}, clientInfo: { name: "host", version: "1" } });
  send({ method: "notifications/initialized" });
  const { tools } = await ask(2, "tools/list", {});
  console.log(JSON.stringify(await ask(3, "tools/call", { name: tools[0].name, arguments: {} })));
}

main()
  .catch((error) => {
    console.log("error:", JSON.stringify(error));
    process.exitCode = 1;
  })
  .finally(() => bridge.stdin.end());
