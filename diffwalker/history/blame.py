"""Who wrote which lines: for a note's recipient, for `blame`, and as an Agent Trace record."""

import asyncio
import uuid
from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from typing import Any, NamedTuple

from diffwalker.base.times import now_iso
from diffwalker.history.changeset import Delta
from diffwalker.history.lines import LineHistories
from diffwalker.history.timeline import Timeline
from diffwalker.model.changes import NOBODY, Attribution, Change, Side, is_person, same_state

_TRACE_VERSION = "0.1.0"


class BlamedLine(NamedTuple):
    """A line without its ending, and the change that wrote it. A baseline line has none."""

    text: str
    change: Change | None


async def line_author(
    timeline: Timeline, histories: LineHistories, delta: Delta, side: Side, lines: range
) -> Change | None:
    """The change behind most of these lines of a diff: the one that wrote them, or for removed lines, removed them.

    None if they are all as the session found them, or cannot be told.
    """
    changes = await timeline.versions(delta.last.path, delta.last.seq)
    first = next((change for change in changes if change.seq == delta.first_seq), None)
    # The before side of a turn's own delta may never have existed, and then its line numbers are not the file's.
    if not changes or (side == "before" and first and not same_state(first.before, delta.before)):
        return None

    def find() -> Change | None:
        history = histories.of(changes)
        at = delta.last.seq if side == "after" else delta.first_seq - 1
        removers = history.erasers(at, delta.last.seq)[lines.start : lines.stop]
        return _most_common(removers) or _most_common(history.authors(at)[lines.start : lines.stop])

    return await asyncio.to_thread(find)


def _most_common(changes: Sequence[Change | None]) -> Change | None:
    """The latest change of whoever has the most lines."""
    known = [change for change in changes if change]
    lines = Counter(change.attribution.agent for change in known)
    return max(known, key=lambda change: (lines[change.attribution.agent], change.seq), default=None)


def agent_trace(path: str, lines: Sequence[BlamedLine], revision: str | None) -> dict[str, Any]:
    """A record with one conversation for each turn. Baseline lines are left out, since nobody is known for them.

    Line numbers are read at `revision`, so give one only if that commit holds these very lines.
    """
    from importlib.metadata import version  # Slow to load, and every pane imports this module.

    conversations: dict[tuple[str | None, int | None], dict[str, Any]] = {}
    details = []
    end = 0
    for attribution, run in groupby(lines, key=lambda line: line.change and _credit(line.change.attribution)):
        start = end + 1
        end += len(list(run))
        if attribution is None:
            continue
        turn = attribution.turn
        key = attribution.agent, turn.number if turn else None
        if key not in conversations:
            conversations[key] = {"contributor": {"type": _contributor(attribution.agent)}, "ranges": []}
            details.append({"agent": key[0], "turn": key[1], "prompt": turn.title or None if turn else None})
        conversations[key]["ranges"].append({"start_line": start, "end_line": end})
    record: dict[str, Any] = {"version": _TRACE_VERSION, "id": str(uuid.uuid4()), "timestamp": now_iso()}
    if revision:
        record["vcs"] = {"type": "git", "revision": revision}
    return record | {
        "tool": {"name": "diffwalker", "version": version("diffwalker")},
        "files": [{"path": path, "conversations": list(conversations.values())}],
        "metadata": {"dev.diffwalker": {"conversations": details}},
    }


def _credit(attribution: Attribution) -> Attribution:
    return NOBODY._replace(agent=attribution.agent, turn=attribution.turn)


def _contributor(agent: str | None) -> str:
    if agent is None:
        return "unknown"
    return "human" if is_person(agent) else "ai"
