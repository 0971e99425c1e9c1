scenario: 1
name: repeats that arrive together land once
tags: [D3]
setup: ../_cast.yaml
repeat: 3
vars:
  rename: { name: Once, action_id: "${run}" }
steps:
  - call: { tool: designer_create_design, with: { name: Fresh } }
  - parallel:
      - call: { tool: designer_rename_design, with: "${rename}" }
      - call: { tool: designer_rename_design, with: "${rename}" }
      - call: { tool: designer_rename_design, with: "${rename}" }
  - call: { tool: designer_get_design_summary }
    expect: { $.json.data.revision: 2 } # catches parallel-repeats-land-twice
