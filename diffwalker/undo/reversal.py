"""Taking chosen changes out of one file, and keeping the changes made before, between and after them."""

import re
import stat
from collections.abc import Collection, Sequence
from itertools import groupby

from diffwalker.base.scheduler import give_way
from diffwalker.content.bodies import Bodies
from diffwalker.content.merge import ConflictError, merge_texts, merge_values
from diffwalker.history.weave import Event, weaves
from diffwalker.model.changes import SYMLINK, Change, Version, comparable, same_state
from diffwalker.undo.plan import FileState, Transition

_SHARED_ACCESS = 0o066  # What the group and others may read and write.
_EXECUTE = 0o111
_GIT_CONFLICT = re.compile(
    rb"^<{7} [^\n]*\n(.*?)(?:^\|{7} [^\n]*\n.*?)?^={7}\r?\n(.*?)^>{7} [^\n]*\n", re.DOTALL | re.MULTILINE
)


def not_yet_undone(changes: Sequence[Change], taken: Sequence[Change], bodies: Bodies) -> list[Change]:
    """What to take out of a file so that some of its changes are gone, when earlier undos have dealt with a part.

    A change that is wholly undone is left out. One that is partly undone goes together with its undo.
    """
    seqs = {change.seq for change in taken}
    undos = {each.seq for each in changes if each.attribution.turn and each.attribution.turn.is_by_operator} - seqs
    visible = [change for change in changes if change.visible]
    if not (undos and visible):
        return list(taken)
    (weave,) = weaves([visible], bodies.read)
    undone: set[Event] = set()
    concerns: dict[int, set[int]] = {}  # For each undo or redo, the changes whose lines it took out or put back.
    for piece in weave.pieces:
        last: Event | None = None
        for event in piece.events:
            if _seq_of(event) in undos:
                concerns.setdefault(_seq_of(event), set()).add(_seq_of(last))
                undone ^= {last} if last else set()
            else:
                last = event
    gone = set(map(_seq_of, undone)) - {_seq_of(event) for event in weave.events if event not in undone}
    partial = {seq: its for seq, its in concerns.items() if its <= seqs and not its <= gone}
    wanted = (seqs - gone).union(partial, *partial.values())
    return [change for change in changes if change.seq in wanted]


def _seq_of(event: Event | None) -> int:
    return event.hunk.change.seq if event and event.hunk.change else 0


def runs_of(changes: Sequence[Change], chosen: Collection[int]) -> list[list[Transition]]:
    """The chosen ones of a file's changes, oldest first, in runs between which something else changed the file."""
    groups = groupby(changes, key=lambda change: change.seq in chosen)
    return [list(map(_transition_of, group)) for is_chosen, group in groups if is_chosen]


def _transition_of(change: Change) -> Transition:
    return Transition(FileState(change.rename_from or change.path, change.before), FileState(change.path, change.after))


def reverse(runs: Sequence[Sequence[Transition]], present: FileState, bodies: Bodies) -> FileState:
    """What the file would be without these runs. Raises `ConflictError` or `UnavailableError`."""
    if present.version is None and runs[0][0].before.version is None:
        return present  # It would never have been made, and it is gone already.
    for run in reversed(runs):
        try:
            present = _merge(Transition(run[0].before, run[-1].after), present, bodies)
        except ConflictError:
            if len(run) == 1:
                raise
            # The end of the run may have been undone already, which only shows when it is taken a change at a time.
            for transition in reversed(run):
                give_way()
                present = _merge(transition, present, bodies)
    return present


def without_conflicts(state: FileState, present: FileState, gits: Sequence[Change], bodies: Bodies) -> FileState:
    """A state without the conflicts that git's changes left in the file, and that the undone work had resolved.

    Of each conflict, the undo has taken the work out of one side. The other side is then all that is left.
    """
    if not (gits and state.version and comparable(state.version, present.version)) or state == present:
        return state
    now = bodies.checked(present.version) if present.version else b""
    marked = (bodies.checked(each.after) for each in gits if each.after and each.after.has_lines)
    conflicts = [found.groups() for body in marked for found in _GIT_CONFLICT.finditer(body)]

    def resolved(found: re.Match[bytes]) -> bytes:
        if found[0] in now or not conflicts:
            return found[0]
        sides = found.groups()
        unchanged = {side for pair in conflicts for side, was in zip(sides, pair, strict=True) if side == was}
        if len(unchanged) != 1:
            raise ConflictError("would get back the conflict markers that git left in it")
        return unchanged.pop()

    body = _GIT_CONFLICT.sub(resolved, bodies.checked(state.version))
    return state._replace(version=bodies.new_version(body, state.version))


def _merge(undone: Transition, present: FileState, bodies: Bodies) -> FileState:
    path = merge_values(undone.after.path, present.path, undone.before.path, "was renamed again since")
    base, now, wanted = undone.after.version, present.version, undone.before.version
    if same_state(base, wanted) or same_state(now, wanted):
        return FileState(path, now)
    if same_state(now, base):
        return FileState(path, wanted and with_permissions(wanted, now, base))
    if now is None:
        raise ConflictError("was deleted since")
    if base is None:
        raise ConflictError("was made anew since")
    if wanted is None:
        if _was_only_laid_out(present.path, base, now, bodies):
            return FileState(path, None)
        raise ConflictError("was edited since it was made")
    if len({version.mode == SYMLINK for version in (base, now, wanted)}) > 1:
        raise ConflictError("was changed since, and is a link in only some of its versions")
    mode = wanted.mode if now.mode == base.mode else now.mode
    merged = _merge_content(present.path, base, now, wanted, bodies)._replace(mode=mode, permissions=wanted.permissions)
    return FileState(path, with_permissions(merged, now, base))


def _was_only_laid_out(path: str, base: Version, now: Version, bodies: Bodies) -> bool:
    """Whether nothing but blank lines would be left of a file without all that it was made with."""
    if not comparable(base, now) or base.mode != now.mode or now.mode == SYMLINK:
        return False
    try:
        return not merge_texts(bodies.checked(base), bodies.checked(now), b"", path).strip()
    except ConflictError:
        return False


def _merge_content(path: str, base: Version, now: Version, wanted: Version, bodies: Bodies) -> Version:
    if now.sha256 == base.sha256:
        return wanted
    if wanted.sha256 in (base.sha256, now.sha256):
        return now
    if now.mode == SYMLINK or any(version.is_binary for version in (base, now, wanted)):
        raise ConflictError("was changed since, and has no lines to merge")
    merged = merge_texts(bodies.checked(base), bodies.checked(now), bodies.checked(wanted), path)
    return bodies.new_version(merged, now)


def with_permissions(wanted: Version, present: Version | None, base: Version | None) -> Version:
    """`wanted` with the permissions that it should get in place of `present`.

    A `chmod` alone is no change, so one made before `base` looks like a part of it. That is why nobody but the owner
    ever gains access to a file that exists.
    """
    if present is None or present.permissions is None or wanted.mode == SYMLINK:
        return wanted
    bits = present.permissions
    if base is not None and wanted.permissions is not None and bits == base.permissions:
        bits = wanted.permissions & ~(_SHARED_ACCESS & ~bits)
    if not wanted.mode & _EXECUTE:
        bits &= ~_EXECUTE
    elif not bits & stat.S_IXUSR:
        bits |= stat.S_IXUSR | (bits & 0o044) >> 2  # Whoever may read it may run it.
    return wanted._replace(permissions=bits)
