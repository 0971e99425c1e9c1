scenario: 1
name: a stored server starts with writes off
tags: [A6]
setup: ../_cast.yaml
transports: [stdio]
actors:
  stored: { command: ["${mcprove}", serve, --data, "${scratch}/stored"] }
steps:
  - call: { as: stored, tool: designer_create_design, with: { name: Blocked } }
    expect: { $.json.error.code: writes_disabled }
