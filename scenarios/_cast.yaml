# The set-up of every scenario here. A step that names nobody is taken by an anonymous actor.
# Assertions read `$.json`, a result's text, because the oldest revisions have no structuredContent.
scenario: 1
actors:
  ana: { meta: { mcprove/client: ana } }
  ben: { meta: { mcprove/client: ben } }
  operator: { headers: { Authorization: "Bearer ${operator_token}" } }
steps: []
