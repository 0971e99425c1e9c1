scenario: 1
name: two equal writes at once do what they do one after the other
tags: [K4]
steps:
  - parallel:
      - call: { tool: designer_create_design, with: { name: "mp${run}n1x", action_id: "mp${run}n2x" } }
      - call: { tool: designer_create_design, with: { name: "mp${run}n1x", action_id: "mp${run}n2x" } }
  - judge: state.serializable
    reads:
      - call: { tool: designer_list_designs }
