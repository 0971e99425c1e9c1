scenario: 1
name: a board is imported only from below the boards folder
tags: [E5]
setup: ../_cast.yaml
steps:
  - call: { tool: designer_import_board, with: { path: divider.kicad_pcb } }
    expect: { $.json.summary: { contains: 2 parts } }
  - file: { path: "${boards}/divider.kicad_pcb" }
    save: { board: $.text }
  - file: { path: "${scratch}/outside.kicad_pcb", write: "${board}" }
  - call: { tool: designer_import_board, with: { path: ../outside.kicad_pcb } }
    expect: { $.json.error.code: not_found } # catches import-escapes-folder
  - call: { tool: designer_import_board, with: { path: "${scratch}/outside.kicad_pcb" } }
    expect: { $.json.error.code: not_found }
  - run: { command: [ln, -s, "${scratch}/outside.kicad_pcb", "${boards}/link.kicad_pcb"] }
  - call: { tool: designer_import_board, with: { path: link.kicad_pcb } }
    expect: { $.json.error.code: not_found }
