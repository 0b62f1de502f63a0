"""Planning an undo: what would happen to each file, worked out before anything is written."""

from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from diffwalker.base.errors import UsageError, WalkError
from diffwalker.base.text import count
from diffwalker.content.bodies import Bodies, UnavailableError
from diffwalker.content.edits import count_lines, readable
from diffwalker.content.merge import ConflictError, revert_lines
from diffwalker.files.survey import Survey, Use, folders_of
from diffwalker.history.changeset import Delta, by_file
from diffwalker.history.filters import Filter
from diffwalker.history.selection import Selection
from diffwalker.model.changes import EXECUTABLE, SYMLINK, Change, Version, comparable, same_state
from diffwalker.undo.reversal import FileState, Reversal, Transition, reversals, reverse, with_permissions

Action = Literal["write", "delete", "move", "conflict", "unavailable"]


class Step(NamedTuple):
    """What happens to one file. A move goes from `source` to `path`, and may change the content on the way.

    `changes` are those that it takes out. `reason` says why a conflict or an unavailable file is left alone.
    """

    action: Action
    path: str
    source: str | None = None
    present: Version | None = None
    result: Version | None = None
    changes: Sequence[Change] = ()
    reason: str | None = None

    @property
    def is_blocked(self) -> bool:
        return self.action in ("conflict", "unavailable")

    @property
    def vacates(self) -> str | None:
        return self.path if self.action == "delete" else self.source

    @property
    def drops_content(self) -> bool:
        """Whether the file's present bytes are replaced or deleted."""
        return self.present is not None and (self.result is None or needs_body(self.present, self.result))

    @property
    def delta(self) -> Delta:
        """The step as a diff to preview. Its bodies are in the plan's `bodies`."""
        return Delta(self.path, self.source, self.present, self.result, self.changes[-1], self.changes[0].seq)

    @property
    def words(self) -> str:
        """What happens, as one line."""
        if self.is_blocked:
            return f"{self.path} {self.reason}"
        if self.present is None or self.result is None:
            return f"{self.path} comes back" if self.result else self.path
        remarks = []
        if (self.present.mode == SYMLINK) != (self.result.mode == SYMLINK):
            remarks.append("a link in place of a file" if self.result.mode == SYMLINK else "a file in place of a link")
        elif self.present.mode != self.result.mode:
            remarks.append("executable" if self.result.mode == EXECUTABLE else "no longer executable")
        if self.source and self.present.sha256 != self.result.sha256:
            remarks.append("edited")
        name = f"{self.source} → {self.path}" if self.source else self.path
        return f"{name} ({', '.join(remarks)})" if remarks else name

    def blocked(self, reason: str) -> "Step":
        return Step("conflict", self.source or self.path, changes=self.changes, reason=reason)


class Plan(NamedTuple):
    """All that an undo, a redo or a restore would do, with what it saw and the bytes that it would write."""

    title: str
    command: str
    steps: list[Step]
    warnings: list[str]
    bodies: Bodies
    disk: Survey
    last_seq: int  # The journal's last change at the time.
    unrecorded: list[str]  # Files to be replaced whose bytes the store does not have.
    agents: list[str]  # Those to be told.
    redoes: Path | None = None  # The record of the undo that this takes back.

    @property
    def possible(self) -> list[Step]:
        return [step for step in self.steps if not step.is_blocked]

    @property
    def blocked(self) -> list[Step]:
        return [step for step in self.steps if step.is_blocked]


def undo_steps(target: Selection, changes: Sequence[Change], disk: Survey, bodies: Bodies) -> list[Step]:
    """The steps that undo a target. `changes` are all those after `target.starts_after`."""
    files = reversals(changes, {change.seq for change in changes if target.chooses(change)})
    if target.path:
        files = _narrowed(files, target.path)
    if not files and target.since is None:
        raise WalkError(f"No change belongs to {target.words}.", "`diffwalker log` lists the session's changes.")
    if not target.has_lines:
        return _reversal_steps(files, disk, bodies)
    if len(files) != 1:
        raise UsageError(f"Lines belong to one file, and this covers {count(len(files), 'file')}.", "Give --path.")
    try:
        file = _only_lines(files[0], target, bodies)
    except (ConflictError, UnavailableError) as error:
        return [_failed(files[0], error)]
    return _reversal_steps([file], disk, bodies, adjacent=True)


def redo_steps(
    undone: Sequence[Transition], last_seq: int, changes: Sequence[Change], disk: Survey, bodies: Bodies
) -> list[Step]:
    """Take back the transitions of an undo. `changes` are `last_seq`, the last before it, and all since."""
    later = by_file(change for change in changes if change.seq > last_seq)
    files = {name: file for file in later for change in file for name in (change.rename_from, change.path)}
    written = {transition.after.path for transition in undone if transition.after.version}
    found = []
    for transition in undone:
        path, version = transition.after
        own = files.get(path, [])
        if version and own and not disk.exists(path):
            path = own[-1].path  # It may have been renamed since.
        # The undo may have deleted this file to move another into its place.
        displaced = version is None and path in written
        found.append(Reversal(path, [[transition]], own[:1] or changes[-1:], displaced))
    return _reversal_steps(found, disk, bodies, adjacent=True)


def restore_steps(change: Change, after: bool, later: Sequence[Change], disk: Survey, bodies: Bodies) -> list[Step]:
    """Put one side of a change in place, whatever is there. `later` are the file's changes since."""
    old_path = change.rename_from or change.path
    path, version = (change.path, change.after) if after else (old_path, change.before)
    # Of a renamed file's two names, only the restored one may be left.
    now_at = later[-1].path if later else change.path
    source = now_at if now_at in (old_path, change.path) else path
    changes = later if after else [change, *later]
    try:
        moving = _read_file(source, disk, bodies)
        standing = moving if source == path else _read_file(path, disk, bodies)
        present = moving if moving.version else standing
        wanted = FileState(path, version and with_permissions(version, present.version, None))
        steps = _steps_to(wanted, present, changes or [change], bodies)
        if present is not standing:
            steps += _steps_to(FileState(path, None), standing, [change], bodies)
    except UnavailableError as error:
        return [Step("unavailable", path, changes=[change], reason=str(error))]
    if not steps and not disk.exists(path) and (reason := disk.obstacle(path, "remove", ())):
        return [Step("conflict", path, changes=[change], reason=reason)]
    return _with_room(steps, disk)


def _reversal_steps(files: Iterable[Reversal], disk: Survey, bodies: Bodies, adjacent: bool = False) -> list[Step]:
    steps = []
    for file in files:
        try:
            if not all(change.visible for change in file.changes):
                raise UnavailableError("was too large to be recorded, or unreadable")
            present = FileState(file.path, None) if file.displaced else _read_file(file.path, disk, bodies)
            steps += _steps_to(reverse(file.runs, present, bodies, adjacent), present, file.changes, bodies)
        except (ConflictError, UnavailableError) as error:
            steps.append(_failed(file, error))
    return _with_room(steps, disk)


def _narrowed(files: list[Reversal], pattern: str) -> list[Reversal]:
    """The files that a pattern matches, under any name that they have had. A whole path means that file alone."""

    def names(file: Reversal) -> set[str]:
        return {file.path, *(state.path for run in file.runs for transition in run for state in transition)}

    named = [file for file in files if pattern in names(file)]
    return named or [file for file in files if any(map(Filter(pattern).admits_path, names(file)))]


def _only_lines(file: Reversal, target: Selection, bodies: Bodies) -> Reversal:
    after = file.runs[-1][-1].after
    before = reverse(file.runs, after, bodies, adjacent=True).version
    like = after.version or before
    if like is None or like.mode == SYMLINK or not comparable(before, after.version):
        raise UsageError(f"{file.path} has no lines to choose from.", "Undo it whole, without --lines.")
    old, new = (bodies.checked(version) if version else b"" for version in (before, after.version))
    reverted = revert_lines(old, new, target.lines, target.old_lines)
    if reverted == new:
        raise WalkError(
            f"None of those lines of {file.path} was changed there; it then had "
            f"{count(count_lines(readable(new)), 'line')}.",
            "--lines counts on the after side of the diff, and --old-lines on its before side.",
        )
    version = bodies.new_version(reverted, like) if reverted or before else None
    return file._replace(runs=[[Transition(after._replace(version=version), after)]])


def _read_file(path: str, disk: Survey, bodies: Bodies) -> FileState:
    try:
        version, body = disk.read(path)
    except OSError as error:
        raise UnavailableError(str(error)) from error
    if version is not None and body is not None:
        bodies.hold(version, body)
    return FileState(path, version)


def _steps_to(wanted: FileState, present: FileState, changes: Sequence[Change], bodies: Bodies) -> list[Step]:
    """The one step that leads to `wanted`, or none if the file is there already."""
    now, result = present.version, wanted.version
    if result is None:
        return [Step("delete", present.path, None, now, None, changes)] if now else []
    if needs_body(now, result):
        bodies.checked(result)
    if now is not None and wanted.path != present.path:
        return [Step("move", wanted.path, present.path, now, result, changes)]
    return [] if same_state(now, result) else [Step("write", wanted.path, None, now, result, changes)]


def needs_body(present: Version | None, result: Version) -> bool:
    """Whether the result has to be written. A file that only moves or changes its mode needs no stored bytes."""
    return present is None or present.sha256 != result.sha256 or (present.mode == SYMLINK) != (result.mode == SYMLINK)


def _failed(file: Reversal, error: Exception) -> Step:
    action: Action = "conflict" if isinstance(error, ConflictError) else "unavailable"
    return Step(action, file.path, changes=file.changes, reason=str(error))


def _with_room(steps: list[Step], disk: Survey) -> list[Step]:
    """Block the steps that something is in the way of. A file that therefore stays may be in the way of another."""
    while True:
        leaving = {step.vacates for step in steps if step.vacates}
        claimed: set[str] = set()
        checked = []
        for step in steps:
            reason = None if step.is_blocked else _obstacle(step, disk, leaving, claimed)
            checked.append(step.blocked(reason) if reason else step)
        if all(new is old for new, old in zip(checked, steps, strict=True)):
            return sorted(steps, key=lambda step: (step.path, step.action))
        steps = checked


def _obstacle(step: Step, disk: Survey, leaving: Collection[str], claimed: set[str]) -> str | None:
    """Why a step cannot be taken. `claimed` gathers the paths that steps create, and their folders with a slash."""
    if step.present is not None:
        use: Use = "rewrite" if step.result and step.drops_content else "remove"
        reason = disk.obstacle(step.source or step.path, use, leaving)
        if reason or step.action != "move":
            return reason
    reason = disk.obstacle(step.path, "create", leaving)
    if reason is None:
        folders = folders_of(step.path)
        if not claimed.isdisjoint([step.path, f"{step.path}/", *folders]):
            reason = "is wanted for another file as well"
        claimed.update([step.path, *(f"{folder}/" for folder in folders)])
    return f"cannot move to {step.path}, which {reason}" if reason and step.source else reason
