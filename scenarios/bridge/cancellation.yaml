scenario: 1
name: the bridge passes progress and cancellation on
tags: [I3, slow]
setup: _host.yaml
transports: [http]
revisions: [2025-11-25]
server: { args: [--large-board] }
steps:
  - call: { as: host, tool: designer_import_board, with: { path: large.kicad_pcb } }
  - call: { as: host, tool: pcb_autoroute, with: { timeSeconds: 240 }, meta: { progressToken: routing } }
    start: routing
  - receive: { as: host, method: notifications/progress }
  - cancel: routing
  - call: { as: host, tool: designer_rename_design, with: { name: Afterwards } }
    expect: { $.json.data.revision: 2 }
