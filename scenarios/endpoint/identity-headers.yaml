scenario: 1
name: headers name the actor of each request
tags: [A3]
setup: ../_cast.yaml
transports: [http]
steps:
  - call: { tool: designer_list_designs, headers: { Mcprove-Client: cleo, Mcprove-Instance: one } }
    expect: { $.json.data.actor: cleo/one }
  - call: { tool: designer_list_designs }
    expect: { $.json.data.actor: default/default }
