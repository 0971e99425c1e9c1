scenario: 1
name: the bridge announces each change of the server
tags: [I3]
setup: _host.yaml
transports: [http]
revisions: [2025-11-25]
steps:
  - http: { as: operator, post: "${operator}/settings", json: { budget: 2 } }
  - receive: { as: host, method: notifications/tools/list_changed }
  - http: { as: operator, post: "${operator}/settings", json: { writes: false } }
  - receive: { as: host, method: notifications/tools/list_changed }
  - server: stop
  - receive: { as: host, method: notifications/tools/list_changed }
  - server: start
  - receive: { as: host, method: notifications/tools/list_changed }
  - silence: { as: host, seconds: 0.6 }
  - server: restart
  - call: { as: host, tool: designer_list_designs }
  - receive: { as: host, method: notifications/tools/list_changed }
