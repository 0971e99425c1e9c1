# Legal tools, results and pages that differ from what a client's own SDK would send.
# The odd tool is the second, so a client may leave it out and still has one to call.

- id: client.extra.result
  says: A result may have members that the client does not know.
  serve: [{ on: tools/call, result: { com.example/trace: { spans: [1] }, _meta: { com.example/cost: 2 } } }]

- id: client.extra.tool
  says: A tool may have members and annotations that the client does not know.
  serve:
    - on: tools/list
      result: { tools: ["${tool}", { name: odd, inputSchema: { type: object }, category: x, annotations: { costHint: low } }] }

- id: client.extra.capability
  says: A server may declare capabilities that the client does not know.
  serve:
    - { on: initialize, result: &more { capabilities: { tools: {}, experimental: { com.example/x: {} }, telemetry: {} } } }
    - { on: server/discover, result: *more }

- id: client.schema.bare
  says: A tool needs no description, and its schema no properties.
  serve: [{ on: tools/list, result: { tools: [{ name: first_tool, inputSchema: { type: object } }] } }]

- id: client.schema.reference
  says: A schema may use $ref, recursively too.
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
  says: A schema may have anyOf at its root.
  serve:
    - on: tools/list
      result: { tools: ["${tool}", { name: odd, inputSchema: { type: object, anyOf: [{ required: [a] }, { required: [b] }] } }] }

- id: client.schema.loose-types
  says: A property may have several types, none, or `true` as the schema of its items.
  serve:
    - on: tools/list
      result:
        tools:
          - ${tool}
          - name: odd
            inputSchema: { type: object, properties: { a: { type: [string, "null"] }, b: {}, c: { type: array, items: true } } }

- id: client.schema.dialect
  says: A schema may name its dialect, and use that dialect's keywords.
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
  says: An output schema may hold a pattern with look-ahead, and keywords that are only annotations.
  from: 2025-06-18
  serve:
    - on: tools/list
      result:
        tools:
          - ${tool}
          - name: odd
            inputSchema: { type: object }
            outputSchema: { type: object, properties: { a: { type: string, pattern: "^(?!x)\\w+$", x-unit: mm } } }

- id: client.tool.name
  says: A tool's name may have dots, dashes and capitals.
  serve: [{ on: tools/list, result: { tools: [{ name: Admin.tools-LIST_2, inputSchema: { type: object, properties: {} } }] } }]

- id: client.content.image
  says: A result may hold an image.
  serve:
    - on: tools/call
      result: { content: [&text { type: text, text: "${marker}" }, { type: image, mimeType: image/gif, data: R0lGODlh }] }

- id: client.content.audio
  says: A result may hold audio.
  from: 2025-03-26
  serve: [{ on: tools/call, result: { content: [*text, { type: audio, mimeType: audio/wav, data: UklGRg== }] } }]

- id: client.content.resource
  says: A result may embed a resource, with any scheme and no MIME type.
  serve: [{ on: tools/call, result: { content: [*text, { type: resource, resource: { uri: "urn:note:1", text: a } }] } }]

- id: client.content.resource-link
  says: A result may link to a resource.
  from: 2025-06-18
  serve: [{ on: tools/call, result: { content: [*text, { type: resource_link, uri: "notes://1", name: one }] } }]

- id: client.content.annotations
  says: Content may have annotations, and a priority may be written as an integer.
  serve:
    - on: tools/call
      result: { content: [{ type: text, text: "${marker}", annotations: { audience: [user, assistant], priority: 1 } }] }

- id: client.content.structured
  says: A result may have structured content, with nulls in it, though its tool has no output schema.
  from: 2025-06-18
  serve: [{ on: tools/call, result: { structuredContent: { marker: "${marker}", none: null, list: [] } } }]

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
  says: A client stops following cursors that go round in a cycle.
  needs: pagination.followed
  serve: [{ on: tools/list, result: { nextCursor: again } }]
  client: { outcome: any }
