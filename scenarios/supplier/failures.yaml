scenario: 1
name: the environment's key comes first, and each failure has its code
tags: [H3]
setup: ../_cast.yaml
server: { env: { MCPROVE_SUPPLIER_KEY: not-the-right-key } }
steps:
  - call: { tool: supplier_read, with: { action: orders } }
    expect: { $.json.error.code: auth }
  - http:
      post: "${supplier_control}/replies"
      json: [{ path: /orders, status: 402 }, { path: /orders, status: 404 }, { path: /orders, status: 408 }, { path: /orders, status: 500 }]
  - call: { tool: supplier_read, with: { action: orders } }
    expect: { $.json.error.code: payment }
  - call: { tool: supplier_read, with: { action: orders } }
    expect: { $.json.error.code: not_found }
  - call: { tool: supplier_read, with: { action: orders } }
    expect: { $.json.error.code: timeout }
  - call: { tool: supplier_read, with: { action: orders } }
    expect: { $.json.error.code: api }
