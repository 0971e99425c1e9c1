# A host that reaches the server through a bridge, which gets the server's defects.
scenario: 1
actors:
  host: { command: ["${mcprove}", bridge, --port-file, "${scratch}/port.json", --defect, "${defects}"] }
  operator: { headers: { Authorization: "Bearer ${operator_token}" } }
steps:
  - request: { as: host, method: ping }
