scenario: 1
name: a design that has changed since is not deleted
tags: [D2]
setup: ../_cast.yaml
steps:
  - call: { as: ana, tool: designer_delete_design }
    save: { proposal: $.json.proposal.id }
  - call: { as: ben, tool: pcb_place_footprints, with: { moves: [{ ref: R1, xMm: 20, yMm: 6 }] } }
  - http: { as: operator, post: "${operator}/proposals/${proposal}/approve" }
    expect: { $.body.error.code: STALE_PROPOSAL } # catches stale-deletion-applies
  - call: { as: ana, tool: designer_delete_design }
    save: { proposal: $.json.proposal.id }
  - http: { as: operator, post: "${operator}/proposals/${proposal}/allow" }
    expect: { $.body.error.code: forbidden }
  - http: { as: operator, post: "${operator}/proposals/${proposal}/approve" }
  - call: { tool: designer_list_designs }
    expect: { $.json.data.designs: [] }
