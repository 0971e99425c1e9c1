scenario: 1
name: input is checked against the design, and all problems come back at once
tags: [E2]
setup: ../_cast.yaml
vars:
  bow_tie: [{ xMm: 0, yMm: 0 }, { xMm: 9, yMm: 9 }, { xMm: 9, yMm: 0 }, { xMm: 0, yMm: 9 }]
  class: { name: Twice, clearanceMm: 0.2, trackWidthMm: 0.3, viaDiameterMm: 0.6, viaDrillMm: 0.6 }
steps:
  - call: { tool: pcb_add_zone, with: { net: NONE, layers: [In1.Cu], outline: "${bow_tie}", clearanceMm: 0 } }
    expect: { $.json.error.code: invalid_input, $.json.error.details.problems: { length: 4 } }
  - call: { tool: pcb_set_design_rules, with: { netClasses: ["${class}", "${class}"] } }
    expect: { $.json.error.message: { matches: "must be below its viaDiameterMm.*two classes are called" } }
  - call: { tool: pcb_set_design_rules, with: { netClasses: [{ name: Vague, clearanceMm: 0.2 }] } }
    expect: { $.json.error.details.problems: { length: 3 } }
  - call: { tool: pcb_set_board_outline, with: { widthMm: 30, heightMm: 10, cornerRadiusMm: 6 } }
    expect: { $.json.error.message: { contains: cornerRadiusMm } }
  - call: { tool: pcb_delete_routing, with: { nets: [NONE], ids: [9999] } }
    expect: { $.json.error.details.problems: { length: 2 } }
  - call: { tool: designer_get_design_summary }
    expect: { $.json.data.revision: 7 }
