"""Reading what each harness sends to a hook as one kind of event."""

from __future__ import annotations

import json
import os
import re
import sys

from diffwalker.agents.payload import field, final_answer, result_of, text
from diffwalker.rooms.builtin.activity import EDIT, SHELL

START = "start"
PROMPT = "prompt"
BEFORE_TOOL = "before tool"
PERMISSION = "permission"
ANSWERED = "answered"  # The operator has replied to a permission prompt or a question.
AFTER_TOOL = "after tool"
REFUSED = "refused"  # The call did not run, and an answer would reach nobody.
STOP = "stop"  # The turn is about to end, and a note can extend it.
HALT = "halt"  # The turn has ended, whatever we answer.
END = "end"

# The OpenCode plugin borrows these names. `Answered`, `ToolRefused` and `Idle` are its own.
_KINDS = {
    "SessionStart": START,
    "UserPromptSubmit": PROMPT,
    "BeforeAgent": PROMPT,
    "PreToolUse": BEFORE_TOOL,
    "BeforeTool": BEFORE_TOOL,
    "PermissionRequest": PERMISSION,
    "Notification": PERMISSION,
    "Answered": ANSWERED,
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
    "copilot": {"Edit": EDIT, "Write": EDIT, "Bash": SHELL},
}
_WAITING_NOTIFICATIONS = ("ToolPermission", "permission_prompt", "elicitation_dialog")
_QUESTION_TOOLS = ("AskUserQuestion", "question")

_PATH_KEYS = ("file_path", "notebook_path", "filePath", "path")
_PATCH_KEYS = ("command", "patchText")
_REPLACED_KEYS = ("old_string", "oldString", "old_str")
_FOLDER_KEYS = ("dir_path", "directory", "workdir")
_PATCH_HEADERS = ("*** Add File: ", "*** Update File: ", "*** Delete File: ", "*** Move to: ")
_LONGEST_PATH = 4096
_LONGEST_ID = 256


# `hashlib` loads OpenSSL, which alone would take a third of what a hook may add to Python's start.
try:
    sha256 = __import__("_sha2" if sys.version_info >= (3, 12) else "_sha256").sha256
except ImportError:
    sha256 = __import__("hashlib").sha256

HARNESSES = {
    "claude": "Claude Code",
    "codex": "Codex",
    "gemini": "Gemini CLI",
    "opencode": "OpenCode",
    "copilot": "GitHub Copilot CLI",
}


def digest(words: str) -> str:
    return str(sha256(words.encode("utf-8", "surrogatepass")).hexdigest())


def command_words(command: str) -> list[str]:
    """The words of a command line, as they stay however a harness quotes it for its shell."""
    return re.findall(r"[\w./-]+", command[:10_000])


def agent_id(harness: str, harness_session: str) -> str:
    return f"{harness}:{digest(harness_session)[:8]}"


class Call:
    """A tool call that can write. `files` and `folder`, where it runs, are absolute."""

    def __init__(self, kind: str, payload: object, cwd: str) -> None:
        arguments, response = field(payload, "tool_input"), field(payload, "tool_response")
        self.kind = kind
        self.command = text(arguments, "command") if kind == SHELL else ""
        self.in_background = kind == SHELL and bool(text(response, "backgroundTaskId"))
        self.id = text(payload, "tool_use_id")[:_LONGEST_ID] or None
        self.folder = _first_absolute(cwd, [text(arguments, key) for key in _FOLDER_KEYS]) or cwd
        named = [text(field(response, "returnDisplay"), "filePath"), *_named_files(arguments)]
        self.files = _absolute(cwd, named) if kind == EDIT else []
        if text(payload, "hook_event_name") in ("PreToolUse", "BeforeTool") and _replaces_text(arguments):
            # Such an edit of a missing file fails, and not every harness says so.
            self.files = [file for file in self.files if os.path.lexists(file)]
        # Without an id, a call's end is known by its target. The rest of an edit can change at a permission prompt.
        target = [text(payload, "tool_name"), *(text(arguments, key) for key in (*_PATH_KEYS, *_PATCH_KEYS))]
        self.pairing = "" if self.id else digest(json.dumps(target))
        failed = text(payload, "hook_event_name") == "PostToolUseFailure" or bool(field(response, "error"))
        # A command that exits with an error has still run.
        self.came_to_nothing = failed and (kind == EDIT or field(payload, "is_interrupt") is True)
        duration = field(payload, "duration_ms")
        self.seconds = duration / 1000 if isinstance(duration, int | float) and 0 <= duration < 1e12 else None

    @property
    def entered(self) -> list[str]:
        """The folders that a command changes into."""
        if "cd " not in self.command:
            return []
        names = re.findall(r"""\bcd +("[^"]+"|'[^']+'|(?:\\ |[^\s;&|)])+)""", self.command[:10_000])
        plain = [re.sub(r"""["'\\]""", "", name) for name in names if _is_path(name)]
        return list(filter(os.path.isdir, _absolute(self.folder, [os.path.expanduser(name) for name in plain])))


class HookEvent:
    """One event. `hook_file` names the harness whose hooks ran us, which is not always the one that is at work."""

    def __init__(self, harness: str, hook_file: str, kind: str, payload: object, cwd: str) -> None:
        self.harness = harness
        self.hook_file = hook_file
        self.kind = kind
        self.name = text(payload, "hook_event_name")
        self.session = _session_of(payload)
        self.cwd = cwd
        self.prompt = text(payload, "prompt")
        self.transcript = _first_absolute(cwd, [text(payload, "transcript_path")])
        self.from_subagent = bool(text(payload, "agent_id"))
        call_kind = WRITING_TOOLS[harness].get(text(payload, "tool_name"))
        is_of_a_call = kind in (BEFORE_TOOL, PERMISSION, AFTER_TOOL, REFUSED)
        self.call = Call(call_kind, payload, cwd) if call_kind and is_of_a_call else None
        self.result = result_of(harness, payload) if call_kind == SHELL and kind == AFTER_TOOL else None
        self.answer = final_answer(harness, payload, self.transcript) if kind in (STOP, HALT) else ""
        tool = text(payload, "tool_name")[:40]
        is_question = tool in _QUESTION_TOOLS or text(payload, "notification_type") == "elicitation_dialog"
        self.waiting_for = "a question" if is_question else tool or "permission"

    @property
    def agent(self) -> str:
        return agent_id(self.harness, self.session)


def parse(hook_file: str, payload: object) -> HookEvent | None:
    """The event in a hook's payload, or None for anything that we do not act on."""
    harness = _harness_at_work(hook_file, payload)
    name = text(payload, "hook_event_name")
    cwd = text(payload, "cwd")
    if harness not in WRITING_TOOLS or name not in _KINDS or not 0 < len(_session_of(payload)) <= _LONGEST_ID:
        return None
    if not (os.path.isabs(cwd) and _is_path(cwd)):
        return None
    if name == "Notification" and text(payload, "notification_type") not in _WAITING_NOTIFICATIONS:
        return None
    if name == "PermissionRequest" and harness == "copilot":
        return None  # It also comes for calls that are allowed without asking.
    if name == "SessionStart" and text(payload, "source") == "compact":
        return None  # It can come in the middle of a turn.
    return HookEvent(harness, hook_file, _KINDS[name], payload, cwd)


def _harness_at_work(hook_file: str, payload: object) -> str:
    """The harness that sent a payload. Copilot CLI and Cursor also run the hooks in Claude Code's settings."""
    if hook_file != "claude":
        return hook_file
    if field(payload, "cursor_version") or field(payload, "conversation_id"):
        return "cursor"
    # A Claude Code that Copilot started inherits that variable, but names its own session in another.
    is_claude = os.environ.get("CLAUDE_CODE_SESSION_ID") == _session_of(payload)
    return "copilot" if os.environ.get("COPILOT_CLI") and not is_claude else "claude"


def _session_of(payload: object) -> str:
    """Copilot gives a subagent a session of its own, and names a notification's session in another way."""
    return text(payload, "parent_agent_id") or text(payload, "session_id") or text(payload, "sessionId")


def _named_files(arguments: object) -> list[str]:
    names = [text(arguments, key) for key in _PATH_KEYS]
    for key in _PATCH_KEYS:
        # Every line of a patch's content has a prefix, so none can pass for a header.
        headers = (line for line in text(arguments, key).split("\n") if line.startswith(_PATCH_HEADERS))
        names.extend(line.partition(": ")[2].strip() for line in headers)
    return names


def _replaces_text(arguments: object) -> bool:
    return any(text(arguments, key) for key in _REPLACED_KEYS)


def _absolute(cwd: str, names: list[str]) -> list[str]:
    return list(dict.fromkeys(os.path.join(cwd, name) for name in names if _is_path(name)))


def _first_absolute(cwd: str, names: list[str]) -> str:
    """The first name that is a path, made absolute. Empty if none is."""
    paths = _absolute(cwd, names)
    return paths[0] if paths else ""


def _is_path(name: str) -> bool:
    try:
        return 0 < len(name) <= _LONGEST_PATH and b"\0" not in os.fsencode(name)
    except UnicodeEncodeError:
        return False
