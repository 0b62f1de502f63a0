"""Reading what each harness sends to a hook as one kind of event. Any field may be missing or of the wrong type."""

from __future__ import annotations

import json
import os
import sys

from diffwalker.rooms.builtin.activity import EDIT, SHELL

START = "start"
PROMPT = "prompt"
BEFORE_TOOL = "before tool"
PERMISSION = "permission"
AFTER_TOOL = "after tool"
REFUSED = "refused"  # The call did not run, and an answer would reach nobody.
STOP = "stop"  # The turn is about to end, and a note can extend it.
HALT = "halt"  # The turn has ended, whatever we answer.
END = "end"

# The OpenCode plugin borrows these names. `ToolRefused` and `Idle` are its own.
_KINDS = {
    "SessionStart": START,
    "UserPromptSubmit": PROMPT,
    "BeforeAgent": PROMPT,
    "PreToolUse": BEFORE_TOOL,
    "BeforeTool": BEFORE_TOOL,
    "PermissionRequest": PERMISSION,
    "Notification": PERMISSION,
    "PostToolUse": AFTER_TOOL,
    "PostToolUseFailure": AFTER_TOOL,
    "AfterTool": AFTER_TOOL,
    "ToolRefused": REFUSED,
    "Stop": STOP,
    "AfterAgent": STOP,
    "StopFailure": HALT,
    "Interrupt": HALT,
    "Idle": HALT,
    "SessionEnd": END,
}

WRITING_TOOLS = {
    "claude": {"Edit": EDIT, "Write": EDIT, "MultiEdit": EDIT, "NotebookEdit": EDIT, "Bash": SHELL},
    "codex": {"apply_patch": EDIT, "Bash": SHELL},
    "gemini": {"write_file": EDIT, "replace": EDIT, "run_shell_command": SHELL},
    "opencode": {"edit": EDIT, "write": EDIT, "apply_patch": EDIT, "patch": EDIT, "bash": SHELL, "shell": SHELL},
}

_PATH_KEYS = ("file_path", "notebook_path", "filePath", "path")
_PATCH_KEYS = ("command", "patchText")
_FOLDER_KEYS = ("dir_path", "directory", "workdir")
_PATCH_HEADERS = ("*** Add File: ", "*** Update File: ", "*** Delete File: ", "*** Move to: ")
_LONGEST_PATH = 4096
_LONGEST_ID = 256


# `hashlib` loads OpenSSL, which alone would take a third of what a hook may add to Python's start.
try:
    sha256 = __import__("_sha2" if sys.version_info >= (3, 12) else "_sha256").sha256
except ImportError:
    sha256 = __import__("hashlib").sha256

HARNESSES = {"claude": "Claude Code", "codex": "Codex", "gemini": "Gemini CLI", "opencode": "OpenCode"}


def digest(text: str) -> str:
    return str(sha256(text.encode("utf-8", "surrogatepass")).hexdigest())


def agent_id(harness: str, harness_session: str) -> str:
    return f"{harness}:{digest(harness_session)[:8]}"


class Call:
    """A tool call that can write. `files` and `folder`, where it runs, are absolute."""

    def __init__(self, kind: str, payload: object, cwd: str) -> None:
        arguments, response = _field(payload, "tool_input"), _field(payload, "tool_response")
        self.kind = kind
        self.id = _text(payload, "tool_use_id")[:_LONGEST_ID] or None
        self.folder = next(iter(_absolute(cwd, [_text(arguments, key) for key in _FOLDER_KEYS])), cwd)
        named = [_text(_field(response, "returnDisplay"), "filePath"), *_named_files(arguments)]
        self.files = _absolute(cwd, named) if kind == EDIT else []
        # Without an id, a call's end is known by its target. The rest of an edit can change at a permission prompt.
        target = [_text(payload, "tool_name"), *(_text(arguments, key) for key in (*_PATH_KEYS, *_PATCH_KEYS))]
        self.pairing = "" if self.id else digest(json.dumps(target))
        failed = _text(payload, "hook_event_name") == "PostToolUseFailure" or bool(_field(response, "error"))
        # A command that exits with an error has still run.
        self.came_to_nothing = failed and (kind == EDIT or _field(payload, "is_interrupt") is True)
        duration = _field(payload, "duration_ms")
        self.seconds = duration / 1000 if isinstance(duration, int | float) and 0 <= duration < 1e12 else None


class HookEvent:
    def __init__(self, harness: str, kind: str, payload: object, cwd: str) -> None:
        self.harness = harness
        self.kind = kind
        self.name = _text(payload, "hook_event_name")
        self.session = _text(payload, "session_id")
        self.agent = agent_id(harness, self.session)
        self.cwd = cwd
        self.prompt = _text(payload, "prompt")
        self.transcript = "".join(_absolute(cwd, [_text(payload, "transcript_path")]))
        self.from_subagent = bool(_text(payload, "agent_id"))
        call_kind = WRITING_TOOLS[harness].get(_text(payload, "tool_name"))
        self.call = Call(call_kind, payload, cwd) if call_kind and kind in (BEFORE_TOOL, AFTER_TOOL, REFUSED) else None


def parse(harness: str, payload: object) -> HookEvent | None:
    """None for anything that is not an event we act on."""
    name = _text(payload, "hook_event_name")
    cwd = _text(payload, "cwd")
    if harness not in WRITING_TOOLS or name not in _KINDS or not 0 < len(_text(payload, "session_id")) <= _LONGEST_ID:
        return None
    if not (os.path.isabs(cwd) and _is_path(cwd)):
        return None
    if name == "Notification" and _text(payload, "notification_type") != "ToolPermission":
        return None
    if name == "SessionStart" and _text(payload, "source") == "compact":
        return None  # It can come in the middle of a turn.
    return HookEvent(harness, _KINDS[name], payload, cwd)


def _named_files(arguments: object) -> list[str]:
    names = [_text(arguments, key) for key in _PATH_KEYS]
    for key in _PATCH_KEYS:
        # Every line of a patch's content has a prefix, so none can pass for a header.
        headers = (line for line in _text(arguments, key).split("\n") if line.startswith(_PATCH_HEADERS))
        names.extend(line.partition(": ")[2].strip() for line in headers)
    return names


def _absolute(cwd: str, names: list[str]) -> list[str]:
    return list(dict.fromkeys(os.path.join(cwd, name) for name in names if _is_path(name)))


def _is_path(name: str) -> bool:
    try:
        return 0 < len(name) <= _LONGEST_PATH and b"\0" not in os.fsencode(name)
    except UnicodeEncodeError:
        return False


def _field(record: object, key: str) -> object:
    return record.get(key) if isinstance(record, dict) else None


def _text(record: object, key: str) -> str:
    value = _field(record, key)
    return value if isinstance(value, str) else ""
