scenario: 1
name: a pinned design is the default of one actor, and focus pins nothing
tags: [C]
setup: ../_cast.yaml
steps:
  - call: { as: ana, tool: designer_fork_design, with: { name: Copy } }
    save: { copy: $.json.data.designId }
  - call: { as: ana, tool: designer_use_design, with: { designId: "${copy}" } }
  - call: { as: ben, tool: designer_focus_design, with: { designId: "${copy}" } }
  - call: { as: ana, tool: designer_get_design_summary }
    expect: { $.json.data.name: Copy, $.json.data.parts: 3 }
  - call: { as: ben, tool: designer_get_design_summary }
    expect: { $.json.data.designId: sample }
  - http: { as: operator, get: "${operator}/designs" }
    expect: { $.body.data.focus: "${copy}" }
