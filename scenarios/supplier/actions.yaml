scenario: 1
name: reading and ordering are separate tools, each with its own actions
tags: [H1]
setup: ../_cast.yaml
steps:
  - call: { tool: supplier_read, with: { action: quote, params: { mpn: NE555DR, quantity: 10 } } }
    expect: { $.json.data.totalCents: 320 }
  - call: { tool: supplier_read, with: { action: place_order, params: { mpn: NE555DR, quantity: 10 } } }
    expect: { $.json.error.code: invalid_input }
  - call: { tool: supplier_do, with: { action: orders } }
    expect: { $.json.error.code: invalid_input }
  - call: { tool: supplier_read, with: { action: stock, params: { quantity: 10 } } }
    expect: { $.json.error.details.problems: { length: 2 } }
  - call: { tool: supplier_do, with: { action: place_order, params: { mpn: NE555DR, quantity: 10 } } }
  - call: { tool: supplier_read, with: { action: orders } }
    expect: { "$.json.data.orders[*].quantity": [10] }
