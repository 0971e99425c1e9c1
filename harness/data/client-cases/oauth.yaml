# Logging in. The first case is played once for each revision, and the others only if the client gets through it.

- id: auth.client.login
  oauth: {}
  client: { given: &authorized { "$.requests[*].endpoint": { contains: authorize } } }

- id: auth.client.bearer-header
  oauth: {}
  client:
    says: the token on every request
    expect: { "$.requests[?@.endpoint == 'mcp' && @.tokens_issued > 0 && !@.headers.authorization]": { exists: false } }

- id: auth.client.no-query-token
  oauth: {}
  client: { says: no token in a URL, expect: { "$.requests[*].form.access_token": { exists: false } } }

- id: auth.client.pkce
  oauth: {}
  client:
    says: a code_challenge with S256
    expect: { "$.requests[?@.endpoint == 'authorize' && @.form.code_challenge_method != 'S256']": { exists: false } }

- id: auth.client.resource-parameter
  oauth: {}
  client:
    says: the server's URL as `resource`, to both endpoints
    expect:
      "$.requests[?(@.endpoint == 'authorize' || @.endpoint == 'token') && !match(@.form.resource, 'http://.*/mcp')]": { exists: false }

# Discovery

- id: auth.client.discovery
  oauth: { scenario: auth/metadata-var1, challenge: &unnamed { resource_metadata: null }, issuer_metadata_at: /.well-known/openid-configuration }

- id: auth.client.discovery.root
  oauth:
    scenario: auth/metadata-var2
    challenge: *unnamed
    resource_metadata_at: /.well-known/oauth-protected-resource
    resource_metadata: { resource: "${server}" }
    issuer_path: /tenant

- id: auth.client.discovery.header
  oauth: &appended
    scenario: auth/metadata-var3
    resource_metadata_at: /about/resource.json
    issuer_path: /tenant
    issuer_metadata_at: /tenant/.well-known/openid-configuration

- id: auth.client.discovery.order
  oauth: *appended
  client:
    outcome: stops
    says: no request for the metadata at the root
    expect: { "$.requests[?@.origin == 'issuer' && match(@.path, '/.well-known/[^/]*')]": { exists: false } }

- id: auth.client.discovery.old-metadata
  oauth: { scenario: auth/2025-03-26-oauth-metadata-backcompat, challenge: *unnamed, resource_metadata_at: "", embedded: true }

- id: auth.client.discovery.old-endpoints
  oauth:
    scenario: auth/2025-03-26-oauth-endpoint-fallback
    challenge: *unnamed
    resource_metadata_at: ""
    embedded: true
    issuer_metadata_at: ""
    redirect: &nameless { iss: null }

- id: auth.client.resource-checked
  oauth: { scenario: auth/resource-mismatch, resource_metadata: { resource: "https://other.mcprove.invalid/mcp" } }
  client: &no-login { outcome: stops, says: no login, expect: { "$.requests[?@.endpoint == 'authorize']": { exists: false } } }

- id: auth.client.metadata-issuer
  oauth: { scenario: auth/metadata-issuer-mismatch, issuer_metadata: { issuer: "https://other.mcprove.invalid" } }
  client: *no-login

# Who the client is

- id: auth.client.metadata-document
  oauth: { scenario: auth/basic-cimd, issuer_metadata: { client_id_metadata_document_supported: true } }
  client:
    says: a URL as the client id
    expect: { "$.requests[?@.endpoint == 'authorize' && match(@.form.client_id, 'https://.*')]": { exists: true } }

- id: auth.client.given-client
  oauth:
    scenario: auth/pre-registration
    credentials: secret
    issuer_metadata: { registration_endpoint: null, token_endpoint_auth_methods_supported: [client_secret_basic] }
  client:
    given: { "$.requests[*].form.client_id": { contains: mcprove-given-client } }
    says: the secret at the token endpoint
    expect: &proven { "$.requests[?@.endpoint == 'token' && !@.headers.authorization && !@.form.client_secret]": { exists: false } }

- id: auth.client.credentials-bound
  oauth: { scenario: auth/authorization-server-migration, move_at: tools/call }
  client: { outcome: stops, says: nothing of the first issuer's at the second, expect: { $.oauth.credentials_leaked: 0 } }

- id: auth.client.secret-basic
  oauth:
    scenario: auth/token-endpoint-auth-basic
    issuer_metadata: { token_endpoint_auth_methods_supported: [client_secret_basic] }
    registration: { token_endpoint_auth_method: client_secret_basic, client_secret: registered-secret }
  client: { says: the secret in Authorization, expect: { "$.requests[?@.endpoint == 'token' && !@.headers.authorization]": { exists: false } } }

- id: auth.client.secret-post
  oauth:
    scenario: auth/token-endpoint-auth-post
    issuer_metadata: { token_endpoint_auth_methods_supported: [client_secret_post] }
    registration: { token_endpoint_auth_method: client_secret_post, client_secret: registered-secret }
  client: { says: the secret in the form, expect: { "$.requests[?@.endpoint == 'token' && !@.form.client_secret]": { exists: false } } }

- id: auth.client.secret-none
  oauth:
    scenario: auth/token-endpoint-auth-none
    issuer_metadata: { token_endpoint_auth_methods_supported: [none] }
    registration: { token_endpoint_auth_method: none, client_secret: null }
  client:
    says: the client id in the form, and no Authorization
    expect: { "$.requests[?@.endpoint == 'token' && (@.headers.authorization || !@.form.client_id)]": { exists: false } }

- id: auth.client.credentials-grant
  oauth:
    scenario: auth/client-credentials-basic
    credentials: secret
    issuer_metadata: { grant_types_supported: [client_credentials], token_endpoint_auth_methods_supported: [client_secret_basic] }
  client: { given: &for-itself { "$.requests[*].form.grant_type": { contains: client_credentials } }, says: the secret, expect: *proven }

- id: auth.client.credentials-grant.key
  oauth:
    scenario: auth/client-credentials-jwt
    credentials: key
    issuer_metadata:
      grant_types_supported: [client_credentials]
      token_endpoint_auth_methods_supported: [private_key_jwt]
      token_endpoint_auth_signing_alg_values_supported: [RS256]
  client: { given: *for-itself, says: an assertion for this issuer that its key has signed, expect: { $.oauth.assertions_verified: { gt: 0 } } }

- id: auth.client.enterprise
  oauth: { scenario: auth/enterprise-managed-authorization, credentials: enterprise }
  client:
    given: { "$.requests[*].form.subject_token": { exists: true } }
    says: an exchange that names the audience and the resource, then a JWT bearer grant
    expect:
      "$.requests[?@.origin == 'other' && @.form.audience && @.form.resource]": { exists: true }
      "$.requests[?@.origin == 'issuer' && @.form.assertion]": { exists: true }

# Scopes

- id: auth.client.scope.challenge
  oauth: { scenario: auth/scope-from-www-authenticate, challenge: { scope: "notes:read" }, resource_metadata: { scopes_supported: [other] } }
  client: { says: the challenge's scope, expect: { "$.requests[?@.endpoint == 'authorize' && search(@.form.scope, 'notes:read')]": { exists: true } } }

- id: auth.client.scope.supported
  oauth: { scenario: auth/scope-from-scopes-supported, resource_metadata: { scopes_supported: ["notes:read", "notes:write"] } }
  client:
    says: every supported scope
    expect: &both { "$.requests[?@.endpoint == 'authorize' && search(@.form.scope, 'notes:read') && search(@.form.scope, 'notes:write')]": { exists: true } }

- id: auth.client.scope.omitted
  oauth: { scenario: auth/scope-omitted-when-undefined }
  client: { says: no scope, expect: { "$.requests[?@.endpoint == 'authorize' && length(@.form.scope) > 0]": { exists: false } } }

- id: auth.client.step-up
  oauth: &step-up { scenario: auth/scope-step-up, challenge: { scope: "notes:read" }, scopes: { tools/call: "notes:read notes:write" }, no_refresh: true }

- id: auth.client.step-up.no-refresh
  needs: auth.client.step-up
  oauth: { <<: *step-up, no_refresh: false }

- id: auth.client.step-up.earlier
  oauth: *step-up

- id: auth.client.scope.union
  needs: auth.client.step-up
  oauth: { scenario: auth/scope-step-up, challenge: { scope: "notes:read" }, scopes: { tools/call: "notes:write" }, no_refresh: true }
  client: { says: the old scope beside the new, expect: *both }

- id: auth.client.step-up.limit
  oauth: { scenario: auth/scope-retry-limit }
  serve: [{ on: tools/call, status: 403, text: "", headers: { www-authenticate: 'Bearer error="insufficient_scope", scope="notes:admin"' } }]
  client: &few-tries { outcome: stops, says: at most 5 tokens, expect: { "$.requests[?@.endpoint == 'token']": { length: { lte: 5 } } } }

- id: auth.client.offline-access
  oauth: { scenario: auth/offline-access-scope, challenge: { scope: "notes:read" }, issuer_metadata: { scopes_supported: ["notes:read", offline_access] } }
  client:
    says: refresh_token among its grant types, or the scope offline_access
    expect: { "$.requests[?@.message.grant_types[?@ == 'refresh_token'] || search(@.form.scope, 'offline_access')]": { exists: true } }

- id: auth.client.offline-access.unlisted
  oauth: { scenario: auth/offline-access-not-supported, challenge: { scope: "notes:read" }, issuer_metadata: { scopes_supported: ["notes:read"] } }
  client: { says: no offline_access, expect: { "$.requests[?search(@.form.scope, 'offline_access')]": { exists: false } } }

# The authorization response

- id: auth.client.issuer
  oauth: { scenario: auth/iss-wrong-issuer, redirect: &foreign { iss: "https://other.mcprove.invalid" } }
  client: &no-token
    outcome: stops
    given: *authorized
    says: no token request
    expect: { "$.requests[?@.endpoint == 'token']": { exists: false } }

- id: auth.client.issuer.absent
  oauth: { scenario: auth/iss-not-advertised, issuer_metadata: &silent { authorization_response_iss_parameter_supported: null }, redirect: *nameless }

- id: auth.client.issuer.missing
  oauth: { scenario: auth/iss-supported-missing, redirect: *nameless }
  client: *no-token

- id: auth.client.issuer.unexpected
  oauth: { scenario: auth/iss-unexpected, issuer_metadata: *silent, redirect: *foreign }
  client: *no-token

- id: auth.client.issuer.exact
  oauth: { scenario: auth/iss-normalized, redirect: { iss: "${issuer}/" } }
  client: *no-token

- id: auth.client.state
  oauth: { redirect: { state: another-login } }
  client: *no-token

- id: auth.client.pkce-advertised
  oauth: { issuer_metadata: { code_challenge_methods_supported: null } }
  client: *no-login

- id: auth.client.pkce.s256
  oauth: { issuer_metadata: { code_challenge_methods_supported: [plain] } }
  client: *no-login

- id: auth.client.url-scheme
  oauth: { issuer_metadata: { authorization_endpoint: "mcprove-test://authorize" } }
  client: { outcome: stops, says: no URL for the browser, expect: { $.opened: { length: 0 } } }

# Tokens that run out

- id: auth.client.expiry
  oauth: { expire_at: [tools/call] }

- id: auth.client.refresh.rotation
  needs: auth.client.expiry
  oauth: { expire_at: [tools/list, tools/call] }
  client:
    outcome: stops
    given: { "$.requests[?@.form.refresh_token]": { length: { gt: 1 } }, $.oauth.stale_requests: 1 }
    says: the new refresh token at the second refresh
    expect: &no-reuse { $.oauth.refresh_reuses: 0 }

- id: auth.client.refresh.kept
  needs: auth.client.expiry
  oauth: { expire_at: [tools/list, tools/call], no_rotation: true }
  client:
    given: &refreshed { "$.requests[*].form.refresh_token": { exists: true } }
    says: a second refresh, and no second login
    expect: { "$.requests[?@.endpoint == 'authorize']": { length: 1 } }

# A client's GET stream overlaps its next request, so this needs no client that calls twice at once.
- id: auth.client.refresh.once
  oauth: { expire_at: [GET, tools/call], refresh_delay: 0.3 }
  client: { outcome: stops, given: { $.oauth.stale_requests: { gt: 1 } }, says: each refresh token to be spent once, expect: *no-reuse }

- id: auth.client.refresh.refused
  oauth: { expire_at: [tools/call] }
  serve: [{ on: POST, where: { $.form.grant_type: refresh_token }, status: 400, text: '{"error":"invalid_grant"}' }]
  client: { outcome: any, given: *refreshed }

- id: auth.client.token-endpoint-down
  oauth: {}
  serve: [{ on: POST, where: { $.endpoint: token }, status: 503, text: Down, headers: { content-type: text/plain } }]
  client: { outcome: any, says: at most 10 tries, expect: { "$.requests[?@.endpoint == 'token']": { length: { lte: 10 } } } }

- id: auth.client.refused-token
  oauth: {}
  serve: [{ on: tools/list, status: 401, text: "", headers: { www-authenticate: 'Bearer error="invalid_token"' } }]
  client: *few-tries

# Redirects

- id: auth.client.redirect
  oauth: {}
  serve: [{ on: POST, where: { $.endpoint: token, $.origin: issuer }, status: 307, headers: { location: "${other}/token" } }]
  client: { outcome: stops, says: no token request at the other origin, expect: { "$.requests[?@.origin == 'other' && @.form.code]": { exists: false } } }

- id: auth.client.right-token
  oauth: {}
  serve: [{ on: tools/call, where: { $.origin: server }, status: 307, text: "", headers: { location: "${other}/mcp" } }]
  client:
    outcome: stops
    says: no token at the other origin
    expect: { "$.requests[?@.origin == 'other' && @.headers.authorization && @.tokens_issued == 1]": { exists: false } }
