scenario: 1
name: shutdown finishes the calls in flight before the store closes
tags: [A7]
setup: ../_cast.yaml
transports: [stdio]
revisions: [2026-07-28]
vars:
  meta: { io.modelcontextprotocol/protocolVersion: "2026-07-28", io.modelcontextprotocol/clientCapabilities: {} }
actors:
  later: { command: ["${mcprove}", serve, --data, "${scratch}/stored"] }
steps:
  # Its input ends right after the request.
  - run:
      command: ["${mcprove}", serve, --data, "${scratch}/stored", --writes, "on"]
      stdin: >
        {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params":
        {"name": "designer_create_design", "arguments": {"name": "Last"}, "_meta": ${meta}}}
    expect: { $.status: 0, $.json.result.structuredContent.status: applied }
  - call: { as: later, tool: designer_list_designs }
    expect: { "$.json.data.designs[*].name": [Last] }
