scenario: 1
name: notes are searched and read, as tools and as resources
tags: [E4]
setup: ../_cast.yaml
steps:
  - call: { tool: knowledge_search_pages, with: { query: Ceramic capacitor } }
    expect: { "$.json.data.pages[*].title": [Decoupling] }
    save: { page: "$.json.data.pages[0].id" }
  - call: { tool: knowledge_get_page, with: { id: "${page}" } }
    expect: { $.json.data.text: { contains: 100 nF } }
  - request: { method: resources/read, params: { uri: "mcprove://notes/${page}" } }
    expect: { $.text: { contains: 100 nF } }
