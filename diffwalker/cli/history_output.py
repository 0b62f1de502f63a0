"""What `show` and `diff` print.

Patches and file bodies go into a pipe exactly as they are, and are made safe and readable for a terminal.
"""

import math
import sys
from collections.abc import Iterator
from typing import Literal

from diffwalker.base.errors import WalkError
from diffwalker.base.text import count, decode, visible
from diffwalker.cli.log_output import change_json
from diffwalker.cli.output import emit, print_result, say, warn
from diffwalker.content.patch import quoted
from diffwalker.history.changeset import LETTERS, Delta
from diffwalker.history.selection import Selection
from diffwalker.history.wording import bodiless_summary, titled, why_no_body
from diffwalker.model.changes import Side
from diffwalker.operations.changes import Changeset, PatchOf, changeset, patch_of, selected
from diffwalker.session.session import Session

Form = Literal["patch", "names", "stat", "json"]

_STAT_BAR_WIDTH = 40


async def print_change(session: Session, seq: int, side: Side | None, as_json: bool) -> None:
    change = await session.timeline.change(seq)
    delta = Delta.of(change)
    patch = PatchOf([delta], session.bodies)
    version = change.before if side == "before" else change.after
    if as_json:
        pieces = [piece async for piece in patch.pieces()]
        emit(change_json(change) | {"patch": b"".join(pieces).decode(errors="surrogateescape") if pieces else None})
    elif side is None:
        await print_patch(patch)
    elif version is None:
        raise WalkError(f"{change.path} did not exist {side} change {seq}.", "Ask for the other side.")
    elif not version.stored:
        one_side = delta._replace(after=None) if side == "before" else delta._replace(before=None)
        raise WalkError(f"{change.path}: " + " ".join(why_no_body(one_side)))
    elif sys.stdout.isatty():
        sys.stdout.write(visible(decode(await session.read(version)), keep="\n\t"))
    else:
        sys.stdout.buffer.write(await session.read(version))


async def print_selection(session: Session, selection: Selection, form: Form) -> None:
    if form == "patch":
        patch = await patch_of(session, selection)
        await print_patch(patch)
        deltas = patch.deltas
        if patch.committed:
            warn(f"Left out, since HEAD has it: {Selection.of_changes(each.seq for each in patch.committed).words}.")
    elif form == "names":
        for delta in (deltas := await selected(session, selection)):
            say("\t".join([LETTERS[delta.kind], *(_listed(path) for path in (delta.rename_from, delta.path) if path)]))
    else:
        found = await changeset(session, selection)
        deltas = found.deltas
        if form == "json":
            print_result(found, as_json=True)
        elif deltas:
            say("\n".join(_stat_lines(found)))
    for delta in deltas:
        if delta.mixed:
            warn(visible(f"{delta.path} also holds lines of others, which could not be separated from these."))
        if delta.guessed and (selection.turn is not None or selection.agent):
            who = selection.agent or f"turn {selection.turn}"
            warn(visible(f"{delta.path}: {Selection.of_changes(delta.guessed).words}, only probably {who}'s."))


def _stat_lines(found: Changeset) -> Iterator[str]:
    """A line for each file with a bar for its size, and the totals."""
    names = [visible(titled(delta.path, delta.rename_from)) for delta in found.deltas]
    largest = max(sum(counts or ()) for counts in found.counts)
    scale, name_width = min(1.0, _STAT_BAR_WIDTH / max(largest, 1)), max(map(len, names))
    for name, delta, counts in zip(names, found.deltas, found.counts, strict=True):
        size = bodiless_summary(delta)
        if counts:
            bar = "+" * math.ceil(counts[0] * scale) + "-" * math.ceil(counts[1] * scale)
            size = f"{sum(counts):>{len(str(largest))}} {bar}"
        yield f" {name:<{name_width}} | {size}".rstrip()
    added, removed = (sum(counts[side] for counts in found.counts if counts) for side in (0, 1))
    yield f" {count(len(names), 'file')} changed, {count(added, 'insertion')}(+), {count(removed, 'deletion')}(-)"


def _listed(path: str) -> str:
    """Quoted as git does, but only where the name could not be printed as it is."""
    return path if visible(path) == path and not path.startswith('"') else quoted(path).decode()


async def print_patch(patch: PatchOf) -> None:
    to_person = sys.stdout.isatty()
    async for piece in patch.pieces(as_text=to_person):
        if to_person:
            sys.stdout.write(visible(decode(piece), keep="\n\t"))
        else:
            sys.stdout.buffer.write(piece)
    sys.stdout.flush()
    for delta in patch.left_out(as_text=to_person):
        warn(visible(f"Not in the patch: {delta.path} ({bodiless_summary(delta)}). {' '.join(why_no_body(delta))}"))
