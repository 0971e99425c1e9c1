scenario: 1
name: a rejected or failed action_id is spent
tags: [D3]
setup: ../_cast.yaml
steps:
  - call: { tool: pcb_delete_routing, with: { nets: [LED], action_id: asked } }
    save: { proposal: $.json.proposal.id }
  - http: { as: operator, post: "${operator}/proposals/${proposal}/reject", json: { reason: Keep it } }
  - call: { tool: pcb_delete_routing, with: { nets: [LED], action_id: asked } }
    expect: { $.json.status: rejected, $.json.proposal.id: "${proposal}" } # catches spent-id-reusable
  - call: { tool: pcb_place_footprints, with: { moves: [{ ref: R9, xMm: 20, yMm: 6 }], action_id: moved } }
    outcome: refused
  - call: { tool: pcb_place_footprints, with: { moves: [{ ref: R1, xMm: 20, yMm: 6 }], action_id: moved } }
    expect: { $.json.error.code: action_conflict }
