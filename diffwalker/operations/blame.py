"""Who wrote each line of a file, and for which prompt, whether that has been committed or not."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from diffwalker.base.errors import UsageError, WalkError
from diffwalker.base.text import (
    count,
    decode,
    is_binary,
    narrowed,
    split_byte_lines,
    split_lines,
    visible,
    without_ending,
)
from diffwalker.base.truncate import shortened
from diffwalker.content.compare import is_notebook
from diffwalker.content.notebook import notebook_text
from diffwalker.history.blame import BlamedLine, Origin, agent_trace, cell_authors, cell_text, origin_json
from diffwalker.history.changeset import Delta
from diffwalker.history.timeline import END
from diffwalker.model.changes import Change, Side, Version, comparable, same_state
from diffwalker.operations.declaration import EVERYWHERE, Record, operation
from diffwalker.origins.lookup import OriginLookup
from diffwalker.session.session import NoSessionError, Session
from diffwalker.workspace.workspace import Workspace

_PROMPT_WIDTH = 28
_FOLDED_OUTPUTS = "# ‹".encode()


class Blame(NamedTuple):
    """Some or all of a file's `length` lines. For a part that was asked for, the message has the whole prompts."""

    lines: Sequence[BlamedLine]
    length: int
    is_part: bool

    @property
    def message(self) -> str:
        origins = {line.origin: _cells(line.origin) for line in self.lines}
        widths = [max(map(len, column)) for column in zip(*origins.values(), strict=True)]
        leads = {
            origin: "".join(f"{cell:<{width}}  " for cell, width in zip(cells, widths, strict=True) if width)
            for origin, cells in origins.items()
        }
        digits = len(str(self.lines[-1].number)) if self.lines else 0
        rows = [f"{leads[line.origin]}{line.number:>{digits}} │ {line.text}" for line in self.lines]
        prompts = {
            (each.attribution.turn, each.prompt): each for each in origins if self.is_part and each and each.prompt
        }
        for origin in prompts.values():
            rows += ["", f"{_when(origin)} · {origin.label}", *(f"  > {line}" for line in origin.prompt.splitlines())]
        return "\n".join(rows)

    def records(self) -> Sequence[Record]:
        origins = {origin: origin_json(origin) for origin in {line.origin for line in self.lines}}
        return [{"line": line.number, **origins[line.origin], "text": line.text} for line in self.lines]


@operation(writes="nothing", custom=EVERYWHERE, for_agents=True)
async def blame_file(session: Session, path: str, first: int | None = None, last: int | None = None) -> Blame:
    """Show who wrote each line of a file as it was last recorded, or of the lines from `first` to `last`."""
    return _part(path, (await _blamed(session, path))[0], first, last)


async def blame_on_disk(workspace: Workspace, path: str, first: int | None, last: int | None) -> Blame:
    """The same for a workspace that has no session, from the file itself and its repository's line history."""
    lookup, file = OriginLookup(workspace.workspace, workspace.settings), workspace.workspace / path
    if not lookup.exists:
        raise NoSessionError(workspace)

    def read() -> bytes:
        if not file.is_file() or file.stat().st_size > workspace.settings.max_track_bytes:
            raise WalkError(f"{path} is missing, a folder or too large.")
        return file.read_bytes()

    if is_binary(body := await asyncio.to_thread(read)):
        raise WalkError(f"{path} has no lines: it is binary.")

    async def origins(as_cells: bool) -> list[Origin | None]:
        text = cell_text(body) if as_cells else body
        nobody = [None] * len(split_byte_lines(narrowed(text)))
        return list(map((await lookup.of_lines(path, text, nobody)).get, range(len(nobody))))

    return _part(path, await _lines(path, body, origins), first, last)


def _part(path: str, lines: list[BlamedLine], first: int | None, last: int | None) -> Blame:
    if (first is not None and first < 1) or (last is not None and last < (first or 1)):
        raise UsageError("Lines count from 1, and the first comes before the last.", "Give them as in -L 20,25.")
    length = lines[-1].number if lines else 0
    if first is not None and first > length:
        raise WalkError(f"{path} has {count(length, 'line')}, so there is no line {first}.")
    wanted = [line for line in lines if (first or 1) <= line.number <= (last or length)]
    return Blame(wanted, length, is_part=(first, last) != (None, None))


async def trace(session: Session, path: str) -> dict[str, Any]:
    """The blame of a file, as an Agent Trace record."""
    lines, body = await _blamed(session, path)
    return agent_trace(path, lines, await asyncio.to_thread(_commit_with, session.handle.workspace, path, body))


async def origins_in(session: Session, delta: Delta, at: int | None = None) -> dict[Side, list[Origin | None]]:
    """The origin of each line of a diff's document. A side that was made up, and never recorded, has no lines here.

    For a file that is shown unchanged, `at` is the change after which it was so. By default that is the latest.
    """
    sides: dict[Side, list[Origin | None]] = {"before": [], "after": []}
    if not comparable(delta.before, delta.after):
        return sides
    seq = delta.last.seq or (END if at is None else at)
    changes = await session.timeline.lineage(delta.path, seq)
    bodies = [await session.read(version) for version in (delta.before, delta.after)]
    as_cells = is_notebook(delta.path) and all(await asyncio.to_thread(lambda: list(map(notebook_text, bodies))))
    sides["after"] = await _origins(session, delta.path, changes, seq, bodies[1], as_cells)
    if not delta.last.seq:
        sides["before"] = sides["after"]
    elif any(change.seq == delta.first_seq and same_state(change.before, delta.before) for change in changes):
        path = delta.rename_from or delta.path
        sides["before"] = await _origins(session, path, changes, delta.first_seq - 1, bodies[0], as_cells)
    return sides


async def _blamed(session: Session, path: str) -> tuple[list[BlamedLine], bytes]:
    changes = await session.timeline.lineage(path)
    body = await session.read(await _latest_version(session, path, changes))
    return await _lines(path, body, partial(_origins, session, path, changes, END, body)), body


async def _lines(
    path: str, body: bytes, origins_of: Callable[[bool], Awaitable[list[Origin | None]]]
) -> list[BlamedLine]:
    """`origins_of` gives those of the file's lines, or if it is told so, of the lines of its cells."""
    texts = await asyncio.to_thread(lambda: list(map(without_ending, split_lines(decode(body)))))
    lines = list(map(BlamedLine, range(1, len(texts) + 1), texts, await origins_of(False)))
    if not (is_notebook(path) and (cells := await asyncio.to_thread(notebook_text, body))):
        return lines
    # A line of JSON has the author of the cell's line in it. If it holds lines of several authors, each is listed.
    inside: defaultdict[int, list[BlamedLine]] = defaultdict(list)
    origins = await origins_of(True)
    for index, text, origin in zip(cells.file_lines, cells.body.split(b"\n"), origins, strict=False):
        if not text.startswith(_FOLDED_OUTPUTS):
            inside[index + 1].append(BlamedLine(index + 1, text.decode(), origin))
    blamed = []
    for line in lines:
        parts = inside.get(line.number, [line])
        blamed += parts if len({part.origin for part in parts}) > 1 else [line._replace(origin=parts[0].origin)]
    return blamed


async def _origins(
    session: Session, path: str, changes: Sequence[Change], at: int, body: bytes, as_cells: bool
) -> list[Origin | None]:
    """The origin of each line of `body`, which the file had after change `at`; or of each line of its cells."""

    def find_authors() -> list[Change | None]:
        if not changes:
            return [None] * len(split_byte_lines(cell_text(body) if as_cells else narrowed(body)))
        return cell_authors(changes, session.bodies.read, at) if as_cells else session.lines.of(changes).authors(at)

    authors = await asyncio.to_thread(find_authors)
    by_seq = {author.seq: author for author in authors if author and not author.came_into_view}
    turns = {turn.number or 0 for author in by_seq.values() if (turn := author.attribution.turn)}
    prompts = await session.timeline.prompts(turns)
    origins = {seq: Origin.of(author, prompts) for seq, author in by_seq.items()}
    earlier = {}
    if not session.is_archive and as_cells == is_notebook(path):
        lookup = OriginLookup(session.handle.workspace, session.settings, session.id, session.timeline)
        earlier = await lookup.of_lines(path, cell_text(body) if as_cells else body, authors)
        if changes and not as_cells and any(not (author or line in earlier) for line, author in enumerate(authors)):
            earlier = await _as_first_found(session, lookup, changes, at, authors) | earlier
    return [earlier.get(line) or (origins.get(author.seq) if author else None) for line, author in enumerate(authors)]


async def _as_first_found(
    session: Session, lookup: OriginLookup, changes: Sequence[Change], at: int, authors: Sequence[Change | None]
) -> dict[int, Origin]:
    """The origins of lines from before the session, by the text that they had then. They may be formatted since."""
    first = changes[0]
    if not (lookup.exists and first.before and first.before.has_lines):
        return {}
    history, body = await asyncio.to_thread(session.lines.of, changes), await session.read(first.before)
    sources = await asyncio.to_thread(history.sources, first.seq - 1, at)
    then = await lookup.of_lines(
        first.rename_from or first.path, body, [None] * (max(sources.values(), default=-1) + 1)
    )
    return {line: then[there] for line, there in sources.items() if there in then and authors[line] is None}


async def _latest_version(session: Session, path: str, changes: Sequence[Change]) -> Version:
    version = changes[-1].after if changes else await session.timeline.first_version(path)
    if version is None and changes:
        seq = changes[-1].seq
        raise WalkError(f"{path} was deleted by change {seq}.", f"`diffwalker undo {seq}` brings it back.")
    if version is None:
        raise WalkError(f"This session has no file {path}.", "It may be a folder, renamed, ignored or too large.")
    if version.body == "forgotten":
        raise WalkError(f"{path} was forgotten, so its lines are not known.", "Its next edit is recorded again.")
    if not version.has_lines:
        raise WalkError(
            f"{path} has no lines: it is binary, or only its hash is kept.",
            "`diffwalker log --path` lists its changes.",
        )
    return version


def _cells(origin: Origin | None) -> tuple[str, str, str, str]:
    if origin is None:
        return "", "before this session", "", ""
    change, when = (f"#{origin.seq}", "") if origin.seq else ("", _day(origin))
    return (
        change,
        visible(origin.label),
        f"turn {origin.turn}" if origin.turn else when,
        visible(shortened(origin.title, _PROMPT_WIDTH)),
    )


def _when(origin: Origin) -> str:
    return f"Turn {origin.turn}" if origin.turn else _day(origin)


def _day(origin: Origin) -> str:
    return time.strftime("%Y-%m-%d", time.localtime(origin.at))


def _commit_with(workspace: Path, path: str, body: bytes) -> str | None:
    """HEAD, if the file has this very content there."""
    from diffwalker.git.head import head_commit, is_object
    from diffwalker.git.runner import GitError, workspace_git

    try:
        object_id = workspace_git(workspace, "rev-parse", "--verify", "--quiet", f"HEAD:./{path}").decode().strip()
    except GitError:  # It has not been committed.
        return None
    return head_commit(workspace) if is_object(object_id, body) else None
