scenario: 1
name: HTTP on loopback has sessions and answers in SSE
tags: [A1]
setup: ../_cast.yaml
transports: [http]
revisions: [2025-03-26, 2025-06-18, 2025-11-25]
steps:
  - file: { path: "${scratch}/port.json" }
    expect: { $.json.url: { starts_with: "http://127.0.0.1:" }, $.mode: "0600" }
  - call: { tool: designer_list_designs }
    expect: { $.json.ok: true, "$.http.headers['content-type']": { starts_with: text/event-stream } }
  - request: { method: tools/list, headers: { Mcp-Session-Id: unknown } }
    expect: { $.http.status: 404 }
