scenario: 1
name: the bridge reads SSE however it comes, and refuses what is not JSON
tags: [I4]
setup: _scripted.yaml
transports: [http]
revisions: [2025-11-25]
steps:
  - http:
      post: "${supplier_control}/replies"
      json:
        - { path: /mcp, status: 200, headers: "${sse}", body: "data: ${reply}\r\n\r\n", chunkBytes: 1 }
        - { path: /mcp, status: 200, headers: "${sse}", body: "data: {broken\r\rdata: ${reply}\r\r" }
        - { path: /mcp, status: 200, headers: "${sse}", body: "data: ${reply}" }
        - { path: /mcp, status: 200, headers: { Content-Type: text/html }, body: <html> }
  - { call: { as: host, tool: designer_get_bom }, expect: { $.text: déjà } }
  - { call: { as: host, tool: designer_get_bom }, expect: { $.text: déjà } }
  - { call: { as: host, tool: designer_get_bom }, expect: { $.text: déjà } }
  - { call: { as: host, tool: designer_get_bom }, expect: { $.error.code: -32603 } }
