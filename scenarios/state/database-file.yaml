scenario: 1
name: the database is where earlier releases have put it
tags: [K3]
setup: ../_cast.yaml
steps:
  - call: { as: ana, tool: designer_list_designs }
  - run: { command: [ls, "${scratch}"] }
    expect: { $.stdout: { contains: mcprove.db } } # catches old-data-ignored
