scenario: 1
name: a short cannot be waived
tags: [E3]
setup: ../_cast.yaml
steps:
  - call: { tool: pcb_place_footprints, with: { moves: [{ ref: D1, xMm: 15, yMm: 6 }] } }
  - call: { tool: designer_run_drc }
    save: { short: "$.json.data.violations[?@.short == true].id" }
  - call: { tool: pcb_waive_drc_violations, with: { waive: ["${short}"], reason: It is late } }
    expect: { $.json.error.message: { contains: is a short } }
