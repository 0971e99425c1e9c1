scenario: 1
name: an action_id gives one effect, for one actor and one design
tags: [D3]
setup: ../_cast.yaml
steps:
  - call: { as: ana, tool: designer_rename_design, with: { name: One, action_id: "job:1.a_b-c" } }
    save: { first: $.json }
  - call: { as: ana, tool: designer_rename_design, with: { name: One, action_id: "job:1.a_b-c" } }
    expect: { $.json: "${first}" } # catches repeat-applies-again
  - call: { as: ana, tool: designer_rename_design, with: { name: Two, action_id: "job:1.a_b-c" } }
    expect: { $.json.error.code: action_conflict } # catches conflict-applies-payload
  - call: { as: ben, tool: designer_rename_design, with: { name: Three, action_id: "job:1.a_b-c" } }
    expect: { $.json.data.revision: 9 } # catches action-ids-shared
  - call: { as: ana, tool: designer_create_design, with: { name: Other } }
  - call: { as: ana, tool: designer_rename_design, with: { name: Four, action_id: "job:1.a_b-c" } }
    expect: { $.json.data.revision: 2 }
  - call: { as: ana, tool: designer_rename_design, with: { name: Five, action_id: no spaces } }
    expect: { $.json.error.code: invalid_input }
