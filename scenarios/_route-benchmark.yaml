# For `mcprove bench --scenario` and a gate's budget. The numbers that it saves are shown beside the times.
scenario: 1
name: route and check a board
steps:
  - call: { tool: designer_import_board, with: { path: divider.kicad_pcb } }
  - call: { tool: pcb_autoroute }
    save: { routed: $.json.data.routed, vias: $.json.data.vias, length_mm: $.json.data.lengthMm }
  - call: { tool: designer_run_drc }
