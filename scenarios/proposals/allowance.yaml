scenario: 1
name: an allowance covers one tool for one actor
tags: [D4]
setup: ../_cast.yaml
steps:
  - call: { as: ana, tool: pcb_delete_routing, with: { nets: [LED] } }
    save: { proposal: $.json.proposal.id }
  - http: { as: operator, post: "${operator}/proposals/${proposal}/allow" }
  - call: { as: ana, tool: pcb_delete_routing, with: { nets: [VCC] } }
    expect: { $.json.status: applied }
  - call: { as: ben, tool: pcb_delete_routing, with: { nets: [GND] } }
    expect: { $.json.status: pending } # catches allowance-shared
  - call: { as: ana, tool: pcb_set_design_rules, with: { minClearanceMm: 0.1 } }
    expect: { $.json.status: pending }
