# The ways in which a server may spell and cut the same messages, one at a time.

- id: http.client.both-types
  alone: true
  serve: [{ on: tools/call, sse: "event: message\ndata: ${message}\n\n" }]

- id: client.sse.every-reply
  needs: http.client.both-types
  serve: [{ sse: "event: message\ndata: ${message}\n\n" }]

- id: client.sse.crlf
  needs: http.client.both-types
  serve: [{ on: tools/call, sse: "event: message\r\ndata: ${message}\r\n\r\n" }]

- id: client.sse.cr
  needs: http.client.both-types
  serve: [{ on: tools/call, sse: "event: message\rdata: ${message}\r\r: more\r" }]

- id: client.sse.split-crlf
  needs: client.sse.crlf
  serve: [{ on: tools/call, sse: "data: ${message}\r\nevent: message\r\n\r\n", cut_at: ["\r"] }]

- id: client.sse.no-space
  needs: http.client.both-types
  serve: [{ on: tools/call, sse: "event:message\ndata:${message}\n\n" }]

- id: client.sse.no-event-name
  needs: http.client.both-types
  serve: [{ on: tools/call, sse: "data: ${message}\n\n" }]

- id: client.sse.field-order
  needs: http.client.both-types
  serve: [{ on: tools/call, sse: "data: ${message}\nretry: 5000\nid: 7\nevent: message\n\n" }]

- id: client.sse.comments
  needs: http.client.both-types
  serve: &comments [{ on: tools/call, sse: ": keep-alive\n\nevent: message\n:\ndata: ${message}\n\n" }]

- id: http.sse.comments-ignored
  needs: http.client.both-types
  serve: *comments

- id: client.sse.unknown-field
  needs: http.client.both-types
  serve: [{ on: tools/call, sse: "event: message\ntrace: 12\ndata: ${message}\n\n" }]

- id: client.sse.other-event
  needs: http.client.both-types
  serve: [{ on: tools/call, sse: "event: heartbeat\ndata: 12:00\n\nevent: message\ndata: ${message}\n\n" }]

- id: client.sse.several-data-lines
  needs: http.client.both-types
  serve: [{ on: tools/call, sse: "event: message\ndata: ${pretty}\n\n" }]

- id: client.sse.blank-lines
  needs: http.client.both-types
  serve: [{ on: tools/call, sse: "\n\n\nevent: message\ndata: ${message}\n\n\n" }]

- id: client.sse.byte-order-mark
  needs: http.client.both-types
  serve: [{ on: tools/call, sse: "\uFEFFdata: ${message}\nevent: message\n\n" }]

- id: client.sse.priming-event
  needs: http.client.both-types
  serve: &primed [{ on: tools/call, sse: "id: 1\ndata: \n\nid: 2\nevent: message\ndata: ${message}\n\n" }]

- id: client.sse.empty-data
  needs: http.client.both-types
  serve: *primed

- id: client.sse.line-separator
  needs: http.client.both-types
  serve:
    - on: tools/call
      sse: "event: message\ndata: ${message}\n\n"
      result: &separators { content: [{ type: text, text: "a\u2028b\u2029c\u0085d ${marker}" }] }

# A client may set a size limit, and a mebibyte is a usual one. This is past every buffer of 64 KiB.
- id: client.sse.long-line
  needs: http.client.both-types
  serve:
    - on: tools/call
      sse: "event: message\ndata: ${message}\n\n"
      result: &long { content: [{ type: text, text: "${marker} ${longish} ${marker}" }] }

- id: client.sse.small-reads
  needs: http.client.both-types
  serve: [{ on: tools/call, sse: "event: message\ndata: ${message}\n\n", chunk: 3 }]

- id: client.sse.split-character
  needs: http.client.both-types
  serve:
    - on: tools/call
      sse: "event: message\ndata: ${message}\n\n"
      cut_at: [é, €, 😀]
      result: &accents { content: [{ type: text, text: "é€😀 ${marker}" }] }

- id: client.sse.charset
  needs: http.client.both-types
  serve:
    - { on: tools/call, sse: "event: message\ndata: ${message}\n\n", headers: { content-type: "text/event-stream; charset=utf-8" } }

- id: client.sse.stays-open
  needs: http.client.both-types
  serve: [{ on: tools/call, sse: "event: message\ndata: ${message}\n\n", then: hang }]

- id: client.json.charset
  serve: [{ on: tools/call, headers: { content-type: "application/json; charset=utf-8" } }]

- id: client.json.whitespace
  serve: [{ on: tools/call, text: "\r\n  ${message}\r\n" }]

- id: client.json.chunked
  serve: [{ on: tools/call, chunk: 16, headers: { content-length: null } }]

- id: client.text.split-character
  serve: [{ on: tools/call, cut_at: [é, €, 😀], result: *accents }]

- id: client.text.long
  alone: true
  serve: [{ on: tools/call, result: *long }]

- id: client.stdio.line-separator
  alone: true
  serve: [{ on: tools/call, result: *separators }]

- id: client.stdio.crlf
  serve: [{ text: "${message}\r\n" }]

- id: client.stdio.shared-write
  serve:
    - { on: tools/call, text: "{\"jsonrpc\":\"2.0\",\"method\":\"notifications/tools/list_changed\"}\n${message}\n" }
    - { on: initialize, result: { capabilities: { tools: { listChanged: true } } } }

- id: stdio.stderr.not-failure
  serve: [{ on: none, stderr: "the server is starting" }]

# It is more than a pipe holds.
- id: client.stdio.stderr-flood
  needs: stdio.stderr.not-failure
  serve: [{ on: none, stderr: "${longish}" }]
