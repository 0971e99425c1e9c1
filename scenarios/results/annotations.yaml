scenario: 1
name: every tool has an output schema and truthful annotations
tags: [B1]
setup: ../_cast.yaml
revisions: [2025-06-18, 2025-11-25, 2026-07-28]
steps:
  - request: { method: tools/list }
    expect:
      $.tools[?!@.outputSchema]: []
      $.tools[?@.annotations.readOnlyHint == true && @.inputSchema.properties.action_id].name: []
      $.tools[?@.name == 'designer_use_design' || @.name == 'designer_focus_design'].annotations.readOnlyHint: [false, false] # catches write-marked-read-only
      $.tools[?@.name == 'designer_delete_design'].annotations.destructiveHint: [true]
      $.tools[?@.annotations.openWorldHint == true].name: { length: 2, contains: supplier_do }
