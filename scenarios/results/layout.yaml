scenario: 1
name: a layout is paged and filtered by net
tags: [B3]
setup: ../_cast.yaml
steps:
  - call: { tool: designer_get_pcb_layout, with: { limit: 2 } }
    expect: { $.json.data.footprints: { length: 2 }, $.json.data.nextOffset: 2, $.json.data.truncated: true }
  - call: { tool: designer_get_pcb_layout, with: { limit: 2, offset: 2 } }
    expect: { $.json.data.footprints: { length: 1 }, $.json.data.nextOffset: null, $.json.warnings: [] }
  - call: { tool: designer_get_pcb_layout, with: { net: LED } }
    expect:
      $.json.data.footprints[*].ref: [R1, D1]
      $.json.data.traces: { length: { gt: 0 } }
      $.json.data.traces[?@.net != 'LED']: []
  - call: { tool: designer_get_pcb_layout, with: { limit: 501 } }
    expect: { $.json.error.code: invalid_input }
