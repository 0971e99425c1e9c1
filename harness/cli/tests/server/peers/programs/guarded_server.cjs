// A server on the TypeScript SDK behind OAuth: PORT, then an issuer's URL, `own` for the SDK's issuer, or `oidc` for oidc-provider
const express = require("express");
const { McpServer } = require("@modelcontextprotocol/sdk/server/mcp.js");
const { StreamableHTTPServerTransport } = require("@modelcontextprotocol/sdk/server/streamableHttp.js");
const { requireBearerAuth } = require("@modelcontextprotocol/sdk/server/auth/middleware/bearerAuth.js");
const { InvalidTokenError } = require("@modelcontextprotocol/sdk/server/auth/errors.js");

const [port, mode] = process.argv.slice(2);
const base = `http://127.0.0.1:${port}`;
const resource = `${base}/mcp`;
const metadataPath = "/.well-known/oauth-protected-resource/mcp";
const app = express();

function authInfo(token, claims) {
  const audience = URL.canParse(claims.aud) ? new URL(claims.aud) : undefined;
  return { token, clientId: claims.client_id, scopes: [], expiresAt: claims.exp, resource: audience };
}

function givenIssuer() {
  async function verifyAccessToken(token) {
    const response = await fetch(`${mode}/introspect`, { method: "POST", body: new URLSearchParams({ token }) });
    const claims = await response.json();
    if (!claims.active) throw new InvalidTokenError("Not active");
    return authInfo(token, claims);
  }
  return { issuer: mode, verifier: { verifyAccessToken } };
}

function ownIssuer() {
  const { mcpAuthRouter } = require("@modelcontextprotocol/sdk/server/auth/router.js");
  const { DemoInMemoryAuthProvider } = require("@modelcontextprotocol/sdk/examples/server/demoInMemoryOAuthProvider.js");
  const provider = new DemoInMemoryAuthProvider();
  app.use(mcpAuthRouter({ provider, issuerUrl: new URL(base), clientRegistrationOptions: { rateLimit: false } }));
  const verifyAccessToken = (token) => provider.verifyAccessToken(token).catch(() => Promise.reject(new InvalidTokenError("Unknown")));
  return { issuer: `${base}/`, verifier: { verifyAccessToken } };
}

async function oidcProvider() {
  const { default: Provider } = await import("oidc-provider");
  const { createRemoteJWKSet, jwtVerify } = await import("jose");
  const listener = require("node:http").createServer().listen(0, "127.0.0.1");
  await require("node:events").once(listener, "listening");
  const issuer = `http://127.0.0.1:${listener.address().port}`;
  const getResourceServerInfo = (_, audience) => ({ scope: "notes", audience, accessTokenFormat: "jwt" });
  const provider = new Provider(issuer, {
    scopes: ["notes", "offline_access"],
    features: { devInteractions: { enabled: false }, registration: { enabled: true }, resourceIndicators: { getResourceServerInfo } },
  });
  listener.on("request", async (request, response) => {
    if (!request.url.startsWith("/interaction/")) return provider.callback()(request, response);
    const { params } = await provider.interactionDetails(request, response);
    const accountId = params.login_hint ?? "ana";
    const grant = new provider.Grant({ accountId, clientId: params.client_id });
    grant.addOIDCScope(params.scope);
    grant.addResourceScope(params.resource, "notes");
    await provider.interactionFinished(request, response, { login: { accountId }, consent: { grantId: await grant.save() } });
  });
  const keys = createRemoteJWKSet(new URL(`${issuer}/jwks`));
  async function verifyAccessToken(token) {
    const verified = await jwtVerify(token, keys, { issuer, audience: resource }).catch(() => undefined);
    if (!verified) throw new InvalidTokenError("Not valid");
    return authInfo(token, verified.payload);
  }
  return { issuer, verifier: { verifyAccessToken }, scopes: ["notes"] };
}

async function serve(request, response) {
  const server = new McpServer({ name: "guarded", version: "1" });
  const annotations = { readOnlyHint: true, openWorldHint: false };
  server.registerTool("greet", { annotations }, () => ({ content: [{ type: "text", text: "Hello" }] }));
  const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined });
  await server.connect(transport);
  await transport.handleRequest(request, response);
}

async function main() {
  const { issuer, verifier, scopes } = await ({ own: ownIssuer, oidc: oidcProvider }[mode] ?? givenIssuer)();
  app.get(metadataPath, (_, response) => response.json({ resource, authorization_servers: [issuer], scopes_supported: scopes }));
  app.use("/mcp", (request, response, next) => ((request.headers.origin ?? base) === base ? next() : response.sendStatus(403)));
  app.use("/mcp", requireBearerAuth({ verifier, resourceMetadataUrl: base + metadataPath, expectedResource: new URL(resource) }));
  app.post("/mcp", serve);
  app.all("/mcp", (_, response) => response.sendStatus(405));
  app.listen(port, "127.0.0.1");
}

main();
