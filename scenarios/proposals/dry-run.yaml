scenario: 1
name: a dry run plans and refuses like the write, and stores nothing
tags: [D6]
setup: ../_cast.yaml
steps:
  - call: { tool: designer_rename_design, with: { name: Rehearsed, action_id: once, dry_run: true } }
    expect: { $.json.status: dry_run, $.json.proposal: null } # catches dry-run-writes
  - call: { tool: designer_rename_design, with: { name: Real, action_id: once } }
    expect: { $.json.data.revision: 8 }
  - call: { tool: pcb_delete_routing, with: { nets: [NONE], dry_run: true } }
    outcome: refused
    save: { refusal: $.json.error }
  - call: { tool: pcb_delete_routing, with: { nets: [NONE] } }
    expect: { $.json.error: "${refusal}" }
  - call: { tool: pcb_delete_routing, with: { nets: [LED], dry_run: true } }
    expect: { $.json.data.needsApproval: true }
  - http: { as: operator, get: "${operator}/proposals" }
    expect: { $.body.data.pending: [] }
