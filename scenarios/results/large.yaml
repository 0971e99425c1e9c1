scenario: 1
name: a large layout comes in pages, and its text is cut but still JSON
tags: [B2, B3, slow]
setup: ../_cast.yaml
revisions: [2025-11-25, 2026-07-28]
server: { args: [--large-board] }
steps:
  - call: { tool: designer_import_board, with: { path: large.kicad_pcb } }
  - call: { tool: designer_get_pcb_layout }
    expect:
      $.text: { length: { lte: 24000 } }
      $.json.data.cut: true
      $.json.summary: { contains: 2001 traces }
      $.json.warnings: { contains: Only 2000 of 2001 traces are shown; filter by net. }
      $.structuredContent.data.truncated: true
      $.structuredContent.data.traces: { length: 2000 }
      $.structuredContent.data.footprints: { length: 100 }
      $.structuredContent.data.nextOffset: 100
