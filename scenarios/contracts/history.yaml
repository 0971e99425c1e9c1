# Every acknowledged change is in the sample design's history, after a kill too.
contract: 1
name: history
storage: { persistent: true }
actors:
  ana: { meta: { mcprove/client: ana } }
  ben: { meta: { mcprove/client: ben } }
roles:
  write: { call: designer_rename_design, with: { name: "${marker}" } }
  observe: { call: designer_get_history, with: { limit: 50 }, items: $.json.data.changes }
promises:
  no-lost-writes: {}
