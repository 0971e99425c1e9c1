scenario: 1
name: a fork that is refused leaves no design behind
tags: [K1]
setup: ../_cast.yaml
steps:
  - call: { as: ana, tool: designer_fork_design, with: { name: One } }
  - call: { as: ana, tool: designer_fork_design, with: { name: Two } }
  - call: { as: ana, tool: designer_fork_design, with: { name: Three } }
  - call: { as: ana, tool: designer_fork_design, with: { name: Four } }
  - call: { as: ana, tool: designer_fork_design, with: { name: Five } }
    outcome: refused
  - call: { as: ana, tool: designer_list_designs }
    expect: { "$.json.data.designs[?@.name == 'Five']": [] } # catches refused-fork-stays
