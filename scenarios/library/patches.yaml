scenario: 1
name: a patch changes only what it names
tags: [G1]
setup: ../_cast.yaml
steps:
  - call: { tool: library_update_component, with: { componentId: resistor-0603, sourceRev: 1, fields: { mpn: RC0603 } } }
  - call:
      tool: library_update_component
      with:
        componentId: resistor-0603
        sourceRev: 2
        fieldsStrict:
          { name: null, description: null, manufacturer: null, mpn: null, datasheet: null,
            tags: [cheap, null], alternates: [{ manufacturer: null, mpn: null }] }
    expect:
      $.json.data.component: { contains: { mpn: RC0603, tags: [cheap], alternates: [], sourceRev: 3 } } # catches null-clears-field
      $.json.warnings: { length: 2 }
  - call: { tool: library_update_component, with: { componentId: resistor-0603, sourceRev: 3, clearFields: [mpn] } }
    expect: { $.json.data.component.mpn: null }
  - call: { tool: library_update_component, with: { componentId: resistor-0603, sourceRev: 4, fields: { mpn: A, colour: null } } }
    expect: { $.json.error.message: { contains: colour } }
  - call: { tool: library_update_component, with: { componentId: resistor-0603, sourceRev: 4, fields: { mpn: A }, clearFields: [mpn] } }
    expect: { $.json.error.message: { contains: both set and cleared } }
  - call: { tool: library_update_component, with: { componentId: resistor-0603, sourceRev: 3, fields: { mpn: A } } }
    expect: { $.json.error.code: conflict, $.json.error.details.sourceRev: 4 }
