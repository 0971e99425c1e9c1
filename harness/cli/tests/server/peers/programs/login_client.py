"""The Python SDK's client with its own OAuth, where consent is automatic: URL"""

import asyncio
import sys

import httpx
from mcp import ClientSession
from mcp.client.auth import OAuthClientProvider
from mcp.client.streamable_http import streamablehttp_client
from mcp.shared.auth import OAuthClientMetadata


class User:
    tokens = client = answer = None

    async def get_tokens(self):
        return self.tokens

    async def set_tokens(self, tokens):
        self.tokens = tokens

    async def get_client_info(self):
        return self.client

    async def set_client_info(self, client):
        self.client = client

    async def consent(self, url):
        async with httpx.AsyncClient() as web:
            self.answer = httpx.URL((await web.get(url)).headers["location"]).params

    async def code_and_state(self):
        return self.answer["code"], self.answer.get("state")


async def main(url):
    user = User()
    metadata = OAuthClientMetadata(redirect_uris=["http://127.0.0.1:1/callback"])
    login = OAuthClientProvider(url, metadata, user, user.consent, user.code_and_state)
    async with streamablehttp_client(url, auth=login) as (reader, writer, _), ClientSession(reader, writer) as session:
        await session.initialize()
        tools = (await session.list_tools()).tools
        print((await session.call_tool(tools[0].name, {})).model_dump_json())


asyncio.run(main(sys.argv[-1]))
