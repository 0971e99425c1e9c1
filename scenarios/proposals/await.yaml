scenario: 1
name: waiting for a decision sends heartbeats, and explains the outcome
tags: [D5]
setup: ../_cast.yaml
steps:
  - call: { tool: designer_delete_design }
    save: { proposal: $.json.proposal.id }
  - call: { tool: assistant_await_proposal, with: { proposalId: "${proposal}", timeoutSeconds: 241 } }
    expect: { $.json.error.code: invalid_input }
  - call: { tool: assistant_await_proposal, with: { proposalId: "${proposal}", timeoutSeconds: 0 } }
    expect: { $.json.status: pending, $.json.warnings: { length: 1 } }
  - call: { tool: assistant_await_proposal, with: { proposalId: "${proposal}" }, meta: { progressToken: waiting } }
    start: waiting
  - receive: { method: notifications/progress }
  - call: { as: ben, tool: designer_rename_design, with: { name: Moved on } }
  - http: { as: operator, post: "${operator}/proposals/${proposal}/approve" }
    outcome: refused
  - await: waiting
    expect: { $.json.status: stale, $.json.summary: { contains: is now at revision 8 } }
