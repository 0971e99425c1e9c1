scenario: 1
name: an actor gets four forks, whatever fails, races or loses its reply
tags: [F2]
setup: ../_cast.yaml
steps:
  - call: { as: ana, tool: designer_fork_design, with: { name: " " } }
    outcome: refused
  - call: { as: ana, tool: designer_fork_design, with: { name: One } }
  - call: { as: ana, tool: designer_fork_design, with: { name: Two } }
  - call: { as: ana, tool: designer_fork_design, with: { name: Unheard } }
    drop: true
  - parallel:
      - { call: { as: ana, tool: designer_fork_design, with: { name: Racer 1 } }, outcome: any }
      - { call: { as: ana, tool: designer_fork_design, with: { name: Racer 2 } }, outcome: any }
      - { call: { as: ana, tool: designer_fork_design, with: { name: Racer 3 } }, outcome: any }
  - call: { as: ana, tool: designer_fork_design, with: { name: One more } }
    expect: { $.json.error.code: budget_exhausted }
  - call: { as: ana, tool: designer_list_designs }
    expect: { "$.json.data.designs[?@.id != 'sample']": { length: 4 } } # catches budget-race
  - call: { as: ben, tool: designer_fork_design, with: { name: His own } }
