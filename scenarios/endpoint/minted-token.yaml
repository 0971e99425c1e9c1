scenario: 1
name: ending an actor revokes its token and removes its config file
tags: [A4]
setup: ../_cast.yaml
transports: [http]
steps:
  - http: { as: operator, post: "${operator}/actors", json: { client: cleo, workspace: lab } }
    save: { minted_token: $.body.data.token, config: $.body.data.configFile }
  - file: { path: "${config}" }
    expect:
      $.mode: "0600"
      $.json.mcpServers.mcprove.url: "${url}"
      $.json.mcpServers.mcprove.headers.Authorization: "Bearer ${minted_token}"
  - file: { path: "${scratch}/actors" }
    expect: { $.mode: "0700" }
  - call: { as: ana, tool: designer_list_designs, headers: { Authorization: "Bearer ${minted_token}" } }
    expect: { $.json.data.actor: cleo/default, $.json.data.designs: [] }
  - http: { as: operator, post: "${operator}/actors/end", json: { client: cleo, workspace: lab } }
  - call: { as: ana, tool: designer_list_designs, headers: { Authorization: "Bearer ${minted_token}" } }
    expect: { $.http.status: 401 } # catches token-outlives-actor
  - file: { path: "${config}" }
    expect: { $.exists: false }
