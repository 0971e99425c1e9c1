scenario: 1
name: zones and keepouts are added and changed at once, and deleted on approval
tags: [C]
setup: ../_cast.yaml
vars:
  corner: [{ xMm: 22, yMm: 3 }, { xMm: 27, yMm: 3 }, { xMm: 27, yMm: 8 }]
  whole: [{ xMm: 1, yMm: 1 }, { xMm: 29, yMm: 1 }, { xMm: 29, yMm: 19 }, { xMm: 1, yMm: 19 }]
steps:
  - call: { tool: pcb_add_zone, with: { net: GND, layers: [B.Cu], outline: "${whole}" } }
    save: { zone: $.json.data.id }
  - call: { tool: pcb_add_keepout, with: { layers: [B.Cu], outline: "${corner}" } }
    save: { keepout: $.json.data.id }
  - call: { tool: pcb_update_zone, with: { id: "${zone}", name: Ground } }
  - call: { tool: pcb_update_keepout, with: { id: "${keepout}", name: Antenna } }
  - call: { tool: designer_get_pcb_state }
    expect: { $.json.data.zones: { contains: { name: Ground, filled: true } }, "$.json.data.keepouts[*].name": [Antenna] }
  - call: { tool: pcb_delete_zone, with: { id: "${zone}" } }
    save: { proposal: $.json.proposal.id }
  - http: { as: operator, post: "${operator}/proposals/${proposal}/approve" }
  - call: { tool: pcb_delete_keepout, with: { id: "${keepout}" } }
    save: { proposal: $.json.proposal.id }
  - http: { as: operator, post: "${operator}/proposals/${proposal}/approve" }
  - call: { tool: designer_get_pcb_state }
    expect: { $.json.data.zones: [], $.json.data.keepouts: [] }
