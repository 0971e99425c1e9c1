"""A server on the Python SDK that asks an issuer about each token, or FastMCP as its own issuer: PORT [ISSUER]"""

import sys

port = int(sys.argv[1])
base = f"http://127.0.0.1:{port}"


def greet() -> str:
    """Says hello."""
    return "Hello"


def serve_with_own_issuer():
    from fastmcp import FastMCP
    from fastmcp.server.auth.providers.in_memory import InMemoryOAuthProvider
    from mcp.server.auth.settings import ClientRegistrationOptions

    issuer = InMemoryOAuthProvider(base_url=base, client_registration_options=ClientRegistrationOptions(enabled=True))
    server = FastMCP("guarded", auth=issuer)
    server.tool(greet, annotations={"readOnlyHint": True, "openWorldHint": False})
    server.run("http", host="127.0.0.1", port=port, host_origin_protection=True)


def serve_behind(issuer):
    import httpx
    from mcp.server.auth.provider import AccessToken
    from mcp.server.auth.settings import AuthSettings
    from mcp.server.fastmcp import FastMCP

    web = httpx.AsyncClient()

    class Verifier:
        async def verify_token(self, token):
            claims = (await web.post(f"{issuer}/introspect", data={"token": token})).json()
            if claims["active"] and claims.get("aud") == f"{base}/mcp":
                return AccessToken(token=token, client_id=claims["client_id"], scopes=[], subject=claims["sub"])

    settings = AuthSettings(issuer_url=issuer, resource_server_url=f"{base}/mcp")
    server = FastMCP("guarded", port=port, auth=settings, token_verifier=Verifier())
    server.add_tool(greet)
    server.run("streamable-http")


if len(sys.argv) > 2:
    serve_behind(sys.argv[2])
else:
    serve_with_own_issuer()
