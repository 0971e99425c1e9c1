scenario: 1
name: a design of another workspace looks like one that does not exist
tags: [A5]
setup: ../_cast.yaml
steps:
  - http: { as: operator, post: "${operator}/tools/designer_create_design?workspace=lab", json: { name: Hidden } }
    save: { design: $.body.data.designId }
  - call: { tool: designer_get_design_summary, with: { designId: no-such-design } }
    expect: { $.json.error.code: not_found }
    save: { missing: $.text }
  - call: { tool: designer_get_design_summary, with: { designId: "${design}" } }
    expect: { $.text: "${missing}" } # catches workspaces-shared
  - call: { tool: designer_rename_design, with: { designId: "${design}", name: Mine } }
    expect: { $.json.error.code: not_found }
  - request: { method: resources/read, params: { uri: "mcprove://designs/${design}/bom" } }
    outcome: refused
  - http: { as: operator, post: "${operator}/actors", json: { client: cleo, workspace: lab } }
    save: { minted_token: $.body.data.token }
  - call: { tool: designer_get_design_summary, with: { designId: "${design}" }, meta: { mcprove/token: "${minted_token}" } }
    expect: { $.json.data.name: Hidden }
