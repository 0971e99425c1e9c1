scenario: 1
name: Origin, Host and the bearer token are each checked
tags: [A2]
setup: ../_cast.yaml
transports: [http]
steps:
  - request: { method: tools/list, headers: { Origin: "http://localhost:3000" } }
  - request: { method: tools/list, headers: { Origin: "https://site.invalid" } }
    expect: { $.http.status: 403 } # catches origin-unchecked
  - request: { method: tools/list, headers: { Origin: "http://localhost:3000", Host: site.invalid } }
    expect: { $.http.status: 403 }
  - request: { method: tools/list, headers: { Authorization: Bearer mcprove_actor_unknown } }
    expect: { $.http.status: 401 }
