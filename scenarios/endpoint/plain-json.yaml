scenario: 1
name: with --plain-json there are no sessions
tags: [A1]
setup: ../_cast.yaml
transports: [http]
server: { args: [--plain-json] }
steps:
  - call: { tool: designer_list_designs, headers: { Mcp-Session-Id: null } }
    expect:
      $.json.ok: true
      $.http.headers['content-type']: { starts_with: application/json }
      $.http.headers['mcp-session-id']: { exists: false }
