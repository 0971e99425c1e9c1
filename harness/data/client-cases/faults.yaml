# The server really fails. The client may recover or report an error; it must not hang or keep quiet.

- id: client.cut.stream-empty
  says: A call ends when its event stream ends with no event.
  over: http
  serve: [{ on: tools/call, sse: "" }]
  client: &any { outcome: any }

- id: client.cut.after-comment
  says: A call ends when the connection drops before the first event.
  over: http
  serve: [{ on: tools/call, sse: ": working\n\n", then: cut }]
  client: *any

- id: client.cut.inside-event
  says: A call ends when the connection drops inside an event.
  over: http
  serve: [{ on: tools/call, sse: "event: message\ndata: {\"jsonrpc\":\"2.0\",\"res", then: cut }]
  client: *any

- id: client.cut.inside-message
  says: A call ends when the connection drops, or the server exits, inside a JSON message.
  serve: [{ on: tools/call, text: "{\"jsonrpc\":\"2.0\",\"res", then: cut }]
  client: *any

- id: client.cut.before-reply
  says: A call ends when the connection drops, or the server exits, before any reply.
  serve: [{ on: tools/call, mute: true }]
  client: *any

- id: client.cut.opening
  says: Connecting ends when the connection drops, or the server exits, at the first request.
  serve: [{ mute: true }]
  client: *any

- id: client.write.not-repeated
  says: A write whose reply was lost is not sent again unasked. 2026-07-28 asks for that repeat, which is why servers need idempotency keys.
  level: NOTE
  over: http
  serve: [{ on: tools/call, times: 1, mute: true }]
  client: &once { outcome: patient, says: one call, expect: { $.calls: 1 } }

- id: client.write.not-repeated-after-error
  says: A write that a gateway answered with 502, and that may have happened, is not sent again unasked.
  level: NOTE
  over: http
  serve: [{ on: tools/call, times: 1, status: 502, text: Bad Gateway, headers: { content-type: text/plain } }]
  client: *once

- id: client.session.gone
  says: A call ends, or starts a new session, when its session is answered with 404.
  over: http
  until: 2025-11-25
  serve: &expired [{ on: tools/call, times: 1, expire: true }]
  client: *any

- id: http.session.reinitialize
  needs: client.session.gone
  serve: *expired
  client:
    outcome: any
    given: { "$.requests[?@.nth > 1 && (@.method == 'initialize' || @.method == 'tools/call')]": { exists: true } }
    says: a new initialize, with no session id
    expect: { "$.requests[?@.method == 'initialize' && @.nth > 1 && !@.headers['mcp-session-id']]": { exists: true } }

- id: client.status.500
  says: A call ends when it is answered with 500 and a page of HTML.
  over: http
  serve: [{ on: tools/call, status: 500, text: "<h1>Down</h1>", headers: { content-type: text/html } }]
  client: *any

- id: client.status.429
  says: A call ends, or is tried again, when it is answered with 429.
  over: http
  serve: [{ on: tools/call, times: 1, status: 429, text: "", headers: { retry-after: "1" } }]
  client: *any

- id: client.status.opening
  says: Connecting ends when every request is answered with 503.
  over: http
  serve: [{ status: 503, text: "" }]
  client: *any

- id: client.reply.error
  says: A call ends when it is answered with a JSON-RPC error.
  serve: [{ on: tools/call, error: { code: -32603, message: Out of paper, data: [1, null] } }]
  client: *any

- id: client.reply.not-json
  says: A call ends when its JSON body is no JSON.
  over: http
  serve: [{ on: tools/call, text: "<html>Sign in to this network</html>" }]
  client: *any

- id: client.reply.wrong-shape
  says: A call ends when its result has the wrong shape.
  serve: [{ on: tools/call, result: { content: "${marker}" } }]
  client: *any

- id: client.reply.doubled
  says: A second copy of a response does no harm.
  over: http
  needs: http.client.both-types
  serve: [{ on: tools/list, sse: "event: message\ndata: ${message}\n\nevent: message\ndata: ${message}\n\n" }]
  client: *any

- id: client.stdio.noise
  says: A line on the server's stdout that is no message does not leave a call waiting.
  over: stdio
  serve: [{ on: tools/call, text: "Listening...\n${message}\n" }]
  client: *any

- id: timeout.set
  serve: &silence [{ on: tools/call, mute: true, then: hang }]
  client: { outcome: patient }

- id: client.timeout.cancels
  says: A client that gives up on a request tells the server so.
  level: SHOULD
  until: 2025-11-25
  serve: *silence
  client: { outcome: patient, says: a cancellation, expect: { "$.requests[*].method": { contains: notifications/cancelled } } }
