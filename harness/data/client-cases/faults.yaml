# The server really fails. The client may recover or report an error; it must not hang or keep quiet.

- id: client.cut.stream-empty
  serve: [{ on: tools/call, sse: "" }]
  client: &any { outcome: any }

- id: client.cut.after-comment
  serve: [{ on: tools/call, sse: ": working\n\n", then: cut }]
  client: *any

- id: client.cut.inside-event
  serve: [{ on: tools/call, sse: "event: message\ndata: {\"jsonrpc\":\"2.0\",\"res", then: cut }]
  client: *any

- id: client.cut.inside-message
  serve: [{ on: tools/call, text: "{\"jsonrpc\":\"2.0\",\"res", then: cut }]
  client: *any

- id: client.cut.before-reply
  serve: [{ on: tools/call, mute: true }]
  client: *any

- id: client.cut.opening
  serve: [{ mute: true }]
  client: *any

- id: client.write.not-repeated
  serve: [{ on: tools/call, times: 1, mute: true }]
  client: &once { outcome: patient, says: one call, expect: { $.calls: 1 } }

- id: client.write.not-repeated-after-error
  serve: [{ on: tools/call, times: 1, status: 502, text: Bad Gateway, headers: { content-type: text/plain } }]
  client: *once

- id: client.call.once
  client: *once

- id: client.write.not-repeated-after-refusal
  needs: client.call.once
  serve: [{ on: tools/call, error: { code: -32603, message: Out of paper } }]
  client: *once

- id: client.write.not-repeated-after-tool-error
  needs: client.call.once
  serve: [{ on: tools/call, result: { isError: true, content: [{ type: text, text: Out of paper }] } }]
  client: *once

- id: client.session.gone
  serve: &expired [{ on: tools/call, times: 1, expire: true }]
  client: *any

- id: http.session.reinitialize
  needs: client.session.gone
  serve: *expired
  client:
    outcome: any
    says: a new initialize, with no session id
    expect: { "$.requests[?@.method == 'initialize' && @.nth > 1 && !@.headers['mcp-session-id']]": { exists: true } }

- id: client.session.renewed
  needs: client.session.gone
  serve: *expired
  client:
    outcome: any
    given:
      $.calls: { gt: 1 }
      "$.requests[?@.method == 'initialize' && @.nth > 1]": { exists: true }
    says: a second notifications/initialized, and the call in the new session
    expect:
      "$.requests[?@.method == 'notifications/initialized' && @.nth > 1]": { exists: true }
      $.served: { gt: 0 }

- id: client.status.500
  serve: [{ on: tools/call, status: 500, text: "<h1>Down</h1>", headers: { content-type: text/html } }]
  client: *any

- id: client.status.429
  serve: [{ on: tools/call, times: 1, status: 429, text: "", headers: { retry-after: "1" } }]
  client: *any

- id: client.status.opening
  serve: [{ status: 503, text: "" }]
  client: *any

- id: client.reply.error
  serve: [{ on: tools/call, error: { code: -32603, message: Out of paper, data: [1, null] } }]
  client: *any

- id: client.reply.not-json
  serve: [{ on: tools/call, text: "<html>Sign in to this network</html>" }]
  client: *any

- id: client.reply.wrong-shape
  serve: [{ on: tools/call, result: { content: "${marker}" } }]
  client: *any

- id: client.reply.doubled
  needs: http.client.both-types
  serve: [{ on: tools/list, sse: "event: message\ndata: ${message}\n\nevent: message\ndata: ${message}\n\n" }]
  client: *any

- id: client.stdio.noise
  serve: [{ on: tools/call, text: "Listening...\n${message}\n" }]
  client: { outcome: any, says: the tool's result, expect: { $.printed: true } }

- id: timeout.set
  serve: &silence [{ on: tools/call, mute: true, then: hang }]
  client: { outcome: patient }

- id: client.timeout.cancels
  serve: *silence
  client: { outcome: patient, says: a cancellation, expect: { "$.requests[*].method": { contains: notifications/cancelled } } }
