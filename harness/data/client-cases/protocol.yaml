# Sessions, versions, what a server may send unasked, and resuming.

- id: client.session.none
  serve: [{ on: initialize, headers: { mcp-session-id: null } }]

- id: client.session.odd-id
  serve: [{ on: initialize, headers: { mcp-session-id: "a.B_c~1/+=;,%41\"x" } }]

- id: client.session.delete-refused
  serve: [{ on: DELETE, status: 405 }]
  client: { given: { "$.requests[*].method": { contains: DELETE } } }

- id: http.session.delete
  client: { says: a DELETE for the session, expect: { "$.requests[*].method": { contains: DELETE } } }

- id: client.get.silent
  serve: [{ on: GET, sse: "", then: hang }, { on: tools/list, delay: 0.2 }]
  client: { given: { "$.requests[*].method": { contains: GET } } }

- id: client.get.refused
  serve: [{ on: GET, status: 404 }, { on: tools/list, delay: 0.2 }]
  client:
    outcome: any
    given: { "$.requests[*].method": { contains: GET } }
    says: the tool's result, in the first session
    expect: { $.printed: true, "$.requests[?@.method == 'initialize']": { length: 1 } }

- id: client.reply.slow
  serve: [{ on: tools/call, delay: 2 }]

- id: client.notification.log
  needs: http.client.both-types
  serve:
    - { on: initialize, result: { capabilities: { tools: {}, logging: {} } } }
    - { on: logging/setLevel, result: { _meta: {} } }
    - on: tools/call
      before: [{ jsonrpc: "2.0", method: notifications/message, params: { level: debug, data: { step: 1 } } }]

- id: client.notification.unknown
  needs: http.client.both-types
  serve: [{ on: tools/call, before: [{ jsonrpc: "2.0", method: notifications/com.example/tick }] }]

- id: client.notification.list-changed
  needs: http.client.both-types
  serve:
    - { on: initialize, result: { capabilities: { tools: { listChanged: true } } } }
    - { on: tools/call, before: [{ jsonrpc: "2.0", method: notifications/tools/list_changed }] }

- id: client.request.ping
  needs: http.client.both-types
  serve: [{ on: tools/call, before: [{ jsonrpc: "2.0", id: 0, method: ping }] }]
  client: { says: an answer to the ping, expect: { "$.requests[?@.message.id == 0 && @.message.result]": { exists: true } } }

- id: client.request.same-id
  needs: client.request.ping
  serve: [{ on: tools/call, before: [{ jsonrpc: "2.0", id: "${id}", method: ping }] }]

- id: client.request.unknown
  needs: client.request.ping
  serve: [{ on: tools/call, before: [{ jsonrpc: "2.0", id: asked, method: com.example/unknown }] }]
  client:
    outcome: any
    says: an error for the request
    expect: { "$.requests[?@.message.id == 'asked' && @.message.error]": { exists: true } }

- id: roots.unsupported-error
  needs: client.request.ping
  serve: [{ on: tools/call, before: [{ jsonrpc: "2.0", id: asked, method: roots/list }] }]
  client:
    outcome: any
    given: { "$.requests[*].message.params.capabilities.roots": { exists: false } }
    says: error -32601
    expect: { "$.requests[?@.message.id == 'asked'].message.error.code": [-32601] }

- id: elicitation.mode.undeclared-error
  needs: client.request.ping
  serve:
    - on: tools/call
      before:
        - jsonrpc: "2.0"
          id: asked
          method: elicitation/create
          params: { mode: url, elicitationId: one, url: "https://mcprove.invalid/", message: Sign in. }
  client:
    outcome: any
    given:
      $.requests[*].message.params.capabilities.elicitation: { exists: true }
      $.requests[*].message.params.capabilities.elicitation.url: { exists: false }
    says: error -32602
    expect: { "$.requests[?@.message.id == 'asked'].message.error.code": [-32602] }

- id: elicitation.complete.unknown-ignored
  needs: http.client.both-types
  serve:
    - on: tools/call
      before: [{ jsonrpc: "2.0", method: notifications/elicitation/complete, params: { elicitationId: unknown } }]

- id: lifecycle.version.client-supported
  client: { says: a handshake, expect: { "$.requests[*].method": { contains: initialize } } }

- id: lifecycle.version.client-disconnects
  serve: [{ on: initialize, result: { protocolVersion: "2099-01-01" } }]
  client: { outcome: any, says: no call in a version that it cannot know, expect: { $.calls: 0 } }

- id: version.unsupported.retry
  serve:
    - status: 400
      error: { code: -32022, message: Unsupported version, data: { supported: ["2099-01-01"], requested: "${revision}" } }
  client: { outcome: any }

- id: http.probe.inspect-400
  serve: &modern-refusal
    - on: server/discover
      status: 400
      error: { code: -32022, message: Unsupported version, data: { supported: ["2099-01-01"], requested: "${revision}" } }
  client: &no-fall-back
    outcome: any
    given: { "$.requests[*].method": { contains: server/discover } }
    says: no initialize after a modern error
    expect: { "$.requests[*].method": { not: { contains: initialize } } }

- id: stdio.probe.no-fallback-on-modern
  serve: *modern-refusal
  client: *no-fall-back

- id: stdio.probe.discover-first
  client: { says: server/discover first, expect: { "$.requests[0].method": server/discover } }

- id: client.probe.any-error
  serve: [{ on: server/discover, status: 400, error: { code: -32602, message: Invalid request parameters } }]
  client: { given: { "$.requests[*].method": { contains: server/discover } } }

- id: client.probe.silence
  serve: [{ on: server/discover, mute: true, then: hang }]
  client: { outcome: patient, given: { "$.requests[*].method": { contains: server/discover } }, expect: { $.printed: true } }

- id: version.era.cached
  client:
    given: { "$.requests[*].method": { contains: server/discover } }
    says: no new probe before each request
    expect: { "$.requests[?@.method == 'server/discover']": { length: { lt: 3 } } }

- id: cache.ttl.no-polling
  serve: [{ on: tools/list, result: { ttlMs: 100 } }, { on: tools/call, delay: 1 }]
  client: { says: no listing on a timer, expect: { "$.requests[?@.method == 'tools/list']": { length: { lt: 5 } } } }

# The rule is for older servers, so a client may refuse this from a server of 2026-07-28, if it says so.
- id: result.type.absent-complete
  serve: [{ on: tools/call, result: { resultType: null } }]
  client: { outcome: any, given: { $.printed: true } }

- id: result.type.unknown-invalid
  serve: [{ on: tools/call, result: { resultType: com.example/later } }]
  client: { outcome: any, says: an error, expect: { $.status: { not: 0 } }, given: { $.printed: true } }

- id: http.header.base64-encoded
  serve: [{ on: tools/list, result: { tools: [{ name: größe, inputSchema: { type: object, properties: {} } }] } }]
  client:
    outcome: any
    given: { $.calls: { gt: 0 } }
    says: the name in Base64 in Mcp-Name
    expect: { "$.requests[*].headers['mcp-name']": { contains: "=?base64?Z3LDtsOfZQ==?=" } }

- id: mrtr.client.state-echoed
  serve: [{ on: tools/call, times: 1, result: { resultType: input_required, content: null, requestState: " a+b/é= " } }]
  client:
    outcome: any
    given: { $.calls: { gt: 1 } }
    says: requestState as it was given
    expect: { "$.requests[?@.method == 'tools/call' && @.nth == 2].message.params.requestState": [" a+b/é= "] }

- id: mrtr.client.state-only
  serve: [{ on: tools/call, times: 1, result: { resultType: input_required, content: null, requestState: step-1 } }]

- id: tasks.extension.client-polls
  serve:
    - &as-task
      on: tools/call
      where: { "$.params._meta['io.modelcontextprotocol/clientCapabilities'].extensions['io.modelcontextprotocol/tasks']": { exists: true } }
      result: &task
        resultType: task
        content: null
        taskId: first-task
        status: working
        createdAt: "2026-01-01T00:00:00Z"
        lastUpdatedAt: "2026-01-01T00:00:00Z"
        ttlMs: 3153600000000
        pollIntervalMs: 50
    - { on: server/discover, result: &tasks { capabilities: { tools: {}, extensions: { io.modelcontextprotocol/tasks: {} } } } }
    - { on: tasks/get, times: 1, result: { <<: *task, resultType: complete } }
    - on: tasks/get
      result: { <<: *task, resultType: complete, status: completed, result: { resultType: complete, content: [{ type: text, text: "${marker}" }] } }
  client: { given: &declared { "$..extensions['io.modelcontextprotocol/tasks']": { exists: true } } }

- id: tasks.extension.client-stops
  needs: tasks.extension.client-polls
  serve:
    - *as-task
    - { on: server/discover, result: *tasks }
    - { on: tasks/get, result: { <<: *task, resultType: complete, status: failed, error: { code: -32603, message: Out of paper } } }
  client: { outcome: any, given: *declared }

- id: http.sse.poll
  needs: http.client.both-types
  serve: &dropped [{ on: tools/call, sse: "id: first\nretry: 1200\ndata: \n\n" }]
  client: { outcome: patient, says: a resumed stream, expect: { $.printed: true } }

- id: http.sse.retry-respected
  serve: *dropped
  client:
    outcome: patient
    given: &resumed { "$.requests[*].headers['last-event-id']": { exists: true } }
    says: a pause of 1200 ms before resuming
    expect: { "$.requests[?@.headers['last-event-id'] && @.ms_since_call < 1150]": { exists: false } }

- id: http.resume.last-event-id
  serve: [{ on: tools/call, sse: "id: first\nretry: 50\ndata: \n\nid: second\ndata: \n\n" }]
  client:
    outcome: patient
    given: *resumed
    says: the last id that it saw
    expect: { "$.requests[*].headers['last-event-id']": { contains: second } }

- id: stdio.shutdown.client
  client: { given: { $.status: { type: integer } }, says: the server's stdin to be closed first, expect: { $.input_closed: true } }
