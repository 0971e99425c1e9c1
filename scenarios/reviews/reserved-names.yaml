scenario: 1
name: a fork cannot take a reserved prefix, in any letter case
tags: [F3]
setup: ../_cast.yaml
steps:
  - call: { tool: designer_fork_design, with: { name: release/1.0 } }
    expect: { $.json.error.code: invalid_input }
  - call: { tool: designer_fork_design, with: { name: ReLease/1.0 } }
    expect: { $.json.error.code: invalid_input } # catches reserved-prefix-case
  - call: { tool: designer_fork_design, with: { name: before release/1.0 } }
