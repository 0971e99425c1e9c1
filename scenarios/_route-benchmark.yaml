# For `mcprove bench --scenario` and a gate's budget. The numbers that it saves are shown beside the times.
# To time a board of your own, start both servers with --boards DIR and begin with designer_import_board.
scenario: 1
name: route and check a board
steps:
  - call: { tool: library_search_components, with: { query: resistor 0603 } }
    save: { resistor: "$.json.data.components[0].id" }
  - call: { tool: designer_create_design, with: { name: Divider, widthMm: 24, heightMm: 16 } }
  - call:
      tool: compile_circuit
      with:
        parts: [{ ref: J1, component: header-1x02 }, { ref: R1, component: "${resistor}" }, { ref: R2, component: "${resistor}" }]
        nets: [{ name: VCC, pads: [J1.1, R1.1] }, { name: MID, pads: [R1.2, R2.1] }, { name: GND, pads: [R2.2, J1.2] }]
  - call: { tool: pcb_place_footprints, with: { moves: [{ ref: J1, xMm: 4, yMm: 7 }, { ref: R1, xMm: 12, yMm: 4 }, { ref: R2, xMm: 18, yMm: 10 }] } }
  - call: { tool: pcb_autoroute }
    expect: { $.json.data.open.total: 0 }
    save: { routed: $.json.data.routed, vias: $.json.data.vias, length_mm: $.json.data.lengthMm }
  - call: { tool: designer_run_drc }
