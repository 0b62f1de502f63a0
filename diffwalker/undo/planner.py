"""Working out the steps of an undo, a redo or a restore, from the journal's changes and the files as they are now.

Nothing here writes. Blocking.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from diffwalker.base.errors import WalkError
from diffwalker.base.scheduler import give_way
from diffwalker.content.bodies import Bodies, UnavailableError
from diffwalker.content.merge import ConflictError
from diffwalker.files.survey import Survey, Use, folders_of
from diffwalker.git.committed import Committed
from diffwalker.history.changeset import by_file
from diffwalker.history.selection import Guessed, Selection
from diffwalker.history.versions import Reviewed, Selected, chosen_files, without
from diffwalker.model.changes import Change, Version, same_state
from diffwalker.undo.guesses import Guesses
from diffwalker.undo.plan import Action, FileState, Step, Transition
from diffwalker.undo.reversal import not_yet_undone, reverse, runs_of, with_permissions, without_conflicts

_MOST_TRIES_FOR_BLOCKERS = 24

# Reads the changes of a few files, oldest first. Those of a long session would not fit in memory together.
ReadPart = Callable[[], Sequence[Change]]


class UndoSteps(NamedTuple):
    """The steps of an undo. See `Plan` for `guessed`. `in_view` are the chosen changes that no undo takes out."""

    steps: list[Step]
    stored: set[str]  # The hashes of the present files that the store has, if no more.
    guessed: list[Step]
    in_view: list[Change]


class _File(NamedTuple):
    """One file's changes. It is `displaced` if another file has taken its path since.

    If only a part of the chosen changes is to go, `part_of` finds that part in some of them.
    """

    changes: Sequence[Change]
    displaced: bool
    by_author: bool  # Its changes were chosen by their turn or their agent.
    part_of: Callable[[Sequence[Change]], Selected | None] | None

    @property
    def path(self) -> str:
        """Where the journal last saw it."""
        return self.changes[-1].path


class Planner:
    """Makes the steps of one plan. A file larger than `max_track_bytes` has no recorded versions."""

    def __init__(
        self, disk: Survey, bodies: Bodies, committed: Committed, guesses: Guesses, max_track_bytes: int
    ) -> None:
        self._disk = disk
        self._bodies = bodies
        self._committed = committed
        self._guesses = guesses
        self._max_track_bytes = max_track_bytes

    def undo(
        self,
        selection: Selection,
        parts: Sequence[ReadPart],
        guessed: Guessed | None = None,
        reviewed: Mapping[int, Reviewed] | None = None,
    ) -> UndoSteps:
        """Together, `parts` have all changes from the first chosen one on, bookkeeping rows included."""
        # Whoever names changes by their numbers has not left it to us to say whose they are.
        by_author = (selection.turn, selection.agent) != (None, None)
        spares_guesses = guessed == "skip" or (guessed is None and by_author)
        is_narrowed = selection.has_lines or selection.definition or selection.reviewed
        found, has_files = UndoSteps([], set(), [], []), False
        for its_changes, displaced in _chosen(parts, selection):
            give_way()
            has_files = True
            self._offer_from_git(its_changes)
            part = partial(self._part, its_changes, selection._replace(path=None), reviewed) if is_narrowed else None
            file = _File(its_changes, displaced, by_author, part)
            own = list(filter(selection.chooses, its_changes))
            taken = [change for change in own if not change.came_into_view]
            found.in_view.extend(change for change in own if change.came_into_view)
            step = self._undo_file(file, taken)
            behind = step.changes if step and is_narrowed else taken
            if spares_guesses and (doubtful := list(filter(self._guesses.needs_asking, behind))):
                whole, step = step, self._undo_file(file, [each for each in taken if each not in doubtful])
                if rest := _step_between(step, whole, doubtful):
                    found.guessed.append(rest)
                    step = step and step._replace(left_out=doubtful)
            if step:
                found.steps.append(step.shortened())
            if step and step.present and step.present.sha256 in stored_in(its_changes):
                found.stored.add(step.present.sha256)
        if not has_files and selection.since is None:
            raise WalkError(f"No change belongs to {selection.words}.", "`diffwalker log` lists the session's changes.")
        found.guessed.sort(key=lambda step: step.path)
        return found._replace(steps=self._with_room(found.steps, parts))

    def redo(self, undone: Sequence[Transition], last_seq: int, changes: Sequence[Change]) -> list[Step]:
        """Take back the transitions of an undo. `changes` are `last_seq`, the last before it, and all since."""
        later = by_file(change for change in changes if change.seq > last_seq)
        files = {name: file for file in later for change in file for name in (change.rename_from, change.path)}
        written = {transition.after.path for transition in undone if transition.after.version}
        steps = []
        for transition in undone:
            path, version = transition.after
            own = files.get(path, [])
            if version and own and not self._disk.exists(path):
                path = own[-1].path  # It may have been renamed since.
            self._offer_version_from_git(transition.before.version, [transition.before.path])
            # The undo may have deleted this file to move another into its place.
            displaced = version is None and path in written
            step = self._reversal_step(path, displaced, lambda: [[transition]], own[:1] or changes[-1:])  # noqa: B023
            if step:
                steps.append(step._replace(blocked_by=own[1:]) if step.action == "conflict" else step)
        return self._with_room(steps)

    def restore(self, change: Change, after: bool, later: Sequence[Change]) -> list[Step]:
        """Put one side of a change in place, whatever is there. `later` are the file's changes since."""
        if change.came_into_view and not after:
            raise WalkError(
                f"Change {change.seq} only brought {change.path} into view, so there is no earlier state to restore.",
                "What it shows was there before, and would be lost.",
            )
        self._offer_from_git([change])
        old_path = change.rename_from or change.path
        path, version = (change.path, change.after) if after else (old_path, change.before)
        # Of a renamed file's two names, only the restored one may be left.
        now_at = later[-1].path if later else change.path
        source = now_at if now_at in (old_path, change.path) else path
        changes = later if after else [change, *later]
        try:
            moving = self._read(source)
            standing = moving if source == path else self._read(path)
            present = moving if moving.version else standing
            wanted = FileState(path, version and with_permissions(version, present.version, None))
            found = [self._step_to(wanted, present, changes or [change])]
            if present is not standing:
                found.append(self._step_to(FileState(path, None), standing, [change]))
        except UnavailableError as error:
            return [Step("unavailable", path, changes=[change], reason=str(error))]
        steps = list(filter(None, found))
        if not steps and not self._disk.exists(path) and (reason := self._disk.obstacle(path, "remove", ())):
            return [Step("conflict", path, changes=[change], reason=reason)]
        return self._with_room(steps)

    def _undo_file(self, file: _File, taken: Sequence[Change]) -> Step | None:
        def step_without(changes: Sequence[Change]) -> Step | None:
            # Only whoever names the resolving change alone has asked for git's conflict markers.
            gits = [each for each in file.changes if each.attribution.is_git] if file.by_author else []
            return self._reversal_step(file.path, file.displaced, partial(self._runs, file, changes), changes, gits)

        if file.part_of is None:
            taken = not_yet_undone(file.changes, taken, self._bodies)
        if not taken:
            return None
        if file.part_of is None:
            step = step_without(taken)
        elif part := file.part_of(taken):
            step = self._reversal_step(file.path, file.displaced, partial(_runs_of_part, part), part.changes)
        else:
            return None
        if step and step.action == "conflict":
            return step._replace(blocked_by=_blockers(file, step.changes, step_without))
        return step

    def _part(
        self,
        changes: Sequence[Change],
        selection: Selection,
        reviewed: Mapping[int, Reviewed] | None,
        taken: Sequence[Change],
    ) -> Selected | None:
        """What a narrowed selection means in one file, if no more than the changes `taken` are behind it."""
        if not selection.has_lines:  # Lines are numbered in the diff of all the chosen changes.
            selection = selection._replace(seqs=Selection.of_changes(change.seq for change in taken).seqs)
        found = without([change for change in changes if change.visible], selection, self._bodies, reviewed)
        return found[0] if found and set(found[0].changes) <= set(taken) else None

    def _reversal_step(
        self,
        path: str,
        displaced: bool,
        runs: Callable[[], list[list[Transition]]],
        changes: Sequence[Change],
        gits: Sequence[Change] = (),
    ) -> Step | None:
        try:
            present = FileState(path, None) if displaced else self._read(path)
            wanted = without_conflicts(reverse(runs(), present, self._bodies), present, gits, self._bodies)
            return self._step_to(wanted, present, changes)
        except (ConflictError, UnavailableError) as error:
            action: Action = "conflict" if isinstance(error, ConflictError) else "unavailable"
            return Step(action, path, changes=changes, reason=str(error))

    def _runs(self, file: _File, taken: Sequence[Change]) -> list[list[Transition]]:
        seqs = {change.seq for change in taken}
        changes = [self._as_git_had_it(each) if each.seq in seqs else each for each in file.changes]
        return runs_of(changes, seqs)

    def _as_git_had_it(self, change: Change) -> Change:
        """The change, with git's version in place of an earlier one that was too large to be recorded."""
        if change.visible:
            return change
        found = None if change.before else self._committed.latest_larger_than(self._max_track_bytes, change.path)
        if found is None:
            raise UnavailableError("was too large to be recorded, or unreadable")
        self._bodies.hold(*found)
        return change._replace(before=found[0])

    def _offer_from_git(self, changes: Sequence[Change]) -> None:
        """Git has a renamed file under the name that it had first, as a rule."""
        first_name = changes[0].rename_from or changes[0].path
        for change in changes:
            self._offer_version_from_git(change.before, (change.rename_from or change.path, first_name))
            self._offer_version_from_git(change.after, (change.path, first_name))

    def _offer_version_from_git(self, version: Version | None, paths: Iterable[str]) -> None:
        if version and not version.stored:
            self._bodies.offer(version.sha256, partial(self._committed.body_of, version, dict.fromkeys(paths)))

    def _read(self, path: str) -> FileState:
        try:
            version, body = self._disk.read(path)
        except OSError as error:
            raise UnavailableError(str(error)) from error
        if version is not None and body is not None:
            self._bodies.hold(version, body)
        return FileState(path, version)

    def _step_to(self, wanted: FileState, present: FileState, changes: Sequence[Change]) -> Step | None:
        """The step that leads to `wanted`, or None if the file is there already."""
        now, result = present.version, wanted.version
        if result is None:
            return Step("delete", present.path, None, now, None, changes) if now else None
        is_move = now is not None and wanted.path != present.path
        step = Step(
            "move" if is_move else "write", wanted.path, present.path if is_move else None, now, result, changes
        )
        if step.writes_content:
            self._bodies.checked(result)
        return step if is_move or not same_state(now, result) else None

    def _with_room(self, steps: list[Step], parts: Sequence[ReadPart] = ()) -> list[Step]:
        """Block the steps that something is in the way of. A file that therefore stays may be in another's way."""
        checked = list(steps)
        while True:
            leaving = {step.vacates for step in checked if step.vacates}
            claimed: set[str] = set()
            reasons = [None if step.is_blocked else self._obstacle(step, leaving, claimed) for step in checked]
            if not any(reasons):
                break
            checked = [step.blocked(reason) if reason else step for step, reason in zip(checked, reasons, strict=True)]
        blocked = [index for index, step in enumerate(steps) if step is not checked[index]]
        for read in parts if blocked else ():
            changes = read()
            for index in blocked:
                blocked_by = sorted([*checked[index].blocked_by, *_in_the_way(steps[index], changes)])
                checked[index] = checked[index]._replace(blocked_by=blocked_by)
        return sorted(checked, key=lambda step: (step.path, step.action))

    def _obstacle(self, step: Step, leaving: Collection[str], claimed: set[str]) -> str | None:
        """Why a step cannot be taken. `claimed` gathers the paths that steps create, and their folders with a slash."""
        if step.present is not None:
            use: Use = "rewrite" if step.writes_content else "remove"
            reason = self._disk.obstacle(step.source or step.path, use, leaving)
            if reason or step.action != "move":
                return reason
        reason = self._disk.obstacle(step.path, "create", leaving)
        if reason is None:
            folders = folders_of(step.path)
            if not claimed.isdisjoint([step.path, f"{step.path}/", *folders]):
                reason = "is wanted for another file as well"
            claimed.update([step.path, *(f"{folder}/" for folder in folders)])
        return f"cannot move to {step.path}, which {reason}" if reason and step.source else reason


def stored_in(changes: Iterable[Change]) -> set[str]:
    """The hashes of the bodies that some changes keep in the store."""
    return {side.sha256 for change in changes for side in (change.before, change.after) if side and side.stored}


def _chosen(parts: Sequence[ReadPart], selection: Selection) -> Iterator[tuple[list[Change], bool]]:
    """The changes of each file that a selection reaches, and whether another file has taken its path since."""
    for read in parts:
        changes = read()
        latest = {change.path: change for change in changes}
        yield from ((file, latest[file[-1].path] is not file[-1]) for file in chosen_files(changes, selection))


def _runs_of_part(part: Selected) -> list[list[Transition]]:
    delta = part.delta
    if delta.mixed:
        raise ConflictError("had those lines edited by somebody else in between")
    return [[Transition(FileState(delta.rename_from or delta.path, delta.before), FileState(delta.path, delta.after))]]


def _step_between(step: Step | None, whole: Step | None, guesses: Sequence[Change]) -> Step | None:
    """What `whole`, which also takes out some guesses, does beyond `step`. None if they make no difference."""
    if whole and (step is None or step.is_blocked or whole.is_blocked):
        return whole._replace(changes=guesses)
    if step is None or step.is_blocked:
        return step and Step("write", step.path, changes=guesses)
    path, result = (whole.path, whole.result) if whole else (step.source or step.path, step.present)
    if result is None:
        return step.result and Step("delete", step.path, None, step.result, None, guesses)
    if step.result and path != step.path:
        return Step("move", path, step.path, step.result, result, guesses)
    return None if same_state(step.result, result) else Step("write", path, None, step.result, result, guesses)


def _blockers(
    file: _File, taken: Sequence[Change], step_without: Callable[[Sequence[Change]], Step | None]
) -> list[Change]:
    """Few of a file's other changes without which `taken` can be taken out. None if even all are not enough."""

    def is_enough(others: Sequence[Change]) -> bool:
        step = step_without(sorted([*taken, *others]))
        return step is None or not step.is_blocked

    seqs = {change.seq for change in taken}
    later = (change for change in file.changes if change.seq > taken[0].seq)
    needed = [change for change in later if change.seq not in seqs and not change.came_into_view]
    if not needed or not is_enough(needed):
        return []
    # Leave out runs of them, the latest first, and halve the length of a run each time round.
    length, tries = len(needed), _MOST_TRIES_FOR_BLOCKERS
    while length > 1 and len(needed) > 1:
        length = (length + 1) // 2
        for start in reversed(range(0, len(needed), length)):
            rest = needed[:start] + needed[start + length :]
            if rest and tries > 0:
                tries -= 1
                needed = rest if is_enough(rest) else needed
    return needed


def _in_the_way(step: Step, changes: Sequence[Change]) -> list[Change]:
    """The later changes to whatever has the path that a step needs, or the path of one of its folders."""
    if step.present and step.action != "move":
        return []
    names, own = {step.path, *folders_of(step.path)}, set(step.seqs)
    later = (change for change in changes if change.seq > step.changes[0].seq and change.seq not in own)
    return [change for change in later if change.path in names or change.path.startswith(f"{step.path}/")]
