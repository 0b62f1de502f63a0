"""The real `diffwalker mcp`, and the SDK's own client for it."""

import asyncio
import json
import os
import sys

from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client

from diffwalker.mcp.tools import PAGE_CHARACTERS


def talk(folder, conversation):
    """Run `conversation(call, client)`. A call gives the tool's result, or its error as text."""

    async def run():
        server = StdioServerParameters(command="diffwalker", args=["mcp"], env=dict(os.environ), cwd=folder.path)
        async with stdio_client(server, sys.__stderr__) as streams, ClientSession(*streams) as client:
            await client.initialize()

            async def call(tool, **arguments):
                result = await client.call_tool(tool, arguments)
                text = result.content[0].text
                assert len(text) < 3 * PAGE_CHARACTERS
                return text if result.is_error else json.loads(text)

            await conversation(call, client)

    asyncio.run(run())
