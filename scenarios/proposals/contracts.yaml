scenario: 1
name: the contracts hold under concurrency, lost replies and restarts
tags: [D2, D3, D4, D6, D7, F2, slow]
revisions: [2025-11-25, 2026-07-28]
steps:
  - verify: ../contracts/board.yaml
  - verify: ../contracts/deletion.yaml
  - verify: ../contracts/history.yaml
