scenario: 1
name: the writes switch changes the tool list, and says so
tags: [A6]
setup: ../_cast.yaml
steps:
  - subscribe: {}
  - http: { as: operator, post: "${operator}/settings", json: { writes: false } }
  - receive: { method: notifications/tools/list_changed } # catches silent-writes-switch
  - request: { method: tools/list }
    expect: { "$.tools[*].name": { contains: designer_run_drc, not: { contains: pcb_route } } }
  - call: { tool: designer_rename_design, with: { name: Blocked } }
    expect: { $.json.error.code: writes_disabled }
  - http: { as: operator, post: "${operator}/settings", json: { writes: true } }
  - receive: { method: notifications/tools/list_changed }
  - call: { tool: designer_rename_design, with: { name: Allowed } }
