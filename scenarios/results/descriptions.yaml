scenario: 1
name: descriptions fit 2,000 characters, and no schema needs a reference
tags: [B2]
setup: ../_cast.yaml
steps:
  - request: { method: tools/list }
    expect:
      $.tools: { length: { gt: 40 } }
      $.tools[?length(@.description) > 2000 || length(@.description) < 1].name: []
      $.tools..['$ref']: []
