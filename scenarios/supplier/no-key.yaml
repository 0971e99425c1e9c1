scenario: 1
name: without a key the server runs, and says what is missing
tags: [H3]
setup: ../_cast.yaml
server: { args: [--supplier-key-file, "${scratch}/later.key"], env: { MCPROVE_SUPPLIER_KEY: "" } }
steps:
  - call: { tool: supplier_read, with: { action: orders } }
    expect: { $.json.error.code: auth_required }
  - run: { command: [cp, -p, "${scratch}/supplier.key", "${scratch}/later.key"] }
  - call: { tool: supplier_read, with: { action: orders } }
  - run: { command: [chmod, "644", "${scratch}/later.key"] }
  - call: { tool: supplier_read, with: { action: orders } }
    expect: { $.json.error.code: auth_required, $.json.error.message: { contains: chmod 600 } }
