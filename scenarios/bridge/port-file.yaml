scenario: 1
name: the bridge follows the port file, which a second server cannot take
tags: [I2]
setup: _host.yaml
transports: [http]
revisions: [2025-11-25]
steps:
  - run: { command: ["${mcprove}", serve, --port, "0", --port-file, "${scratch}/port.json"] }
    expect: { $.status: 2, $.stderr: { contains: still running } }
  - call: { as: host, tool: designer_rename_design, with: { name: Before } }
  - server: restart
  - call: { as: host, tool: designer_get_design_summary }
    expect: { $.json.data.name: Before }
