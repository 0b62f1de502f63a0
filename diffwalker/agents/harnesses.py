"""For each harness: where its hooks are installed, which ones we need, and what it then asks of the operator."""

import os
import shlex
from pathlib import Path
from typing import Any

from diffwalker.agents.waiter import LONGEST_WAIT_SECONDS

Hooks = dict[str, list[dict[str, Any]]]

PROJECT_FILES = {
    "claude": ".claude/settings.local.json",
    "codex": ".codex/hooks.json",
    "gemini": ".gemini/settings.json",
    "opencode": ".opencode/plugins/diffwalker.js",
    "copilot": ".github/hooks/diffwalker.json",
}

APPROVALS = {
    "claude": "Claude Code runs them once you have trusted the folder. If /hooks does not list them, restart it.",
    "codex": "Restart Codex, trust the folder and approve the hooks when asked or in /hooks. Until then it skips them.",
    "gemini": "Restart Gemini CLI and trust the folder. It warns once about a project's new hooks, then runs them.",
    "opencode": "Restart OpenCode. It loads the plugin without asking.",
    "copilot": "Restart Copilot CLI and trust the folder. It loads hooks only when it starts.",
}

# These harnesses read a folder of files, so we have one to ourselves. It is known as ours by these words.
OWN_FILE_MARKS = {"opencode": "// Written by `diffwalker setup opencode`", "copilot": " hook copilot || true"}

# Codex makes its user approve each hook again when anything about it changes, so change these only for good reason.
_TIMEOUT_SECONDS = 10
_EXIT_TIMEOUT_SECONDS = 3  # The most that Codex allows when interrupted or quitting.
_EVENTS = {
    "claude": "SessionStart UserPromptSubmit PreToolUse PermissionRequest PostToolUse PostToolUseFailure"
    " Stop StopFailure SessionEnd",
    "codex": "SessionStart UserPromptSubmit PreToolUse PermissionRequest PostToolUse Stop Interrupt SessionEnd",
    "gemini": "SessionStart BeforeAgent BeforeTool Notification AfterTool AfterAgent SessionEnd",
    "copilot": "SessionStart UserPromptSubmit PreToolUse notification PostToolUse PostToolUseFailure Stop SessionEnd",
}


def user_file(harness: str) -> Path:
    """The file that applies to all of this user's projects."""
    home = Path.home()
    variable, default, name = {
        "claude": ("CLAUDE_CONFIG_DIR", home / ".claude", "settings.json"),
        "codex": ("CODEX_HOME", home / ".codex", "hooks.json"),
        "gemini": ("GEMINI_CLI_HOME", home, ".gemini/settings.json"),
        "opencode": ("XDG_CONFIG_HOME", home / ".config", "opencode/plugins/diffwalker.js"),
        "copilot": ("COPILOT_HOME", home / ".copilot", "hooks/diffwalker.json"),
    }[harness]
    return Path(os.environ.get(variable) or default, name).absolute()


def hooks_for(harness: str, program: list[str]) -> Hooks:
    """The `hooks` section of a settings file. `program` starts diffwalker."""
    command = shlex.join([*program, "hook", harness])
    hooks: Hooks = {}
    for event in _EVENTS[harness].split():
        seconds = _EXIT_TIMEOUT_SECONDS if event in ("Interrupt", "SessionEnd") else _TIMEOUT_SECONDS
        # Were diffwalker uninstalled, the shell's exit code would make Gemini refuse every tool.
        handler = {"type": "command", "command": f"{command} || true", "timeout": seconds}
        if harness == "gemini":
            handler |= {"name": "diffwalker", "timeout": seconds * 1000}
        group: dict[str, Any] = {"hooks": [handler]}
        if harness == "claude" and event in ("SessionStart", "UserPromptSubmit", "Stop"):
            group["hooks"].append(_waiter(command))
        hooks[event] = [group]
    return hooks


def copilot_handlers(program: list[str]) -> Hooks:
    """The `hooks` section of Copilot's file, whose events list handlers and no groups."""
    command = f"{shlex.join([*program, 'hook', 'copilot'])} || true"
    handler = {"type": "command", "bash": command, "timeoutSec": _TIMEOUT_SECONDS}
    return {event: [dict(handler)] for event in _EVENTS["copilot"].split()}


def _waiter(command: str) -> dict[str, Any]:
    return {
        "type": "command",
        # With `exec`, Claude Code is the waiter's parent, so the waiter can tell when it has gone.
        "command": f"exec {command} --wait",
        "timeout": LONGEST_WAIT_SECONDS,
        "async": True,  # A release that knows no `asyncRewake` must still not wait for it.
        "asyncRewake": True,
    }
