scenario: 1
name: the state probe tells boots apart, and hashes whole contracts
tags: [A6]
setup: ../_cast.yaml
steps:
  - http: { as: operator, get: "${operator}/state" }
    expect: { $.body.data.contracts: { matches: "^[0-9a-f]{64}$" } }
    save: { boot: $.body.data.generation, contracts: $.body.data.contracts }
  # The budget shows in two descriptions, and in no name.
  - http: { as: operator, post: "${operator}/settings", json: { budget: 2 } }
    expect: { $.body.data.generation: "${boot}", $.body.data.contracts: { not: "${contracts}" } } # catches names-only-hash
  - server: restart
  - http: { as: operator, get: "${operator}/state" }
    expect: { $.body.data.generation: { not: "${boot}" }, $.body.data.contracts: "${contracts}" }
