scenario: 1
name: every call is audited, and a long result only in brief
tags: [B4]
setup: ../_cast.yaml
vars:
  x10: xxxxxxxxxx
  x100: "${x10}${x10}${x10}${x10}${x10}${x10}${x10}${x10}${x10}${x10}"
  x1000: "${x100}${x100}${x100}${x100}${x100}${x100}${x100}${x100}${x100}${x100}"
steps:
  - call: { as: ana, tool: knowledge_get_page, with: { id: routing } }
  - call: { as: ben, tool: knowledge_get_page, with: { id: "${x1000}${x1000}${x1000}${x1000}${x1000}${x1000}${x1000}${x1000}" } }
    outcome: refused
  - http: { as: operator, get: "${operator}/audit?limit=2" }
    expect:
      $.body.data.entries[*].actor: [ben/default, ana/default]
      $.body.data.entries[*].ok: [false, true]
      $.body.data.entries[0].arguments.size: 8009
      $.body.data.entries[0].arguments.sha256: { length: 64 }
      $.body.data.entries[0].arguments.preview: { length: 500 }
      $.body.data.entries[1].arguments: { id: routing }
