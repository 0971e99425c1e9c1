scenario: 1
name: a new name shows at once, on one design, and stays
tags: [K2]
setup: ../_cast.yaml
steps:
  - call: { as: ana, tool: designer_create_design, with: { name: Old } }
  - call: { as: ana, tool: designer_list_designs }
  - call: { as: ana, tool: designer_rename_design, with: { name: New } }
  - call: { as: ana, tool: designer_list_designs }
    expect:
      $.json.data.designs[1].name: New # catches stale-design-list
      $.json.data.designs[0].name: LED indicator # catches rename-hits-all
  - call: { as: ana, tool: pcb_set_board_outline, with: { widthMm: 20, heightMm: 20 } }
  - call: { as: ana, tool: designer_list_designs }
    expect: { "$.json.data.designs[1].name": New } # catches old-name-returns
