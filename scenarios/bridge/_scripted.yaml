# A bridge whose server is the local supplier, which gives the replies that a scenario has queued.
scenario: 1
vars:
  reply: '{"jsonrpc":"2.0","id":1,"result":{"content":[{"type":"text","text":"déjà"}]}}'
  sse: { Content-Type: text/event-stream }
actors:
  host: { command: ["${mcprove}", bridge, --port-file, "${scratch}/scripted.json", --defect, "${defects}"] }
steps:
  - request: { as: host, method: ping }
  - file: { path: "${scratch}/scripted.json", write: '{"format": 1, "url": "${supplier}/mcp"}' }
