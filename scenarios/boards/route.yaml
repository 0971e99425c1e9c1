scenario: 1
name: a route follows its net class, and is refused whole if it breaks a rule
tags: [E1]
setup: ../_cast.yaml
steps:
  - http: { as: operator, post: "${operator}/tools/pcb_delete_routing", json: { nets: [LED] } }
  - http:
      as: operator
      post: "${operator}/tools/pcb_set_design_rules"
      json: { netClasses: [{ name: Wide, clearanceMm: 0.2, trackWidthMm: 0.5, viaDiameterMm: 1, viaDrillMm: 0.5, nets: [LED] }] }
  # This waypoint is a pad of another net.
  - call: { tool: pcb_route, with: { from: R1.2, to: D1.2, waypoints: [{ xMm: 5, yMm: 10 }] } }
    expect: { $.json.error.code: drc_violation } # catches route-skips-drc
  - call: { tool: designer_get_pcb_layout, with: { net: LED } }
    expect: { $.json.data.traces: [] }
  - call: { tool: pcb_route, with: { from: R1.2, to: D1.2, waypoints: [{ xMm: 22, yMm: 8, layer: B.Cu }, { xMm: 22, yMm: 12, layer: F.Cu }] } }
    expect: { $.json.data.drc.clean: true }
  # Two legs need an elbow, and the one between the vias is straight.
  - call: { tool: designer_get_pcb_layout, with: { net: LED } }
    expect:
      $.json.data.traces[*].widthMm: [0.5, 0.5, 0.5, 0.5, 0.5]
      $.json.data.traces[?@.layer == 'B.Cu']: { length: 1 }
      $.json.data.vias[*].drillMm: [0.5, 0.5]
