scenario: 1
name: an actor cannot undo or redo another's change, the operator's included
tags: [D4]
setup: ../_cast.yaml
steps:
  - call: { as: ana, tool: pcb_place_footprints, with: { moves: [{ ref: R1, xMm: 24, yMm: 4 }] } }
  - call: { as: ben, tool: designer_undo }
    expect: { $.json.error.code: not_owner } # catches undo-anyones-change
  - call: { as: ana, tool: designer_undo }
    expect: { $.json.data.drc.clean: true }
  - call: { as: ben, tool: designer_redo }
    expect: { $.json.error.code: not_owner }
  - call: { as: ana, tool: designer_redo }
    expect: { $.json.data.drc.clean: false }
  - http: { as: operator, post: "${operator}/tools/pcb_place_footprints", json: { moves: [{ ref: R1, xMm: 15, yMm: 6 }] } }
  - call: { as: ana, tool: designer_undo }
    expect: { $.json.error.code: not_owner }
  - call: { as: ben, tool: designer_get_history, with: { limit: 2 } }
    expect: { "$.json.data.changes[*].actor": [operator, ana/default] }
