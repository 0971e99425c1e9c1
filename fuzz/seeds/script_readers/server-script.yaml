scenario: 1
steps:
  - serve: { on: tools/call, sse: "data: ${message}\r\n\r\n", chunk: 7 }
  - client: { outcome: ok, expect: { $.calls: 1 } }
