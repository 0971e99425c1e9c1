scenario: 1
name: a read is retried three times, an order never, and the catalogue is cached
tags: [H2]
setup: ../_cast.yaml
vars:
  busy: { path: /stock/NE555DR, status: 429, headers: { Retry-After: "0" } }
  down: { path: /stock/NE555DR, status: 503, headers: { Retry-After: "0" } }
steps:
  - http: { post: "${supplier_control}/replies", json: ["${busy}", "${down}", "${busy}"] }
  - call: { tool: supplier_read, with: { action: stock, params: { mpn: NE555DR } } }
    expect: { $.json.data.inStock: 1200 }
  - http: { post: "${supplier_control}/replies", json: ["${down}", "${down}", "${down}", "${busy}", { path: /orders, status: 503 }] }
  - call: { tool: supplier_read, with: { action: stock, params: { mpn: NE555DR } } }
    expect: { $.json.error.code: rate_limit }
  - call: { tool: supplier_do, with: { action: place_order, params: { mpn: NE555DR, quantity: 1 } } }
    expect: { $.json.error.code: api } # catches order-retried
  - call: { tool: supplier_read, with: { action: quote, params: { mpn: NE555DR, quantity: 1 } } }
  - call: { tool: supplier_read, with: { action: quote, params: { mpn: LM358DR, quantity: 1 } } }
  - http: { get: "${supplier_control}/requests" }
    expect: { $.body: { GET /stock/NE555DR: 8, POST /orders: 1, GET /catalogue: 1 } }
