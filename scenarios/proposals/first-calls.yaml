scenario: 1
name: parallel first calls give an actor one binding
tags: [D4]
setup: ../_cast.yaml
steps:
  - parallel:
      - call: { as: ana, tool: designer_use_design, with: { designId: sample } }
      - call: { as: ana, tool: designer_create_design, with: { name: One } }
      - call: { as: ana, tool: designer_rename_design, with: { designId: sample, name: Two } }
  - http: { as: operator, get: "${operator}/actors" }
    expect: { "$.body.data.actors[?@.actor == 'ana/default']": { length: 1 } }
