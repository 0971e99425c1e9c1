scenario: 1
name: a component that a design uses cannot be deleted
tags: [G2]
setup: ../_cast.yaml
steps:
  - call: { tool: library_list_references, with: { componentId: led-0805 } }
    expect: { "$.json.data.references[*].ref": [D1] }
  - call: { tool: library_list_references, with: { designId: sample } }
    expect: { $.json.data.references: { length: 3, contains: { componentId: led-0805 } } }
  - call: { tool: designer_create_design, with: { name: Lamps } }
  - call:
      tool: compile_circuit
      with:
        nets: []
        parts: [
          { ref: D1, component: led-0805 }, { ref: D2, component: led-0805 }, { ref: D3, component: led-0805 },
          { ref: D4, component: led-0805 }, { ref: D5, component: led-0805 }, { ref: D6, component: led-0805 },
          { ref: D7, component: led-0805 }, { ref: D8, component: led-0805 }, { ref: D9, component: led-0805 },
          { ref: D10, component: led-0805 }, { ref: D11, component: led-0805 }, { ref: D12, component: led-0805 },
          { ref: D13, component: led-0805 }, { ref: D14, component: led-0805 }, { ref: D15, component: led-0805 },
          { ref: D16, component: led-0805 }, { ref: D17, component: led-0805 }, { ref: D18, component: led-0805 },
          { ref: D19, component: led-0805 }, { ref: D20, component: led-0805 }, { ref: D21, component: led-0805 },
          ]
  - call: { tool: library_delete_component, with: { componentId: led-0805 } }
    expect: { $.json.error.code: in_use, $.json.error.details.referrers: { length: 20 }, $.json.error.details.total: 22 } # catches used-component-deleted
  - call: { tool: library_delete_component, with: { componentId: timer-ne555 } }
    save: { proposal: $.json.proposal.id }
  - http: { as: operator, post: "${operator}/proposals/${proposal}/approve" }
  - call: { tool: library_search_components, with: { query: NE555 } }
    expect: { $.json.data.components: [] }
