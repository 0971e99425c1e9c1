scenario: 1
name: an actor cannot read, list or await another's proposals
tags: [D4]
setup: ../_cast.yaml
steps:
  - call: { as: ana, tool: designer_delete_design }
    save: { proposal: $.json.proposal.id }
  - call: { as: ana, tool: assistant_list_pending_proposals }
    expect: { "$.json.data.proposals[*].id": ["${proposal}"] }
  - call: { as: ben, tool: assistant_list_pending_proposals }
    expect: { $.json.data.proposals: [] } # catches proposals-shared
  - call: { as: ben, tool: assistant_get_proposal, with: { proposalId: "${proposal}" } }
    expect: { $.json.error.code: not_found }
  - call: { as: ben, tool: assistant_await_proposal, with: { proposalId: "${proposal}", timeoutSeconds: 0 } }
    expect: { $.json.error.code: not_found }
