"""Reading the JSON that a harness sends: its fields, how a shell command ended, and what the agent answered.

Each harness tells these in its own way, and any field may be missing or of the wrong type.
"""

from __future__ import annotations

import json
import os
import re
import time

_NOTIFICATION = "<task-notification>"
_LONGEST_COLOURED = 100_000
_TRANSCRIPT_TAIL_BYTES = 256 * 1024
_TRANSCRIPT_PATIENCE_SECONDS = 0.5


def field(record: object, key: str) -> object:
    return record.get(key) if isinstance(record, dict) else None


def text(record: object, key: str) -> str:
    value = field(record, key)
    return value if isinstance(value, str) else ""


class CommandResult:
    """The end of a command. `ok` is None where the harness does not say."""

    def __init__(self, output: str, exit_code: int | None = None, ok: bool | None = None) -> None:
        if "\x1b" in output:  # Colour codes would clutter the text, and could hide a secret from masking.
            output = re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", output[-_LONGEST_COLOURED:])
        self.output = output.replace("\r\n", "\n").strip("\n")
        self.exit_code = exit_code
        self.ok = ok if exit_code is None else exit_code == 0


def result_of(harness: str, payload: object) -> CommandResult:
    response = field(payload, "tool_response")
    if harness == "claude":
        return _from_claude(payload)
    if harness == "gemini":
        return _from_gemini(response)
    if harness == "copilot":
        return _from_copilot(text(field(payload, "tool_result"), "text_result_for_llm") or text(payload, "error"))
    if harness == "opencode":
        return CommandResult(text(response, "output"), _exit_code(str(field(response, "exit"))))
    return CommandResult(text(payload, "tool_response"))


def is_notification(prompt: str) -> bool:
    """Whether a prompt is Claude Code's own word that something in the background has ended."""
    return prompt.lstrip().startswith(_NOTIFICATION)


def ended_in_background(prompt: str) -> dict[str, CommandResult]:
    """By the id of its tool call, each background task whose end a notification tells."""
    ended = {}
    for notification in prompt.split(_NOTIFICATION)[1:]:
        summary, status = _element(notification, "summary"), _element(notification, "status")
        code = _element(notification, "exit-code") or summary.rpartition("exit code ")[2].rstrip(").")
        if status:
            ok = {"completed": True, "failed": False}.get(status)
            ended[_element(notification, "tool-use-id")] = CommandResult("", _exit_code(code), ok)
    return ended


def final_answer(harness: str, payload: object, transcript: str) -> str:
    if harness == "copilot" and transcript:
        return _last_message_in(transcript, text(payload, "timestamp"))
    return text(payload, "last_assistant_message") or text(payload, "prompt_response")


def _from_claude(payload: object) -> CommandResult:
    response, error = field(payload, "tool_response"), text(payload, "error")
    if field(payload, "is_interrupt") is True or field(response, "interrupted") is True:
        return CommandResult(error or text(response, "stdout"))
    if text(payload, "hook_event_name") != "PostToolUseFailure":
        return CommandResult("\n".join(filter(None, (text(response, "stdout"), text(response, "stderr")))), ok=True)
    first, _, rest = error.partition("\n")
    code = _exit_code(first.removeprefix("Exit code "))
    return CommandResult(error if code is None else rest, code, ok=False)


def _from_gemini(response: object) -> CommandResult:
    """The result ends in labelled lines, of which `Exit Code` is there only if it is not 0."""
    content, output = text(response, "llmContent"), text(response, "returnDisplay")
    labels = {}
    for line in reversed(content[-1000:].removesuffix("</untrusted_context>").strip().split("\n")):
        label, _, value = line.partition(": ")
        if label not in ("Exit Code", "Signal", "Error", "Background PIDs", "Process Group PGID"):
            break
        labels[label] = value
    if field(response, "error"):
        return CommandResult(output, _exit_code(labels.get("Exit Code", "")), ok=False)
    has_run = "Output: " in content[:100] and not {"Signal", "Exit Code"}.intersection(labels)
    return CommandResult(output, _exit_code(labels.get("Exit Code", "")), ok=True if has_run else None)


def _from_copilot(result: str) -> CommandResult:
    output, _, last = result.rstrip().rpartition("\n")
    code = _exit_code(last.rpartition("exit code ")[2].removesuffix(">")) if "exit code " in last else None
    return CommandResult(result if code is None else output, code)


def _last_message_in(transcript: str, stopped_at: str) -> str:
    """The assistant's last words of this turn in Copilot's log of events."""
    if not os.path.isfile(transcript):
        return ""
    try:
        for line in reversed(_last_events(transcript, stopped_at)):
            if b'"assistant.message"' in line or b'"user.message"' in line:
                event = json.loads(line)
                if text(event, "type").endswith(".message"):
                    return text(field(event, "data"), "content") if text(event, "type") == "assistant.message" else ""
    except (OSError, ValueError):
        pass  # The answer is then unknown, which must not keep a note from the agent.
    return ""


def _last_events(transcript: str, stopped_at: str) -> list[bytes]:
    """The last whole lines of Copilot's log, once they reach the ISO time `stopped_at` or the wait for that ends.

    Copilot writes its log about 100 ms late, so the answer is often missing from it when the hook starts.
    """
    give_up_at = time.monotonic() + _TRANSCRIPT_PATIENCE_SECONDS
    while True:
        with open(transcript, "rb") as file:
            file.seek(start := max(0, os.path.getsize(transcript) - _TRANSCRIPT_TAIL_BYTES))
            lines = file.read().split(b"\n")[1 if start else 0 : -1]
        logged_at = text(json.loads(lines[-1]), "timestamp") if lines else ""
        if logged_at >= stopped_at or time.monotonic() > give_up_at:
            return lines
        time.sleep(0.01)


def _exit_code(digits: str) -> int | None:
    return int(digits) if digits.isascii() and digits.isdigit() and len(digits) < 6 else None


def _element(markup: str, name: str) -> str:
    return markup.partition(f"<{name}>")[2].partition(f"</{name}>")[0].strip()
