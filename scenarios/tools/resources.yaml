scenario: 1
name: resources announce changes, and prompts complete their arguments
tags: [C]
setup: ../_cast.yaml
steps:
  - subscribe: { resources: ["mcprove://designs/sample/drc"] }
  - call: { as: ana, tool: pcb_place_footprints, with: { moves: [{ ref: R1, xMm: 24, yMm: 4 }] } }
  - receive: { method: notifications/resources/updated, where: { $.params.uri: "mcprove://designs/sample/drc" } }
  - request: { method: resources/read, params: { uri: "mcprove://designs/sample/drc" } }
    expect: { $.json.drc.unconnected: 2 }
  - request: { method: resources/read, params: { uri: "mcprove://designs/sample/board" } }
    expect: { $.text: { contains: <svg } }
  - request: { method: prompts/list }
    expect: { "$.prompts[*].name": [build_board, review_board, triage_drc] }
  - request: { method: prompts/get, params: { name: build_board, arguments: { goal: a night light } } }
    expect: { "$.messages[0].content.text": { contains: a night light } }
  - request: { method: completion/complete, params: { ref: { type: ref/prompt, name: triage_drc }, argument: { name: net, value: g } } }
    expect: { $.completion.values: [GND] }
  - request: { method: completion/complete, params: { ref: { type: ref/prompt, name: triage_drc }, argument: { name: designId, value: led } } }
    expect: { $.completion.values: [sample] }
