scenario: 1
name: a long call sends heartbeats, blocks nobody, and changes nothing if cancelled
tags: [A7, slow]
setup: ../_cast.yaml
revisions: [2025-11-25, 2026-07-28]
server: { args: [--large-board] }
steps:
  - call: { tool: designer_import_board, with: { path: large.kicad_pcb } }
  - call: { tool: pcb_autoroute, with: { timeSeconds: 240 }, meta: { progressToken: routing } }
    start: routing
  - receive: { method: notifications/progress, where: { $.params.progressToken: routing } }
  - call: { as: ana, tool: designer_rename_design, with: { name: Meanwhile } }
  - cancel: routing
  # Writes to one design take turns, so this one comes after the routing has stopped.
  - call: { tool: designer_rename_design, with: { name: Afterwards } }
    expect: { $.json.data.revision: 2 }
