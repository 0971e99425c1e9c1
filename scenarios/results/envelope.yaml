scenario: 1
name: a result is the same envelope in text and in structuredContent
tags: [B1]
setup: ../_cast.yaml
revisions: [2025-06-18, 2025-11-25, 2026-07-28]
steps:
  - call: { tool: designer_get_bom }
    expect: { $.structuredContent: { length: 7 }, $.structuredContent.data.lines: { length: 3 } }
    save: { envelope: $.structuredContent }
  - call: { tool: designer_get_bom }
    expect: { $.json: "${envelope}" } # catches summary-only-text
  - call: { tool: designer_get_bom, with: { designId: no-such-design } }
    expect: { $.isError: true, $.json.ok: false, $.json.status: failed, $.json.error.message: { contains: no such design } }
