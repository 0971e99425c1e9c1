contract: 1
roles:
  write: { call: count, with: { of: "${marker}" } }
  observe: { call: spare }
promises:
  no-lost-writes: {}
