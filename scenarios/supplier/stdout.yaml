scenario: 1
name: nothing but protocol reaches stdout, when the supplier fails too
tags: [H4]
setup: ../_cast.yaml
transports: [stdio]
steps:
  # The wire rules judge each line.
  - http: { post: "${supplier_control}/replies", json: [{ path: /orders, status: 200, body: <html> }] }
  - call: { tool: supplier_read, with: { action: orders } }
    expect: { $.json.error.code: api }
