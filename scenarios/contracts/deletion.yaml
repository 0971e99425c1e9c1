# A design is deleted only as it was when that was asked for.
contract: 1
name: deletion
actors:
  ana: { meta: { mcprove/client: ana } }
  ben: { meta: { mcprove/client: ben } }
  operator: { headers: { Authorization: "Bearer ${operator_token}" } }
roles:
  setup: { call: designer_create_design, with: { name: Doomed }, save: { design: $.json.data.designId }, shared: true }
  write: { call: designer_rename_design, with: { designId: "${design}", name: "${marker}" } }
  observe: { call: designer_get_history, with: { designId: "${design}" }, items: $.json.data.changes }
  propose: { call: designer_delete_design, with: { designId: "${design}" }, handle: $.json.proposal.id }
  approve: { http: { as: operator, post: "${operator}/proposals/${handle}/approve" } }
  reject: { http: { as: operator, post: "${operator}/proposals/${handle}/reject" } }
promises:
  stale-proposals: {}
