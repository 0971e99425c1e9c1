scenario: 1
name: the operator's page and what it shows come from the server itself
tags: [J]
setup: ../_cast.yaml
steps:
  - http: { get: "${operator}" }
    expect:
      $.headers['content-type']: { starts_with: text/html }
      $.headers['content-security-policy']: { contains: default-src }
  - http: { get: "${operator}/events" }
    expect: { $.status: 401 }
  - call: { as: ana, tool: pcb_delete_routing, with: { nets: [LED] } }
  - http: { as: operator, get: "${operator}/proposals" }
    expect: { $.body.data.pending: { length: 1, contains: { actor: ana/default, canAllow: true } } }
  - http: { as: operator, get: "${operator}/designs/sample/board.svg" }
    expect: { $.body: { contains: <svg } }
