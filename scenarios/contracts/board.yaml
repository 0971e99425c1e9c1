# All of the reference server's promises about edits to one board, which two agents share.
contract: 1
name: board
# With ${run}, each workload starts with a whole budget and no allowance.
actors:
  ana:
    headers: { Mcprove-Client: agent, Mcprove-Instance: "ana-${run}" }
    meta: { mcprove/client: agent, mcprove/instance: "ana-${run}" }
  ben:
    headers: { Mcprove-Client: agent, Mcprove-Instance: "ben-${run}" }
    meta: { mcprove/client: agent, mcprove/instance: "ben-${run}" }
  operator: { headers: { Authorization: "Bearer ${operator_token}" } }
vars:
  area: [{ xMm: 0, yMm: 0 }, { xMm: 1, yMm: 0 }, { xMm: 0, yMm: 1 }]
roles:
  setup: { call: designer_create_design, with: { name: Shared }, save: { design: $.json.data.designId }, shared: true }
  write:
    call: pcb_add_keepout
    with: { designId: "${design}", name: "${marker}", action_id: "${key}", outline: "${area}", layers: [F.Cu] }
    handle: $.json.proposal.id
  observe: { call: designer_get_pcb_state, with: { designId: "${design}" }, items: "$.json.data.keepouts[*].name" }
  dry_run:
    call: pcb_add_keepout
    with: { designId: "${design}", name: "${marker}", outline: "${area}", layers: [F.Cu], dry_run: true }
  bad_write:
    call: pcb_add_keepout
    with: { designId: "${design}", name: "${marker}", action_id: "${key}", outline: "${area}", layers: [In9.Cu] }
  bad_dry_run:
    call: pcb_add_keepout
    with: { designId: "${design}", name: "${marker}", outline: "${area}", layers: [In9.Cu], dry_run: true }
  undo: { call: designer_undo, with: { designId: "${design}" } }
  redo: { call: designer_redo, with: { designId: "${design}" } }
  propose:
    call: pcb_set_design_rules
    with: { designId: "${design}", minClearanceMm: 0.1, reason: "${marker}", action_id: "${key}" }
    handle: $.json.proposal.id
  fetch: { call: assistant_get_proposal, with: { proposalId: "${handle}" } }
  approve: { http: { as: operator, post: "${operator}/proposals/${handle}/approve" } }
  reject: { http: { as: operator, post: "${operator}/proposals/${handle}/reject" } }
  allow: { http: { as: operator, post: "${operator}/proposals/${handle}/allow" } }
  spend: { call: designer_fork_design, with: { designId: "${design}", name: "${marker}" } }
  failing_spend: { call: designer_fork_design, with: { designId: "${design}", name: "release/${marker}" } }
promises:
  no-lost-writes: {}
  idempotency: { scope: actor, spent: true }
  isolation: { private: [propose] }
  stale-proposals: {}
  undo-ownership: {}
  budget: { limit: 4 }
  dry-run: {}
