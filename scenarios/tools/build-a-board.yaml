scenario: 1
name: a circuit is compiled, placed, routed and verified
tags: [C, E4]
setup: ../_cast.yaml
steps:
  - call: { tool: library_search_components, with: { query: resistor 0603 } }
    save: { resistor: "$.json.data.components[0].id" }
  - call: { tool: designer_create_design, with: { name: Divider, widthMm: 24, heightMm: 16 } }
  - call:
      tool: compile_circuit
      with:
        parts: [{ ref: J1, component: header-1x02 }, { ref: R1, component: "${resistor}" }, { ref: R2, component: "${resistor}" }]
        nets:
          - { name: VCC, pads: [J1.1, R1.1], power: true }
          - { name: MID, pads: [R1.2, R2.1] }
          - { name: GND, pads: [R2.2, J1.2], power: true }
  - call: { tool: designer_verify_build }
    expect: { "$.json.data.checks[?@.passed == false].name": [parts_placed, nets_connected, power_nets_connected] }
  - call: { tool: pcb_place_footprints, with: { moves: [{ ref: J1, xMm: 4, yMm: 7 }, { ref: R1, xMm: 12, yMm: 4 }, { ref: R2, xMm: 18, yMm: 10 }] } }
  - call: { tool: pcb_autoroute, with: { nets: [VCC, GND] } }
  - call: { tool: designer_verify_build }
    expect: { "$.json.data.checks[?@.passed == false].offenders": [[MID]] }
  - call: { tool: pcb_autoroute }
  - call: { tool: designer_verify_build }
    expect: { $.json.data.passed: true, $.json.data.drc.clean: true }
  - call: { tool: designer_get_bom }
    expect: { "$.json.data.lines[?@.quantity == 2].refs": [[R1, R2]] }
  - call: { tool: designer_render, with: { pixels: 64 } }
    expect: { "$.content[1].mimeType": image/png }
