scenario: 1
name: an approval that comes too late is refused, and stays readable
tags: [D2]
setup: ../_cast.yaml
steps:
  - call: { as: ana, tool: pcb_delete_routing, with: { nets: [LED] } }
    save: { proposal: $.json.proposal.id }
  - call: { as: ben, tool: designer_rename_design, with: { name: Moved on } }
  - http: { as: operator, post: "${operator}/proposals/${proposal}/approve" }
    expect: { $.body.error.code: STALE_PROPOSAL, $.body.error.details: { baseRevision: 7, currentRevision: 8 } } # catches stale-approval-applies
  - server: restart
  - call: { as: ana, tool: assistant_get_proposal, with: { proposalId: "${proposal}" } }
    expect: { $.json.status: stale, $.json.data.error.details.currentRevision: 8 }
  - http: { as: operator, post: "${operator}/proposals/${proposal}/allow" }
    expect: { $.body.error.code: STALE_PROPOSAL }
  - call: { tool: designer_run_drc }
    expect: { $.json.data.revision: 8, $.json.data.drc.clean: true }
