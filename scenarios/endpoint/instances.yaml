scenario: 1
name: two instances of one client are two actors, on one connection too
tags: [A3]
setup: ../_cast.yaml
steps:
  - call: { as: ana, tool: designer_create_design, with: { name: First }, meta: { mcprove/instance: one } }
    save: { design: $.json.data.designId }
  - call: { as: ana, tool: designer_list_designs, meta: { mcprove/instance: two } }
    expect: { $.json.data.pinned: null, $.json.data.actor: ana/two } # catches instances-merged
  - disconnect: ana
  - call: { as: ana, tool: designer_list_designs, meta: { mcprove/instance: one } }
    expect: { $.json.data.pinned: "${design}" }
