scenario: 1
name: registering touches only the bridge's own entry
tags: [I5]
setup: _host.yaml
transports: [http]
revisions: [2025-11-25]
vars:
  config: "${scratch}/host's config.json"
  ports: '${scratch}/my "ports"/port.json'
  similar: { command: mcprove, args: [bridge, --port-file, elsewhere.json] }
steps:
  - file: { path: "${config}", write: '{"theme": "dark", "mcpServers": {"mcprove-2": ${similar}}}' }
    save: { before: $.json }
  - run: { command: ["${mcprove}", bridge, --port-file, "${ports}", --register, "${config}"] }
  - run: { command: ["${mcprove}", bridge, --port-file, other.json, --unregister, "${config}"] }
    expect: { $.stdout: { contains: is not in } }
  - run: { command: ["${mcprove}", bridge, --port-file, other.json, --register, "${config}"] }
    expect: { $.status: 2, $.stderr: { contains: left alone } }
  - file: { path: "${config}" }
    expect: { $.json.mcpServers.mcprove.args: [bridge, --port-file, "${ports}"] }
  - run: { command: ["${mcprove}", bridge, --port-file, "${ports}", --unregister, "${config}"] }
  - file: { path: "${config}" }
    expect: { $.json: "${before}" }
