scenario: 1
name: ERC finds loose pins, single-pin nets and outputs that drive each other
tags: [E4]
setup: ../_cast.yaml
steps:
  - call: { tool: designer_run_erc }
    expect: { $.json.data.clean: true }
  - call:
      tool: compile_circuit
      with:
        parts: [{ ref: U1, component: opamp-lm358 }]
        nets: [{ name: FIGHT, pads: [U1.1, U1.7] }, { name: ALONE, pads: [U1.2] }]
  - call: { tool: designer_run_erc }
    expect:
      $.json.data.findings[?@.type == 'outputs_conflict'].net: [FIGHT]
      $.json.data.findings[?@.type == 'single_pin_net'].net: [ALONE]
      $.json.data.findings[?@.type == 'unconnected_pin'].pads: { contains: [U1.8] }
  - call: { tool: designer_verify_build }
    expect: { "$.json.data.checks[?@.name == 'erc_clean'].passed": [false] }
