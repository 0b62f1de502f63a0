"""Putting our MCP server into the text of a harness's settings and taking it out, keeping all that the user added."""

import os
import re
import tomllib
from pathlib import Path
from typing import Any

import tomlkit

from diffwalker.agents.harnesses import user_file
from diffwalker.agents.json_text import parse_object, written_like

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
    settings = tomllib.loads(text) if harness == "codex" else parse_object(text)
    servers = _servers(harness, settings)
    entry = _updated(harness, servers.get(NAME), program) if program else None
    if servers.get(NAME) == entry:
        return text
    if harness == "codex":
        return _toml_with(text, entry)
    settings[_section(harness)] = {name: each for name, each in (servers | {NAME: entry}).items() if each is not None}
    if not settings[_section(harness)]:
        del settings[_section(harness)]
    return written_like(text, settings)


def _updated(harness: str, old: object, program: list[str]) -> dict[str, Any]:
    """Our entry, starting `program`. Of an old one, all else stays: its settings, a wrapper and further arguments."""
    if not isinstance(old, dict):
        return _entry(harness, [*program, "mcp"])
    command = old.get("command") if harness == "opencode" else [old.get("command"), *old.get("args", [])]
    words = list(map(str, command)) if isinstance(command, list) else []
    for end, word in enumerate(words[:-1], 1):
        if os.path.basename(word) == NAME and words[end] == "mcp":
            start = end - 4 if end >= 4 and words[end - 3 : end - 1] == ["-P", "-m"] else end - 1
            new = _entry(harness, [*words[:start], *program, *words[end:]])
            return new | old | {key: new[key] for key in ("command", "args") if key in new}
    return old  # The user starts it in a way of their own.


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
    """`with_server` for TOML. The result is read back, since there are many ways to write a table."""
    before = tomllib.loads(text)
    servers = _servers("codex", before)
    if entry is None:
        edited = _TOML_TABLE.sub("", text)  # Tomlkit would also remove the comments above the next table.
    elif NAME in servers:
        document: Any = tomlkit.parse(text)
        for key, value in entry.items():
            if servers[NAME].get(key) != value:
                document["mcp_servers"][NAME][key] = value
        edited = tomlkit.dumps(document)
    else:
        edited = (text and f"{text}\n") + tomlkit.dumps({"mcp_servers": {NAME: entry}})
    wanted = {name: server for name, server in (servers | {NAME: entry}).items() if server is not None}
    if {"mcp_servers": {}} | tomllib.loads(edited) != before | {"mcp_servers": wanted}:
        raise ValueError("its table `mcp_servers` is written in a form that diffwalker does not edit")
    return edited
