scenario: 1
name: a thread shows what is there now, and a reply never undoes a resolve
tags: [F1]
setup: ../_cast.yaml
steps:
  - http: { as: operator, post: "${operator}/designs/sample/threads", json: { xMm: 15, yMm: 6, text: Move this } }
    save: { thread: $.body.data.threadId }
  - call: { tool: review_comments }
    expect: { "$.json.data.threads[0].thereNow.parts": [R1] }
  - call: { tool: pcb_place_footprints, with: { moves: [{ ref: R1, xMm: 24, yMm: 4 }] } }
  - call: { tool: review_reply, with: { threadId: "${thread}", text: Moved, addressed: true } }
  - call: { tool: review_comments }
    expect: { "$.json.data.threads[0].status": addressed, "$.json.data.threads[0].thereNow.parts": [] }
  - parallel:
      - http: { as: operator, post: "${operator}/threads/${thread}/resolve" }
      - call: { tool: review_reply, with: { threadId: "${thread}", text: Racing, addressed: true } }
  - call: { tool: review_reply, with: { threadId: "${thread}", text: Late, addressed: true } }
  - call: { tool: review_comments, with: { includeResolved: true } }
    expect: { "$.json.data.threads[0].status": resolved, "$.json.data.threads[0].messages": { length: 4 } } # catches reply-reopens-thread
