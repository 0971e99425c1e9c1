scenario: 1
name: the bridge connects and answers while the server is down
tags: [I1]
setup: _host.yaml
transports: [http]
revisions: [2024-11-05, 2025-03-26, 2025-06-18, 2025-11-25]
steps:
  - request: { as: host, method: server/discover }
    expect: { $.error.code: -32601 }
  - call: { as: host, tool: designer_get_design_summary }
    expect: { $.json.data.designId: sample }
  - server: stop
  - call: { as: host, tool: designer_get_design_summary } # catches bridge-hangs
    expect: { $.isError: true, $.json.summary: { contains: Start the server } }
  - disconnect: host
  - request: { as: host, method: ping }
  - request: { as: host, method: tools/list }
    expect: { "$.tools[*].name": { contains: pcb_route } }
