scenario: 1
name: only the operator decides a proposal
tags: [D1]
setup: ../_cast.yaml
steps:
  - call: { as: ana, tool: pcb_delete_routing, with: { nets: [LED] } }
    expect: { $.json.status: pending, $.json.proposal.actor: ana/default, $.json.proposal.baseRevision: 7 }
    save: { proposal: $.json.proposal.id }
  - request: { method: tools/list }
    expect: { "$.tools[?search(@.name, 'approve|reject|allow')]": [] }
  - http: { post: "${operator}/proposals/${proposal}/approve" }
    expect: { $.status: 401 }
  - call: { tool: designer_run_drc }
    expect: { $.json.data.drc.unconnected: 0 }
  - http: { as: operator, post: "${operator}/proposals/${proposal}/approve" }
    expect: { $.body.status: applied, $.body.data.drc.unconnected: 1 }
  - http: { as: operator, post: "${operator}/proposals/${proposal}/approve" }
    expect: { $.body.error.code: conflict }
