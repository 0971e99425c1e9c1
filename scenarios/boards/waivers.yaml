scenario: 1
name: a board with a waived or hidden violation is never called clean
tags: [E3]
setup: ../_cast.yaml
steps:
  - http: { as: operator, post: "${operator}/tools/pcb_delete_routing", json: { nets: [LED] } }
  - call: { tool: designer_run_drc }
    expect: { $.json.data.drc.raw: 1 }
    save: { open: "$.json.data.violations[0].id", class: "$.json.data.violations[0].type" }
  - call: { tool: pcb_waive_drc_violations, with: { waive: ["${open}", unknown] } }
    expect: { $.json.error.message: { matches: "needs a reason.*not in the current report" } }
  - call: { tool: pcb_waive_drc_violations, with: { waive: ["${open}"], reason: A wire goes here } }
    save: { proposal: $.json.proposal.id }
  - http: { as: operator, post: "${operator}/proposals/${proposal}/approve" }
  - call: { tool: designer_run_drc }
    expect: { $.json.data.drc.clean: false, $.json.summary: "DRC violations: 0 active, 1 waived, 0 hidden, 1 raw." } # catches suppressed-counts-as-clean
  - call: { tool: pcb_waive_drc_violations, with: { takeBack: ["${open}"] } }
    expect: { $.json.status: applied, $.json.data.drc.active: 1 }
  - call: { tool: pcb_set_drc_rule_class_ignores, with: { classes: ["${class}"] } }
    save: { proposal: $.json.proposal.id }
  - http: { as: operator, post: "${operator}/proposals/${proposal}/approve" }
    expect: { $.body.data.drc: { contains: { active: 0, hidden: 1, clean: false } } }
  - call: { tool: pcb_set_drc_rule_class_ignores, with: { classes: [] } }
    expect: { $.json.status: applied, $.json.data.drc.active: 1 }
