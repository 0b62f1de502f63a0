"""Printing patches and file bodies: exact into a pipe, and made safe and readable on a terminal."""

import sys
from collections.abc import Sequence

from diffwalker.cli.listing import change_json
from diffwalker.cli.output import emit, say, warn
from diffwalker.diffs.edits import readable
from diffwalker.diffs.measure import line_counts
from diffwalker.diffs.patch import patches, quoted
from diffwalker.errors import WalkError
from diffwalker.history.changeset import LETTERS, Delta, between, net
from diffwalker.history.filters import Filter
from diffwalker.history.wording import bodiless_summary, why_no_body
from diffwalker.model.changes import Side, comparable
from diffwalker.session.session import Session
from diffwalker.store.blobs import Blobs
from diffwalker.text import decode, visible


async def print_change(session: Session, seq: int, side: Side | None, as_json: bool) -> None:
    change, blobs = await session.change(seq), session.journal.blobs
    delta = Delta.of(change)
    if as_json:
        patch = b"".join(patches([delta], blobs.read)) if comparable(change.before, change.after) else None
        emit(change_json(change) | {"patch": patch and patch.decode(errors="surrogateescape")})
    elif side is None:
        _print_patch([delta], blobs)
    elif (version := change.before if side == "before" else change.after) is None:
        raise WalkError(f"{change.path} did not exist {side} change {seq}.", "Ask for the other side.")
    elif not version.stored:
        one_side = delta._replace(**{"after" if side == "before" else "before": None})  # type: ignore[arg-type]
        raise WalkError(f"{change.path}: " + " ".join(why_no_body(one_side)))
    elif sys.stdout.isatty():
        sys.stdout.write(visible(decode(blobs.read(version)).text, keep="\n\t"))
    else:
        sys.stdout.buffer.write(blobs.read(version))


async def print_net(
    session: Session, since: int, until: int | None, turn: int | None, path: str | None, names: bool, as_json: bool
) -> None:
    changes, blobs = await session.journal.changes(), session.journal.blobs
    if since > (changes[-1].seq if changes else 0):
        raise WalkError(f"This session has no change {since}.", "`diffwalker log` lists its changes.")
    if turn is not None and not between(changes, turn=turn):
        raise WalkError(f"This session has no turn {turn}.", "`diffwalker log` shows each change's turn.")
    deltas = net(between(changes, since, until, turn), without=await session.journal.ignored_paths())
    deltas = [delta for delta in deltas if any(map(Filter(path).admits_path, delta.marks))]
    if as_json:
        for delta, counts in zip(deltas, line_counts(blobs, [(d.before, d.after) for d in deltas]), strict=True):
            added, removed = counts or (None, None)
            hashes = {"before": delta.before and delta.before.sha256, "after": delta.after and delta.after.sha256}
            named = {"path": delta.path, "kind": delta.kind, "rename_from": delta.rename_from}
            emit(named | {"added": added, "removed": removed} | hashes)
    elif names:
        for delta in deltas:
            say("\t".join([LETTERS[delta.kind], *(_listed(path) for path in (delta.rename_from, delta.path) if path)]))
    else:
        _print_patch(deltas, blobs)


def _listed(path: str) -> str:
    """Quoted as git does, but only where the name could not be printed as it is."""
    return path if visible(path) == path and not path.startswith('"') else quoted(path).decode()


def _print_patch(deltas: Sequence[Delta], blobs: Blobs) -> None:
    shown = [delta for delta in deltas if comparable(delta.before, delta.after)]
    if sys.stdout.isatty():
        for piece in patches(shown, lambda version: readable(blobs.read(version))):
            sys.stdout.write(visible(piece.decode(errors="surrogateescape"), keep="\n\t"))
    else:
        sys.stdout.buffer.writelines(patches(shown, blobs.read))
    sys.stdout.flush()
    for delta in deltas:
        if not comparable(delta.before, delta.after):
            warn(visible(f"Not in the patch: {delta.path} ({bodiless_summary(delta)}). {' '.join(why_no_body(delta))}"))
