# Legal tools, results and pages that differ from what a client's own SDK would send.
# The odd tool is the second, so a client may leave it out and still has one to call.

- id: client.extra.result
  serve: [{ on: tools/call, result: { com.example/trace: { spans: [1] }, _meta: { com.example/cost: 2 } } }]

- id: client.extra.tool
  serve:
    - on: tools/list
      result: { tools: ["${tool}", { name: odd, inputSchema: { type: object }, category: x, annotations: { costHint: low } }] }

- id: client.extra.capability
  serve:
    - { on: initialize, result: &more { capabilities: { tools: {}, experimental: { com.example/x: {} }, telemetry: {} } } }
    - { on: server/discover, result: *more }

- id: client.schema.bare
  serve: [{ on: tools/list, result: { tools: [{ name: first_tool, inputSchema: { type: object } }] } }]

- id: client.schema.reference
  serve:
    - on: tools/list
      result:
        tools:
          - ${tool}
          - name: odd
            inputSchema:
              type: object
              properties: { tree: { $ref: "#/$defs/node" } }
              $defs: { node: { type: object, properties: { next: { $ref: "#/$defs/node" } } } }

- id: client.schema.root-combinator
  serve:
    - on: tools/list
      result: { tools: ["${tool}", { name: odd, inputSchema: { type: object, anyOf: [{ required: [a] }, { required: [b] }] } }] }

- id: client.schema.loose-types
  serve:
    - on: tools/list
      result:
        tools:
          - ${tool}
          - name: odd
            inputSchema: { type: object, properties: { a: { type: [string, "null"] }, b: {}, c: { type: array, items: true } } }

- id: client.schema.map
  serve:
    - on: tools/list
      result:
        tools:
          - ${tool}
          - name: odd
            inputSchema:
              type: object
              properties:
                labels: { type: object, additionalProperties: { type: string } }
                size: { type: integer, enum: [0, 2], default: 0 }
                kind: { const: note }
                parent: { anyOf: [{ type: string }, { type: "null" }], default: null }

- id: client.schema.dialect
  serve:
    - on: tools/list
      result:
        tools:
          - ${tool}
          - name: odd
            inputSchema:
              $schema: https://json-schema.org/draft/2020-12/schema
              type: object
              properties: { pair: { type: array, prefixItems: [{ type: number }], items: false } }
              unevaluatedProperties: false

- id: client.schema.output-pattern
  serve:
    - on: tools/list
      result:
        tools:
          - ${tool}
          - name: odd
            inputSchema: { type: object }
            outputSchema: { type: object, properties: { a: { type: string, pattern: "^(?!x)\\w+$", x-unit: mm } } }

- id: client.tool.name
  serve: [{ on: tools/list, result: { tools: [{ name: Admin.tools-LIST_2, inputSchema: { type: object, properties: {} } }] } }]

- id: client.content.image
  serve:
    - on: tools/call
      result: { content: [&text { type: text, text: "${marker}" }, { type: image, mimeType: image/gif, data: R0lGODlh }] }

- id: client.content.audio
  serve: [{ on: tools/call, result: { content: [*text, { type: audio, mimeType: audio/wav, data: UklGRg== }] } }]

- id: client.content.resource
  serve: [{ on: tools/call, result: { content: [*text, { type: resource, resource: { uri: "urn:note:1", text: a } }] } }]

- id: client.content.resource-link
  serve: [{ on: tools/call, result: { content: [*text, { type: resource_link, uri: "notes://1", name: one }] } }]

- id: client.content.annotations
  serve:
    - on: tools/call
      result: { content: [{ type: text, text: "${marker}", annotations: { audience: [user, assistant], priority: 1 } }] }

- id: client.content.structured
  serve: [{ on: tools/call, result: { structuredContent: { marker: "${marker}", none: null, list: [] } } }]

- id: client.content.text-beside-structured
  needs: client.content.structured
  serve: [{ on: tools/call, result: { structuredContent: { count: 1 } } }]

- id: client.content.several
  serve: [{ on: tools/call, result: { content: [{ type: text, text: "" }, *text] } }]

- id: client.content.blob
  serve: [{ on: tools/call, result: { content: [*text, { type: resource, resource: { uri: "notes://1", blob: AAAA } }] } }]

- id: client.content.not-error
  serve: [{ on: tools/call, result: { isError: false } }]

- id: client.content.error-blocks
  serve: [{ on: tools/call, result: { isError: true, content: [{ type: text, text: Half done. }, *text] } }]
  client: { outcome: patient, given: { $.output: { contains: Half done } }, says: the second block too, expect: { $.printed: true } }

- id: client.content.error-unstructured
  serve:
    - on: tools/list
      result: { tools: [{ name: first_tool, inputSchema: { type: object }, outputSchema: { type: object, required: [count] } }] }
    - { on: tools/call, result: { isError: true } }
  client: { outcome: patient, says: the text of the tool's error, expect: { $.printed: true } }

- id: client.progress.asked
  client: { says: a progressToken with the call, expect: { "$.requests[*].message.params._meta.progressToken": { exists: true } } }

- id: pagination.followed
  serve:
    - &last-page { on: tools/list, where: { $.params.cursor: { exists: true } }, result: { tools: [{ name: later, inputSchema: { type: object } }] } }
    - { on: tools/list, result: { nextCursor: page-2 } }
  client: { says: a request for the second page, expect: { "$.requests[*].message.params.cursor": { contains: page-2 } } }

- id: pagination.cursor.opaque
  needs: pagination.followed
  serve: [*last-page, { on: tools/list, result: { nextCursor: " 007+/=&é " } }]
  client: { says: the cursor as it was given, expect: { "$.requests[*].message.params.cursor": { contains: " 007+/=&é " } } }

- id: pagination.cursor.empty
  needs: pagination.followed
  serve: [*last-page, { on: tools/list, result: { nextCursor: "" } }]
  client: { says: a request with the empty cursor, expect: { "$.requests[*].message.params.cursor": { contains: "" } } }

- id: pagination.page-size
  needs: pagination.followed
  serve:
    - { on: tools/list, where: { $.params.cursor: empty }, result: { tools: [], nextCursor: last } }
    - *last-page
    - { on: tools/list, result: { nextCursor: empty } }
  client: { says: a request for the page after an empty one, expect: { "$.requests[*].message.params.cursor": { contains: last } } }

- id: client.pagination.cycle
  needs: pagination.followed
  serve: [{ on: tools/list, result: { nextCursor: again } }]
  client: { outcome: any }
