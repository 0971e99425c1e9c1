contract: 1
actors:
  ivo: { meta: { kitchen/waiter: "ivo-${run}" } }
  una: { meta: { kitchen/waiter: "una-${run}" } }
roles:
  write: { call: fire, with: { dish: "${marker}", stamp: "${key}" }, handle: $.json.ticket }
  observe: { call: scan_rail, with: { after: "${cursor}" }, items: $.json.dishes, next: $.json.more }
  fetch: { call: read_ticket, with: { ticket: "${handle}" } }
  propose: { call: ask_sweep, with: { dish: "${marker}" }, handle: $.json.sweep }
  approve: { call: yes_chef, with: { sweep: "${handle}" } }
  reject: { call: no_chef, with: { sweep: "${handle}" } }
promises:
  no-lost-writes: {}
  idempotency: { scope: actor }
  isolation: { private: [write, propose] }
  stale-proposals: {}
