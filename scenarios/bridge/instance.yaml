scenario: 1
name: the bridge's instance is the override, else the hash of the host's session, else chance
tags: [I3]
setup: _host.yaml
transports: [http]
revisions: [2025-11-25]
actors:
  told:
    command: ["${mcprove}", bridge, --port-file, "${scratch}/port.json"]
    env: { MCPROVE_INSTANCE: chosen, CLAUDE_CODE_SESSION_ID: session-1 }
  hashed:
    command: ["${mcprove}", bridge, --port-file, "${scratch}/port.json"]
    env: { CLAUDE_CODE_SESSION_ID: session-1 }
  unnamed:
    command: ["${mcprove}", bridge, --port-file, "${scratch}/port.json"]
    env: { CLAUDE_CODE_SESSION_ID: "" }
steps:
  - call: { as: told, tool: designer_list_designs }
    expect: { $.json.data.actor: { ends_with: /chosen } }
  - call: { as: hashed, tool: designer_list_designs }
    expect: { $.json.data.actor: { ends_with: /84097828fc31a8c8 } }
  - call: { as: unnamed, tool: designer_list_designs }
    save: { first: $.json.data.actor }
  - disconnect: unnamed
  - call: { as: unnamed, tool: designer_list_designs }
    expect: { $.json.data.actor: { contains: /bridge_, not: "${first}" } }
