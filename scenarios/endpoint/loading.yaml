scenario: 1
name: a library that is still loading is not an empty one
tags: [A7]
setup: ../_cast.yaml
server: { args: [--library-delay, "600"] }
steps:
  - call: { tool: library_search_components }
    expect: { $.isError: true, $.json.error.code: not_ready } # catches empty-while-loading
