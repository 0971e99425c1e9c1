scenario: 1
name: the bridge repeats a write only if that cannot double it
tags: [I2]
setup: _scripted.yaml
transports: [http]
revisions: [2025-11-25]
vars:
  lost: { path: /mcp, status: 200, headers: "${sse}", body: ": started\n\n", cut: true }
  good: { path: /mcp, status: 200, headers: { Content-Type: application/json }, body: "${reply}" }
steps:
  - http: { post: "${supplier_control}/replies", json: [{ path: /mcp, status: 401 }, "${good}", "${lost}", "${good}", "${lost}", "${good}"] }
  - call: { as: host, tool: designer_rename_design, with: { name: Turned away once } }
    expect: { $.text: déjà }
  - call: { as: host, tool: designer_rename_design, with: { name: With an id, action_id: one } }
    expect: { $.text: déjà }
  - call: { as: host, tool: designer_rename_design, with: { name: Without one } }
    expect: { $.isError: true, $.json.summary: { contains: may or may not have taken effect } } # catches bridge-resends-write
  - http: { get: "${supplier_control}/requests" }
    expect: { "$.body['POST /mcp']": 5 }
