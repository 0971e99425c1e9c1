scenario: 1
name: an actor starts four others, which can neither fork nor delegate
tags: [F2]
setup: ../_cast.yaml
steps:
  - call: { as: ana, tool: session_start }
    save: { delegate: $.json.data.instance }
  - call: { as: ana, tool: designer_rename_design, with: { name: Delegated }, meta: { mcprove/instance: "${delegate}" } }
  - call: { as: ana, tool: designer_fork_design, with: { name: Copy }, meta: { mcprove/instance: "${delegate}" } }
    expect: { $.json.error.code: forbidden } # catches delegate-fans-out
  - call: { as: ana, tool: session_start, meta: { mcprove/instance: "${delegate}" } }
    expect: { $.json.error.code: forbidden }
  - parallel:
      - call: { as: ana, tool: session_start }
      - call: { as: ana, tool: session_start }
      - call: { as: ana, tool: session_start }
  - call: { as: ana, tool: session_start }
    expect: { $.json.error.code: budget_exhausted }
