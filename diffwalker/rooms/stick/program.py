"""Running Talking Stick's `tt` as ourselves, within a time limit and without blocking the loop."""

import asyncio
import json
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from diffwalker.base.real_tt import find_real_tt
from diffwalker.base.subprocesses import Finished, run_program
from diffwalker.rooms.room import DeliveryError, RefusedError, RouteGoneError, StalledError
from diffwalker.rooms.stick.database import sender_id

_ASK_VERSION = (0, 26)

_ROUTE_GONE = ("room_not_found", "room_closed", "unknown_recipient", "no_recipients")
_REFUSED = ("invalid_body", "message_too_large", "body_too_large", "member_revoked", "request_key_conflict")

# With these, `tt` would take us for the agent whose shell we were started from, or choose its room.
_IDENTITY_VARIABLES = re.compile(
    "TT_ROOM|TT_HARNESS_.*|CLAUDECODE|CLAUDE_CODE_MESSAGING_.*|CODEX_THREAD_ID|CODEX_MANAGED_BY_NPM|GEMINI_CLI"
    "|OPENCODE|GROK_AGENT|ANTIGRAVITY_(AGENT|CONVERSATION_ID|TRAJECTORY_ID)|CMUX_AGENT_LAUNCH_KIND"
)
_NO_SIDE_EFFECTS = {
    "TALKING_STICK_DISABLE_SKILL_SYNC": "1",
    "TALKING_STICK_DISABLE_MCP_MIGRATION": "1",
    "TT_NO_AUTO_UPDATE": "1",
}

_has_ask: dict[tuple[str, int], bool] = {}


class StickProgram:
    """Talking Stick's command line."""

    def __init__(self, seconds: float, locks: Sequence[int]) -> None:
        """Each `tt` inherits `locks`, so one that outlives us keeps our successor waiting until it is done."""
        self._seconds = seconds
        self._locks = locks

    async def has_ask(self) -> bool:
        """Whether it has `room ask`, which sends a message without joining the room."""
        program = await asyncio.to_thread(_program)
        build = (program, (await asyncio.to_thread(os.stat, program)).st_mtime_ns)
        if build not in _has_ask:
            status, output, _ = await self._execute(program, ["--version", "--json"], "")
            version = re.match(r"(\d+)\.(\d+)", str(_last_object(output).get("version")))
            _has_ask[build] = bool(status == 0 and version and (int(version[1]), int(version[2])) >= _ASK_VERSION)
        return _has_ask[build]

    async def run(self, *arguments: str, body: str | None = None) -> dict[str, Any]:
        """Run `tt` and return the object that it prints. Raises `DeliveryError` if it fails."""
        # Old releases let any flag swallow the next plain word, so the flags without a value go last.
        flags = ["--agent", sender_id(), *([] if body is None else ["--stdin"]), "--json"]
        program = await asyncio.to_thread(_program)
        status, output, complaint = await self._execute(program, [*arguments, *flags], body or "")
        if status == 0:
            return _last_object(output)
        report = _last_object(complaint)
        code = report.get("error")
        reason = str(report.get("message") or code or complaint.strip().rpartition("\n")[2] or f"exit {status}")
        cause = f"`tt {arguments[0]}` failed: {reason[:300]}"
        if code in _ROUTE_GONE:
            raise RouteGoneError(cause)
        if code in _REFUSED:
            raise RefusedError(cause)
        raise DeliveryError(cause)

    async def _execute(self, program: str, arguments: list[str], stdin: str) -> Finished:
        try:
            return await run_program(
                [program, *arguments],
                self._seconds,
                environment=_environment(os.environ),
                stdin=stdin.encode(),
                locks=self._locks,
            )
        except TimeoutError:
            raise StalledError(f"`tt` did not answer within {self._seconds:g} s.") from None


def _program() -> str:
    if program := find_real_tt():
        return program
    raise DeliveryError("Talking Stick's `tt` is not on PATH.", "Add it, then run `diffwalker annotations --retry`.")


def _environment(ours: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in ours.items() if not _IDENTITY_VARIABLES.fullmatch(name)} | _NO_SIDE_EFFECTS


def _last_object(text: str) -> dict[str, Any]:
    """The JSON object in `text`, which notices may come before and after."""
    for start in reversed([found.start() for found in re.finditer(r"^\{", text, re.MULTILINE)]):
        with suppress(ValueError):
            return dict(json.JSONDecoder().raw_decode(text, start)[0])
    return {}
