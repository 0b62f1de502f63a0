"""Noticing that the operator interrupted Claude Code. No hook tells of that, but the session's transcript does.

The transcript's format is not documented. If it changes, an interrupted agent counts as working until its next prompt.
"""

from __future__ import annotations

import json
import os
from datetime import datetime

_MARK = "[Request interrupted by user"


class Transcript:
    """Follows what is appended to a transcript from now on."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._offset = os.path.getsize(path) if os.path.isfile(path) else 0

    def interrupted_at(self) -> float | None:
        """The time of the latest interruption since the previous call."""
        moments = (_interruption(line) for line in self._new_lines() if _MARK.encode() in line)
        return max((moment for moment in moments if moment is not None), default=None)

    def _new_lines(self) -> list[bytes]:
        try:
            with open(self._path, "rb") as file:
                file.seek(self._offset)
                whole, ending, _ = file.read().rpartition(b"\n")
        except OSError:
            return []
        self._offset += len(whole + ending)
        return whole.split(b"\n")


def _interruption(line: bytes) -> float | None:
    """A file that the agent read can hold the same words, so they count only as a message of their own."""
    try:
        entry = json.loads(line)
        from_operator = entry["type"] == "user" and not entry.get("isSidechain")
        if from_operator and entry["message"]["content"][0]["text"].startswith(_MARK):
            return datetime.fromisoformat(entry["timestamp"]).timestamp()
    except (ValueError, LookupError, TypeError, AttributeError):
        pass
    return None
