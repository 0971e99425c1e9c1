scenario: 1
name: a card describes the plan, with the actor's words quoted and whole
tags: [D6]
setup: ../_cast.yaml
vars:
  filler: "and so on, and so on, and so on, and so on, and so on, and so on, "
steps:
  - call: { tool: pcb_delete_routing, with: { nets: [LED], reason: "one\n\"two\" ${filler}${filler}the end" } }
    expect:
      $.json.proposal.card:
        matches: '^Delete \d traces? and 0 vias on 1 net: "LED"\. Reason: "one\\n\\"two\\" .{132}the end"$'
