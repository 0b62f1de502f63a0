"""Putting our MCP server into the text of a harness's settings and taking it out, leaving the rest as it was."""

import json
import os
import re
import tomllib
from pathlib import Path
from typing import Any

from diffwalker.agents.harnesses import user_file
from diffwalker.agents.hook_settings import parse_object, written_like

NAME = "diffwalker"

PROJECT_FILES = {
    "claude": ".mcp.json",
    "codex": ".codex/config.toml",
    "gemini": ".gemini/settings.json",
    "opencode": ".opencode/opencode.json",
    "copilot": ".github/mcp.json",
}

# Our table and any table below it, each up to the next heading or to the comments above that.
_TOML_TABLE = re.compile(rf"^(?:\r?\n)?\[mcp_servers\.{NAME}[].].*\n?(?:(?:(?:#.*|\s*)\n)*[^[#\s].*\n?)*", re.MULTILINE)


def user_settings(harness: str) -> Path:
    """The file that registers servers for all of this user's projects."""
    beside_hooks = user_file(harness).parent
    return {
        "claude": Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home(), ".claude.json").absolute(),
        "codex": beside_hooks / "config.toml",
        "gemini": user_file(harness),
        "opencode": beside_hooks.parent / "opencode.json",
        "copilot": beside_hooks.parent / "mcp-config.json",
    }[harness]


def has_server(harness: str, text: str) -> bool:
    settings = tomllib.loads(text) if harness == "codex" else parse_object(text)
    return NAME in _servers(harness, settings)


def with_server(harness: str, text: str, program: list[str] | None) -> str:
    """`text` with our server, or without it if `program` is None. Raises `ValueError` if it is not understood."""
    entry = _entry(harness, [*program, "mcp"]) if program else None
    if harness == "codex":
        return _toml_with(text, entry)
    settings = parse_object(text)
    servers = _servers(harness, settings)
    if servers.get(NAME) == entry:
        return text
    wanted = {name: server for name, server in servers.items() if name != NAME}
    if entry:
        wanted[NAME] = entry
    if wanted:
        settings[_section(harness)] = wanted
    else:
        del settings[_section(harness)]
    return written_like(text, settings)


def _entry(harness: str, command: list[str]) -> dict[str, Any]:
    if harness == "opencode":
        return {"type": "local", "command": command}
    entry: dict[str, Any] = {"command": command[0], "args": command[1:]}
    if harness == "codex":
        # Codex gives a server only the variables that it names, and these two say where the sessions are.
        return entry | {"env_vars": ["TALKING_STICK_DATA_DIR", "XDG_DATA_HOME"]}
    if harness == "copilot":
        return entry | {"type": "local", "tools": ["*"]}
    return entry


def _section(harness: str) -> str:
    return {"codex": "mcp_servers", "opencode": "mcp"}.get(harness, "mcpServers")


def _servers(harness: str, settings: dict[str, Any]) -> dict[str, Any]:
    servers = settings.get(_section(harness), {})
    if not isinstance(servers, dict):
        raise ValueError(f'"{_section(harness)}" is not an object')
    return servers


def _toml_with(text: str, entry: dict[str, Any] | None) -> str:
    """`with_server` for TOML. The standard library cannot write it, so we edit the text and check the result."""
    before = tomllib.loads(text)
    servers = _servers("codex", before)
    if servers.get(NAME) == entry:
        return text
    edited = _TOML_TABLE.sub("", text)
    if entry:
        lines = [f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in entry.items()]
        if edited:
            edited += "\n"
        edited += "\n".join([f"[mcp_servers.{NAME}]", *lines, ""])
    wanted = {name: server for name, server in (servers | {NAME: entry}).items() if server is not None}
    if {"mcp_servers": {}} | tomllib.loads(edited) != before | {"mcp_servers": wanted}:
        raise ValueError("its table `mcp_servers` is written in a form that diffwalker does not edit")
    return edited
