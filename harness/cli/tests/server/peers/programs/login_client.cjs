// The TypeScript SDK's client with its own OAuth, where consent is automatic: URL
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StreamableHTTPClientTransport } = require("@modelcontextprotocol/sdk/client/streamableHttp.js");
const { UnauthorizedError } = require("@modelcontextprotocol/sdk/client/auth.js");

const redirectUrl = "http://127.0.0.1:1/callback";
const kept = {};
const authProvider = {
  redirectUrl,
  clientMetadata: { redirect_uris: [redirectUrl], grant_types: ["authorization_code", "refresh_token"] },
  clientInformation: () => kept.client,
  saveClientInformation: (client) => void (kept.client = client),
  tokens: () => kept.tokens,
  saveTokens: (tokens) => void (kept.tokens = tokens),
  codeVerifier: () => kept.verifier,
  saveCodeVerifier: (verifier) => void (kept.verifier = verifier),
  async redirectToAuthorization(url) {
    const response = await fetch(url, { redirect: "manual" });
    kept.code = new URL(response.headers.get("location")).searchParams.get("code");
  },
};

async function callFirstTool() {
  for (let logins = 0; ; logins++) {
    const transport = new StreamableHTTPClientTransport(new URL(process.argv.at(-1)), { authProvider });
    const client = new Client({ name: "typescript-login", version: "1" });
    try {
      await client.connect(transport);
      const { tools } = await client.listTools();
      return await client.callTool({ name: tools[0].name, arguments: {} });
    } catch (error) {
      if (!(error instanceof UnauthorizedError) || logins === 3) throw error;
      await transport.finishAuth(kept.code);
    }
  }
}

callFirstTool().then(
  (result) => process.stdout.write(JSON.stringify(result), () => process.exit(0)),
  (error) => process.stdout.write(`Error: ${error}`, () => process.exit(1)),
);
