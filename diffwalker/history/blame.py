"""Who wrote which lines: for a note's recipient, for `blame`, and as an Agent Trace record."""

import asyncio
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from diffwalker.base.times import now_iso, to_iso
from diffwalker.content.bodies import ReadBody
from diffwalker.content.notebook import notebook_text
from diffwalker.history.changeset import Delta
from diffwalker.history.timeline import Timeline
from diffwalker.model.changes import NOBODY, Attribution, Change, Side, is_person, same_state

if TYPE_CHECKING:
    from diffwalker.history.lines import LineHistories

_TRACE_VERSION = "0.1.0"


class Origin(NamedTuple):
    """Who wrote a line, when, and for which prompt. `seq` is None for a line from an earlier session."""

    attribution: Attribution
    at: float
    seq: int | None
    prompt: str = ""

    @classmethod
    def of(cls, change: Change, prompts: Mapping[int, str]) -> Self:
        """`prompts` has the whole prompt of each turn that has one."""
        turn = change.attribution.turn
        prompt = prompts.get(turn.number or 0, turn.title) if turn else ""
        return cls(change.attribution, change.batch.closed_at, change.seq, prompt)

    @property
    def turn(self) -> int | None:
        """Its turn's number in this session."""
        return self.attribution.turn.number if self.attribution.turn else None

    @property
    def title(self) -> str:
        """The start of the prompt, on one line."""
        return self.attribution.turn.title if self.attribution.turn else ""

    @property
    def label(self) -> str:
        return "unknown" if self.attribution.kind == "none" else self.attribution.label


class BlamedLine(NamedTuple):
    """A line without its ending, counted from 1. It has no `origin` if it was there before anything was recorded."""

    number: int
    text: str
    origin: Origin | None


def origin_json(origin: Origin | None) -> dict[str, object]:
    attribution = origin.attribution if origin else NOBODY
    return {
        "seq": origin.seq if origin else None,
        "agent": attribution.agent,
        "attribution_kind": attribution.kind,
        "guess": attribution.is_guess,
        "turn": origin.turn if origin else None,
        "possible_turns": [turn.number for turn in attribution.possible_turns],
        "prompt": origin.prompt or None if origin else None,
        "at": to_iso(origin.at) if origin else None,
    }


def cell_text(body: bytes) -> bytes:
    """A notebook's cells, as a diff shows them. One that cannot be read has none."""
    text = notebook_text(body)
    return text.body if text else b""


def cell_authors(changes: Sequence[Change], read: ReadBody, at: int | None = None) -> list[Change | None]:
    """Who wrote each line of a notebook's `cell_text`, however its JSON was written. Blocking."""
    from diffwalker.history.lines import LineHistory  # Late, since a file that never changed needs none of it.

    history, by_seq = LineHistory(lambda version: cell_text(read(version))), {each.seq: each for each in changes}
    history.update([change._replace(path="") for change in changes])  # Without a path, no edit passes for layout.
    return [author and by_seq[author.seq] for author in history.authors(at)]


async def line_author(
    timeline: Timeline, histories: "LineHistories", delta: Delta, side: Side, lines: range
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
    import uuid  # These are slow to load, and every pane imports this module.
    from importlib.metadata import version

    conversations: dict[tuple[object, ...], dict[str, Any]] = {}
    details = []
    for key, group in groupby(lines, key=lambda line: line.origin and _conversation(line.origin)):
        run = list(group)
        if key is None or (origin := run[0].origin) is None:
            continue
        if key not in conversations:
            agent, is_guess = origin.attribution.agent, origin.attribution.is_guess
            conversations[key] = {"contributor": {"type": _contributor(None if is_guess else agent)}, "ranges": []}
            details.append({"agent": agent, "turn": origin.turn, "prompt": origin.title or None, "guess": is_guess})
        conversations[key]["ranges"].append({"start_line": run[0].number, "end_line": run[-1].number})
    record: dict[str, Any] = {"version": _TRACE_VERSION, "id": str(uuid.uuid4()), "timestamp": now_iso()}
    if revision:
        record["vcs"] = {"type": "git", "revision": revision}
    return record | {
        "tool": {"name": "diffwalker", "version": version("diffwalker")},
        "files": [{"path": path, "conversations": list(conversations.values())}],
        "metadata": {"dev.diffwalker": {"conversations": details}},
    }


def _conversation(origin: Origin) -> tuple[object, ...]:
    return origin.attribution.agent, origin.attribution.turn, origin.attribution.is_guess


def _contributor(agent: str | None) -> str:
    if agent is None:
        return "unknown"
    return "human" if is_person(agent) else "ai"
