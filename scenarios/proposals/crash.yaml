scenario: 1
name: an acknowledged write and its record survive a kill
tags: [D7]
setup: ../_cast.yaml
steps:
  - call: { tool: designer_rename_design, with: { name: Kept, action_id: kept } }
    save: { first: $.json }
  - server: restart
  - call: { tool: designer_get_design_summary }
    expect: { $.json.data.name: Kept } # catches ack-before-commit
  - call: { tool: designer_rename_design, with: { name: Kept, action_id: kept } }
    expect: { $.json: "${first}" }
