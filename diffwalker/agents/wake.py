"""Waking an idle agent from outside. Claude Code and OpenCode need nothing: each keeps a waiter of its own."""

import shutil

from diffwalker.agents.handover import NUDGE


def wake_command(harness: str, harness_session: str) -> list[str] | None:
    """The command that starts a turn, whose hooks then hand the note over. Its exit code proves nothing."""
    if harness == "codex" and (codex := shutil.which("codex")):
        return [codex, "queue", f"--thread={harness_session}", f"--message={NUDGE}"]
    return None
