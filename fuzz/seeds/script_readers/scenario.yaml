scenario: 1
name: a count has its shape
tags: [formats]
actors: { ana: {} }
steps:
  - call: { as: ana, tool: count, with: { of: "${run}" } }
    expect: { $.structuredContent.n: { gte: 1 } }
    save: { n: $.structuredContent.n }
    snapshot: { name: count, of: $.structuredContent }
