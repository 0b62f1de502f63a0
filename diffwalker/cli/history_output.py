"""Running the commands of `cli/history.py`, and printing what they find.

Patches and file bodies go into a pipe exactly as they are, and are made safe and readable for a terminal.
"""

import math
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

from diffwalker.base.errors import WalkError
from diffwalker.base.text import count, decode, visible
from diffwalker.base.times import clock_time, to_iso
from diffwalker.base.truncate import shortened
from diffwalker.cli.output import emit, say, warn
from diffwalker.content.patch import quoted
from diffwalker.history.blame import BlamedLine
from diffwalker.history.changeset import LETTERS, Delta
from diffwalker.history.filters import Filter
from diffwalker.history.stats import Stats
from diffwalker.history.timeline import Span
from diffwalker.history.wording import bodiless_summary, remarks_on, size_of_change, titled, why_no_body
from diffwalker.lifecycle.control import EDITS_MAY_BE_MISSING, catch_up_if_recording
from diffwalker.lifecycle.live import follow_changes
from diffwalker.model.changes import NOBODY, Change, Side, comparable
from diffwalker.operations.blame import blame, trace
from diffwalker.session.session import Session
from diffwalker.workspace.workspace import Workspace

Form = Literal["patch", "names", "stat", "json"]

_STAT_BAR_WIDTH = 40
_PROMPT_WIDTH = 28


def change_json(change: Change) -> dict[str, object]:
    credit = change.attribution
    return {
        "seq": change.seq,
        "batch": change.batch.id,
        "at": to_iso(change.batch.closed_at),
        "path": change.path,
        "kind": change.kind,
        "rename_from": change.rename_from,
        "class": change.file_class,
        "added": change.added,
        "removed": change.removed,
        "before": change.before and change.before.sha256,
        "after": change.after and change.after.sha256,
        "source": change.batch.source,
        "attribution": credit.kind,
        "agent": credit.agent,
        "tool_call_id": credit.tool_call_id,
        "turn": credit.turn and credit.turn.number,
        "unsettled": change.unsettled,
        "possibly_renamed_from": change.similar_to,
        "undoes": change.undoes,
        "head_move": change.batch.head_move,
        "after_gap": change.batch.after_gap,
        "coarse": change.coarse,
    }


def change_line(change: Change) -> str:
    name = titled(change.path, change.rename_from)
    turn = change.attribution.turn
    details = [size_of_change(change), change.attribution.label]
    if turn:
        details.append(f"turn {turn.number}")
    details += remarks_on(change)
    when = clock_time(change.batch.closed_at)
    return visible(f"{change.seq:>4}  {when}  {LETTERS[change.kind]} {name}  {' · '.join(details)}")


async def print_log(handle: Workspace, after: int, wanted: Filter, follow: bool, as_json: bool) -> None:
    async for change in follow_changes(handle, after, wanted, follow):
        if as_json:
            emit(change_json(change))
        else:
            say(change_line(change))


async def print_change(session: Session, seq: int, side: Side | None, as_json: bool) -> None:
    change = await session.timeline.change(seq)
    delta = Delta.of(change)
    version = change.before if side == "before" else change.after
    if as_json:
        pieces = [piece async for piece in session.patches([delta])]
        emit(change_json(change) | {"patch": b"".join(pieces).decode(errors="surrogateescape") if pieces else None})
    elif side is None:
        await _print_patch(session, [delta])
    elif version is None:
        raise WalkError(f"{change.path} did not exist {side} change {seq}.", "Ask for the other side.")
    elif not version.stored:
        one_side = delta._replace(after=None) if side == "before" else delta._replace(before=None)
        raise WalkError(f"{change.path}: " + " ".join(why_no_body(one_side)))
    elif sys.stdout.isatty():
        sys.stdout.write(visible(decode(await session.read(version)), keep="\n\t"))
    else:
        sys.stdout.buffer.write(await session.read(version))


async def print_net(session: Session, span: Span, path: str | None, form: Form) -> None:
    deltas = [delta for delta in await session.changeset(span) if any(map(Filter(path).admits_path, delta.marks))]
    if form == "json":
        stats = await session.stats.count(deltas)
        for delta in deltas:
            added, removed = stats.counts(delta) or (None, None)
            hashes = {"before": delta.before and delta.before.sha256, "after": delta.after and delta.after.sha256}
            named = {"path": delta.path, "kind": delta.kind, "rename_from": delta.rename_from}
            emit(named | {"added": added, "removed": removed} | hashes | {"mixed": delta.mixed})
    elif form == "stat":
        for line in _stat_lines(deltas, await session.stats.count(deltas)):
            say(line)
    elif form == "names":
        for delta in deltas:
            say("\t".join([LETTERS[delta.kind], *(_listed(path) for path in (delta.rename_from, delta.path) if path)]))
    else:
        await _print_patch(session, deltas)
    for delta in deltas:
        if delta.mixed:
            warn(visible(f"{delta.path} also holds lines of others, which could not be separated from this turn's."))


def _stat_lines(deltas: Sequence[Delta], stats: Stats) -> Iterator[str]:
    """A line for each file with a bar for its size, and the totals."""
    names = [visible(titled(delta.path, delta.rename_from)) for delta in deltas]
    largest = max((sum(stats.counts(delta) or ()) for delta in deltas), default=0)
    scale, name_width = min(1.0, _STAT_BAR_WIDTH / max(largest, 1)), max(map(len, names), default=0)
    for name, delta in zip(names, deltas, strict=True):
        size = bodiless_summary(delta)
        if counts := stats.counts(delta):
            bar = "+" * math.ceil(counts[0] * scale) + "-" * math.ceil(counts[1] * scale)
            size = f"{sum(counts):>{len(str(largest))}} {bar}"
        yield f" {name:<{name_width}} | {size}".rstrip()
    if deltas:
        added, removed = stats.total
        yield f" {count(len(deltas), 'file')} changed, {count(added, 'insertion')}(+), {count(removed, 'deletion')}(-)"


def _listed(path: str) -> str:
    """Quoted as git does, but only where the name could not be printed as it is."""
    return path if visible(path) == path and not path.startswith('"') else quoted(path).decode()


async def _print_patch(session: Session, deltas: Sequence[Delta]) -> None:
    to_person = sys.stdout.isatty()
    async for piece in session.patches(deltas, as_text=to_person):
        if to_person:
            sys.stdout.write(visible(decode(piece), keep="\n\t"))
        else:
            sys.stdout.buffer.write(piece)
    sys.stdout.flush()
    for delta in deltas:
        if not comparable(delta.before, delta.after):
            warn(visible(f"Not in the patch: {delta.path} ({bodiless_summary(delta)}). {' '.join(why_no_body(delta))}"))


async def print_blame(session: Session, file: Path, as_trace: bool, as_json: bool) -> None:
    path = path_in_workspace(session, file.parent.resolve() / file.name)
    if path is None:
        raise WalkError(
            f"{file} is outside the workspace {session.handle.workspace}.", "Run this in its own workspace."
        )
    await catch_up_if_recording(session, EDITS_MAY_BE_MISSING)
    if as_trace:
        emit(await trace(session, path))
        return
    lines = await blame(session, path)
    if as_json:
        for number, line in enumerate(lines, 1):
            emit({"line": number, **origin_json(line.change), "text": line.text})
    elif lines:
        say("\n".join(_blame_rows(lines)))


def origin_json(change: Change | None) -> dict[str, object]:
    """Who made a change, and in which turn. None is the baseline."""
    attribution = change.attribution if change else NOBODY
    turn = attribution.turn
    return {
        "seq": change.seq if change else None,
        "agent": attribution.agent,
        "attribution_kind": attribution.kind,
        "turn": turn.number if turn else None,
        "prompt": turn.title if turn and turn.title else None,
    }


def _blame_rows(lines: Sequence[BlamedLine]) -> list[str]:
    origins = [_origin_cells(line.change) for line in lines]
    widths = [max(map(len, column)) for column in zip(*origins, strict=True)]
    rows = []
    for number, (line, cells) in enumerate(zip(lines, origins, strict=True), 1):
        origin = "".join(f"{cell:<{width}}  " for cell, width in zip(cells, widths, strict=True) if width)
        rows.append(f"{origin}{number:>{len(str(len(lines)))}} │ {line.text}")
    return rows


def _origin_cells(change: Change | None) -> tuple[str, str, str, str]:
    if change is None:
        return "", "baseline", "", ""
    turn = change.attribution.turn
    title = turn.title if turn else ""
    prompt = shortened(title, _PROMPT_WIDTH)
    return f"#{change.seq}", change.attribution.label, f"turn {turn.number}" if turn else "", visible(prompt)


def path_in_workspace(session: Session, path: Path) -> str | None:
    """A real path as the journal names it, if it is in the workspace."""
    workspace = session.handle.workspace
    return path.relative_to(workspace).as_posix() if path.is_relative_to(workspace) else None
