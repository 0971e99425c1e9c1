# The ways in which a server may spell and cut the same messages, one at a time.

- id: http.client.both-types
  serve: [{ on: tools/call, sse: "event: message\ndata: ${message}\n\n" }]

- id: client.sse.every-reply
  says: Every reply may be an event stream, the first one included.
  over: http
  needs: http.client.both-types
  serve: [{ sse: "event: message\ndata: ${message}\n\n" }]

- id: client.sse.crlf
  says: The lines of an event stream may end with CRLF.
  over: http
  needs: http.client.both-types
  serve: [{ on: tools/call, sse: "event: message\r\ndata: ${message}\r\n\r\n" }]

- id: client.sse.cr
  says: The lines of an event stream may end with a lone CR.
  over: http
  needs: http.client.both-types
  serve: [{ on: tools/call, sse: "event: message\rdata: ${message}\r\r: more\r" }]

- id: client.sse.split-crlf
  says: A read may end between the CR and the LF of one line ending.
  over: http
  needs: client.sse.crlf
  serve: [{ on: tools/call, sse: "data: ${message}\r\nevent: message\r\n\r\n", cut_at: ["\r"] }]

- id: client.sse.no-space
  says: The space after a field's colon is optional.
  over: http
  needs: http.client.both-types
  serve: [{ on: tools/call, sse: "event:message\ndata:${message}\n\n" }]

- id: client.sse.no-event-name
  says: An event with no name is a message.
  over: http
  needs: http.client.both-types
  serve: [{ on: tools/call, sse: "data: ${message}\n\n" }]

- id: client.sse.field-order
  says: The fields of an event, id and retry among them, may come in any order.
  over: http
  needs: http.client.both-types
  serve: [{ on: tools/call, sse: "data: ${message}\nretry: 5000\nid: 7\nevent: message\n\n" }]

- id: client.sse.comments
  says: Comment lines are skipped, between events and inside one.
  over: http
  needs: http.client.both-types
  until: 2025-11-25
  serve: &comments [{ on: tools/call, sse: ": keep-alive\n\nevent: message\n:\ndata: ${message}\n\n" }]

- id: http.sse.comments-ignored
  needs: http.client.both-types
  serve: *comments

- id: client.sse.unknown-field
  says: A field that the standard does not define is ignored.
  over: http
  needs: http.client.both-types
  serve: [{ on: tools/call, sse: "event: message\ntrace: 12\ndata: ${message}\n\n" }]

- id: client.sse.other-event
  says: An event with another name than `message` carries no message.
  over: http
  needs: http.client.both-types
  serve: [{ on: tools/call, sse: "event: heartbeat\ndata: 12:00\n\nevent: message\ndata: ${message}\n\n" }]

- id: client.sse.several-data-lines
  says: The data of one event may take several lines.
  over: http
  needs: http.client.both-types
  serve: [{ on: tools/call, sse: "event: message\ndata: ${pretty}\n\n" }]

- id: client.sse.blank-lines
  says: Extra blank lines make no event.
  over: http
  needs: http.client.both-types
  serve: [{ on: tools/call, sse: "\n\n\nevent: message\ndata: ${message}\n\n\n" }]

- id: client.sse.byte-order-mark
  says: An event stream may start with a byte order mark.
  over: http
  needs: http.client.both-types
  serve: [{ on: tools/call, sse: "\uFEFFdata: ${message}\nevent: message\n\n" }]

- id: client.sse.priming-event
  says: An event with an id and empty data only marks a place to resume from.
  over: http
  until: 2025-11-25
  needs: http.client.both-types
  serve: [{ on: tools/call, sse: "id: 1\ndata: \n\nid: 2\nevent: message\ndata: ${message}\n\n" }]

- id: client.sse.line-separator
  says: U+2028, U+2029 and U+0085 inside a string end no line.
  over: http
  needs: http.client.both-types
  serve:
    - on: tools/call
      sse: "event: message\ndata: ${message}\n\n"
      result: &separators { content: [{ type: text, text: "a\u2028b\u2029c\u0085d ${marker}" }] }

# A client may set a size limit, and a mebibyte is a usual one. This is past every buffer of 64 KiB.
- id: client.sse.long-line
  says: One event may hold 256 KiB.
  over: http
  needs: http.client.both-types
  serve:
    - on: tools/call
      sse: "event: message\ndata: ${message}\n\n"
      result: &long { content: [{ type: text, text: "${marker} ${longish} ${marker}" }] }

- id: client.sse.small-reads
  says: An event may arrive a few bytes at a time.
  over: http
  needs: http.client.both-types
  serve: [{ on: tools/call, sse: "event: message\ndata: ${message}\n\n", chunk: 3 }]

- id: client.sse.split-character
  says: A read of an event stream may end inside a character.
  over: http
  needs: http.client.both-types
  serve:
    - on: tools/call
      sse: "event: message\ndata: ${message}\n\n"
      cut_at: [é, €, 😀]
      result: &accents { content: [{ type: text, text: "é€😀 ${marker}" }] }

- id: client.sse.charset
  says: The content type of an event stream may have parameters.
  over: http
  needs: http.client.both-types
  serve:
    - { on: tools/call, sse: "event: message\ndata: ${message}\n\n", headers: { content-type: "text/event-stream; charset=utf-8" } }

- id: client.sse.stays-open
  says: A response counts when its event arrives, not when the stream ends.
  over: http
  needs: http.client.both-types
  serve: [{ on: tools/call, sse: "event: message\ndata: ${message}\n\n", then: hang }]

- id: client.json.charset
  says: The content type of a JSON reply may have parameters.
  over: http
  serve: [{ on: tools/call, headers: { content-type: "application/json; charset=utf-8" } }]

- id: client.json.whitespace
  says: A JSON body may have white space around it.
  over: http
  serve: [{ on: tools/call, text: "\r\n  ${message}\r\n" }]

- id: client.json.chunked
  says: A JSON reply may come in chunks, with no Content-Length.
  over: http
  serve: [{ on: tools/call, chunk: 16, headers: { content-length: null } }]

- id: client.text.split-character
  says: A read of a JSON body or a line may end inside a character.
  serve: [{ on: tools/call, cut_at: [é, €, 😀], result: *accents }]

- id: client.text.long
  says: One JSON body or line may hold 256 KiB.
  serve: [{ on: tools/call, result: *long }]

- id: client.stdio.line-separator
  says: U+2028, U+2029 and U+0085 inside a string end no line.
  over: stdio
  serve: [{ on: tools/call, result: *separators }]

- id: client.stdio.crlf
  says: A line may end with CRLF, since CR is white space to JSON.
  over: stdio
  serve: [{ text: "${message}\r\n" }]

- id: client.stdio.shared-write
  says: One read may bring several messages.
  over: stdio
  serve:
    - { on: tools/call, text: "{\"jsonrpc\":\"2.0\",\"method\":\"notifications/tools/list_changed\"}\n${message}\n" }
    - { on: initialize, result: { capabilities: { tools: { listChanged: true } } } }
  until: 2025-11-25

- id: stdio.stderr.not-failure
  serve: [{ on: none, stderr: "the server is starting" }]
