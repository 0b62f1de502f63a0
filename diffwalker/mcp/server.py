"""`diffwalker mcp`: the tools of `tools.py`, served over standard input and output."""

import asyncio
import functools
import json
from collections.abc import Awaitable, Callable
from importlib.metadata import version
from typing import Any

from mcp.server import Server
from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.server.runner import serve_loop
from mcp.server.stdio import stdio_server
from mcp.types import CallToolRequestParams, CallToolResult, ListToolsResult, TextContent, ToolAnnotations

from diffwalker.base.explain_errors import explained
from diffwalker.mcp.tools import Result, Tools

_INSTRUCTIONS = (
    "diffwalker records every edit in this workspace, and the operator reviews them there. These tools read that "
    "record and exchange notes with the operator. None of them changes a file."
)


def serve(agent: str | None) -> None:
    """Answer one client until it closes the connection. `agent` is the name under which it takes part."""
    server: MCPServer[None] = MCPServer("diffwalker", log_level="WARNING")
    tools = Tools(agent)
    reading = ToolAnnotations(read_only_hint=True, open_world_hint=False)
    noting = ToolAnnotations(read_only_hint=False, destructive_hint=False, open_world_hint=False)
    tool: Callable[..., Awaitable[Result]]
    for tool in (tools.list_recent_diffs, tools.show_change, tools.blame):
        server.add_tool(_as_text(tool), annotations=reading, structured_output=False)
    for tool in (tools.read_notes, tools.reply, tools.explain_line):
        server.add_tool(_as_text(tool), annotations=noting, structured_output=False)
    asyncio.run(_serve_with_handshake(server))


async def _serve_with_handshake(tools: MCPServer[None]) -> None:
    """Serve only the protocol versions that begin with `initialize`, which every harness speaks.

    `MCPServer.run` keeps to the kind of the first request. Copilot CLI first asks for the newer kind, gives up on that
    if we are slow to start, and would then have its `initialize` refused.
    """

    async def list_tools(*_: object) -> ListToolsResult:
        return ListToolsResult(tools=await tools.list_tools())

    async def call_tool(_: object, call: CallToolRequestParams) -> Any:
        try:
            return await tools.call_tool(call.name, call.arguments or {})
        except ToolError as error:
            return CallToolResult(content=[TextContent(type="text", text=str(error))], is_error=True)

    server: Server[Any] = Server(
        "diffwalker",
        version=version("diffwalker"),
        instructions=_INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )
    async with stdio_server() as (reading, writing), writing:
        await serve_loop(server, reading, writing, lifespan_state=None)


def _as_text(tool: Callable[..., Awaitable[Result]]) -> Callable[..., Awaitable[str]]:
    """The tool with its result as JSON text, and with a refusal's cause and remedy as its error."""

    @functools.wraps(tool)
    async def call(**arguments: Any) -> str:
        try:
            return _encodable(json.dumps(await tool(**arguments), ensure_ascii=False))
        except Exception as failure:
            if (error := explained(failure)) is None:
                raise
            raise ToolError(_encodable(f"{error.cause} {error.remedy}".strip())) from failure

    return call


def _encodable(text: str) -> str:
    """A file's name need not be UTF-8, but the protocol is."""
    return text.encode(errors="backslashreplace").decode()
