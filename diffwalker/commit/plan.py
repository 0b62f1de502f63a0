"""Planning commits: what each would hold, and what would be staged afterwards. Nothing is written. Blocking."""

import hashlib
import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from diffwalker.base.text import some_of
from diffwalker.commit.base import Base, Obstacle, Picks
from diffwalker.commit.base_file import BaseFile, Placed
from diffwalker.commit.repository import FOLDER, SUBMODULE, Repository
from diffwalker.commit.round_trips import never_committed
from diffwalker.content.bodies import Bodies, UnavailableError
from diffwalker.files.survey import folders_of, is_ours_to_write
from diffwalker.history.changeset import Delta, by_file
from diffwalker.history.selection import Guessed, Selection
from diffwalker.history.versions import Reviewed, changes_of, chosen_events, chosen_files, names_of
from diffwalker.history.weave import Event, Weave, is_reversal, weaves
from diffwalker.model.changes import REGULAR, SYMLINK, Change, same_state


class Request(NamedTuple):
    """What the operator asks for. Until they say what becomes of `guessed` changes, those are left out."""

    selection: Selection
    each_turn: bool = False
    stage: bool = False
    guessed: Guessed | None = None

    def command_line(self, *more: str) -> str:
        options = [*(["--each-turn"] * self.each_turn), *(["--stage"] * self.stage)]
        return self.selection.command_line(
            "commit", *options, *(["--guessed", self.guessed] if self.guessed else []), *more
        )


class Recorded(NamedTuple):
    """What a plan needs from the session: all its changes, bookkeeping rows too, and what is ignored or reviewed."""

    changes: Sequence[Change]
    ignored: Collection[str] = ()
    reviewed: Mapping[int, Reviewed] = {}


class Step(NamedTuple):
    """One commit: what it does to HEAD's files, and what to the index so that the operator's staged work stays."""

    deltas: list[Delta]
    staging: list[Delta]
    changes: list[Change]
    whole: set[str]  # The paths that it leaves with no uncommitted change.
    turn: int | None = None  # Where each turn gets a commit.

    @property
    def paths(self) -> list[str]:
        return sorted({path for delta in self.deltas for path in (delta.rename_from, delta.path) if path})


class Refusal(NamedTuple):
    """Why nothing can be committed, and the wider selection that could be, if there is one."""

    cause: str
    remedy: str = ""
    instead: Selection | None = None


class Plan(NamedTuple):
    """All that `commit` would do. With a `refusal` it has no steps."""

    request: Request
    repository: Repository
    bodies: Bodies
    steps: list[Step]
    guesses: list[Change]  # The uncommitted changes of the selection that are only probably the turn's or agent's.
    warnings: list[str]
    refusal: Refusal | None
    is_empty: bool  # Whether the selection holds no change at all.
    changed: set[str]  # Every path that has changed in the session.

    @property
    def asks(self) -> bool:
        """Whether the operator has yet to say what becomes of the guesses."""
        return bool(self.guesses) and self.request.guessed is None

    def remedy(self, *options: str) -> str:
        """What to do about the refusal. A command that it offers has these further options."""
        assert self.refusal
        if self.refusal.instead is None:
            return self.refusal.remedy
        command = Request(self.refusal.instead, stage=self.request.stage).command_line(*options)
        return f"{self.refusal.remedy} `{command}`"

    @property
    def id(self) -> str:
        """A digest of what it would do, and to which HEAD."""
        effects = [
            [(each.path, each.rename_from, each.after and (each.after.sha256, each.after.mode)) for each in deltas]
            for step in self.steps
            for deltas in (step.deltas, step.staging)
        ]
        subject = (self.repository.head, self.repository.branch, self.request.stage, effects)
        return hashlib.sha256(ascii(subject).encode()).hexdigest()[:16]


class Placement(NamedTuple):
    """A selection's events, and the files that it reaches as HEAD and as the index have them."""

    picks: dict[Weave, set[Event]]
    head: dict[Weave, Placed]
    staged: dict[Weave, Placed]

    @classmethod
    def of(
        cls,
        files: Sequence[Sequence[Change]],
        selection: Selection,
        recorded: Recorded,
        repository: Repository,
        bodies: Bodies,
        at_once: bool = False,
    ) -> "Placement":
        """If the selection is taken `at_once`, a file that holds nothing else needs no look at its lines."""
        names = {name for file in files for name in names_of(file)}
        visible = (change for change in recorded.changes if change.visible)
        related = [file for file in by_file(visible) if not names.isdisjoint(names_of(file))]
        head = repository.place(related, bodies)
        staged = any(name in repository.staged for name in names)
        index = repository.place(related, bodies, in_index=True) if staged else head
        # Unlike a commit, staging leaves no time behind, so any change may be staged.
        index = {
            key: each if each == head[key] else each._replace(may_have=lambda _: True) for key, each in index.items()
        }
        firsts = {file[-1].seq: file[0].seq for file in files}
        whole: dict[int, Sequence[Change]] = {}
        for file in files if at_once else ():
            placed = head[file[0].seq]
            if placed == index[file[0].seq] and (rest := _all_that_is_left(file, placed, selection)):
                whole[file[-1].seq] = rest
        woven = weaves((whole.get(file[-1].seq, file) for file in files), bodies.read, repository.lf_only(files), whole)
        picks = {weave: chosen_events(weave, selection, recorded.reviewed) for weave in woven}
        in_head, in_index = ({weave: tree[firsts[weave.changes[-1].seq]] for weave in woven} for tree in (head, index))
        lacks = never_committed(picks, in_head, lambda weave: repository.as_committed(weave.changes, bodies))
        trees = ({weave: each._replace(lacks=lacks) for weave, each in tree.items()} for tree in (in_head, in_index))
        return cls(picks, *trees)

    def base(self, tree: Mapping[Weave, Placed], bodies: Bodies) -> Base:
        return Base((BaseFile(weave, placed, self.picks[weave]) for weave, placed in tree.items()), bodies)


def _all_that_is_left(file: Sequence[Change], placed: Placed, selection: Selection) -> Sequence[Change]:
    """The changes from a base's version of a file to its latest, if the selection takes all of each for certain."""
    if selection.has_lines or selection.definition or selection.reviewed:
        return ()
    for start in reversed(range(len(file))):
        change = file[start]
        if change.attribution.is_unproved or not selection.chooses(change):
            break
        if (change.rename_from or change.path) == placed.path and same_state(change.before, placed.version):
            return file[start:]
    return ()


def files_to_commit(selection: Selection, recorded: Recorded) -> list[list[Change]]:
    files = chosen_files((change for change in recorded.changes if change.visible), selection)
    return [file for file in files if not selection.reviewed or file[0].seq in recorded.reviewed]


def plan_commits(request: Request, recorded: Recorded, repository: Repository, bodies: Bodies) -> Plan:
    """Raises `WalkError` if the repository can take no commit just now."""
    repository.refuse_if_busy()
    files, warnings = _without_outsiders(request.selection, recorded, repository)
    placement = Placement.of(files, request.selection, recorded, repository, bodies, at_once=not request.each_turn)
    planner = _Planner(placement, request.stage, recorded.changes, repository, bodies)
    picks, guesses = _with_guesses_decided(request, placement.picks, planner.target)
    refusal = planner.add_all(_by_turn(picks) if request.each_turn else {None: picks})
    steps = [] if refusal else planner.steps
    warnings += _changed_again(picks, planner.target) if steps else []
    if steps and repository.branch is None and not request.stage:
        warnings.append("HEAD is detached, so this commit is on no branch.")
    changed = {name for change in recorded.changes for name in (change.rename_from, change.path) if name}
    is_empty = not any(placement.picks.values())
    return Plan(request, repository, bodies, steps, guesses, warnings, refusal, is_empty, changed)


class _Planner:
    """Turns parts of a selection into steps, each on top of the last. The `target` is HEAD, or the index to stage."""

    def __init__(
        self, placement: Placement, stage: bool, changes: Sequence[Change], repository: Repository, bodies: Bodies
    ) -> None:
        self.steps: list[Step] = []
        self.target = placement.base(placement.staged if stage else placement.head, bodies)
        # Where something else is staged in a file, the selection has to be put into that version too.
        differing = {weave: placed for weave, placed in placement.staged.items() if placed != placement.head[weave]}
        self._index = placement.base({} if stage else differing, bodies)
        self._stage = stage
        self._changes = changes
        self._repository = repository
        self._bodies = bodies
        self._vacated: set[str] = set()

    def add_all(self, turns: Mapping[int | None, Picks]) -> Refusal | None:
        """In order, except that a turn which ran beside a later one and edited its lines has to follow it."""
        waiting = dict(turns)
        while waiting:
            ready = (turn for turn in waiting if len(waiting) == 1 or self._stands_alone(waiting[turn]))
            turn = next(ready, next(iter(waiting)))
            if refusal := self._add(self.target.lacking(waiting.pop(turn)), turn):
                return refusal
        return None

    def _stands_alone(self, picks: Picks) -> bool:
        return not self.target.obstacles(self.target.lacking(picks))

    def _add(self, picks: Picks, turn: int | None) -> Refusal | None:
        files, repository = self.target.files, self._repository
        changes = changes_of(event for weave, events in picks.items() for event in files[weave].effective(events))
        so_far = [*changes, *(change for step in self.steps for change in step.changes)]
        if obstacles := self.target.obstacles(picks):
            return _refusal(obstacles, so_far)
        deltas = _with_modes_kept(self.target.take(picks), repository)
        if obstacles := _in_the_way(deltas, self._vacated, self._changes, repository, self._stage):
            return _refusal(obstacles, so_far)
        unstaged = self._index.lacking(picks)
        if obstacles := self._index.obstacles(unstaged):
            return Refusal(
                f"What is staged of {obstacles[0].path} does not go together with this.",
                "Commit it first, or unstage it with `git restore --staged`.",
            )
        if deltas:
            staged_apart = {change.seq for weave in self._index.files for change in weave.changes}
            staging = [delta for delta in deltas if delta.last.seq not in staged_apart]
            staging += _with_modes_kept(self._index.take(unstaged), repository)
            whole = {weave.changes[-1].path for weave in picks if files[weave].is_up_to_date()}
            self.steps.append(Step(deltas, staging, changes, whole, turn))
        return _unavailable(deltas, repository, self._bodies)


def _changed_again(picks: Picks, target: Base) -> list[str]:
    """A warning if lines that have gone into the target are no longer as the file has them."""
    later: list[Event] = []
    for weave, events in picks.items():
        file = target.files[weave]
        pending = (file.pending[each.piece] for each in events if each.adds and each.piece in file.present)
        later += [rest[-1] for rest in pending if rest and not rest[-1].adds]
    changes = [change for change in changes_of(later) if not change.format_only]
    named = some_of([f"{change.path} (change {change.seq}, {_author(change)})" for change in changes])
    return [f"Some of these lines were changed again afterwards, and that is left out: {named}."] if changes else []


def _without_outsiders(
    selection: Selection, recorded: Recorded, repository: Repository
) -> tuple[list[list[Change]], list[str]]:
    """The files to commit less those that `git add` would not take, and a warning for each kind of them."""
    files = files_to_commit(selection, recorded)
    latest = {change.path: change for change in recorded.changes}
    too_large = {path for path, change in latest.items() if not change.visible and change.kind != "deleted"}
    entries = repository.entries({name for file in files for name in names_of(file)})

    def reason(path: str) -> str | None:
        for folder in folders_of(path):
            is_submodule = folder in entries and entries[folder].mode == SUBMODULE
            if is_submodule or os.path.lexists(repository.root / folder / ".git"):
                return f"they belong to the repository in {folder}/, where they have to be committed"
        if path in recorded.ignored or not is_ours_to_write(path):
            return "git ignores them"
        if path in too_large:
            return "they are too large to be recorded, and need `git add`"
        return "a sparse checkout or `update-index` tells git to overlook them" if path in repository.kept_out else None

    left_out: dict[str | None, list[str]] = {}
    kept = []
    for file in files:
        if why := next(filter(None, map(reason, names_of(file)[-2:])), None):
            left_out.setdefault(why, []).append(file[-1].path)
        else:
            kept.append(file)
    unrecorded = [latest[path] for path in too_large.difference(file[-1].path for file in files)]
    for (change,) in () if selection.reviewed or selection.has_lines else chosen_files(unrecorded, selection):
        left_out.setdefault(reason(change.path), []).append(change.path)
    return kept, [f"Left out, since {why}: {some_of(sorted(paths))}." for why, paths in left_out.items()]


def _with_guesses_decided(request: Request, picks: Picks, target: Base) -> tuple[Picks, list[Change]]:
    """A guess matters only where changes are chosen by who made them."""
    if not request.each_turn and request.selection.turn is None and request.selection.agent is None:
        return picks, []
    guessed = {
        weave: {event for event in events if event.hunk.change and event.hunk.change.attribution.is_unproved}
        for weave, events in picks.items()
    }
    open_ = (event for weave, events in guessed.items() for event in target.files[weave].effective(events))
    guesses = changes_of(open_)
    if request.guessed == "include":
        return picks, guesses
    harmless = {weave: events - guessed[weave] for weave, events in picks.items()}
    return harmless, guesses


def _by_turn(picks: Picks) -> dict[int | None, Picks]:
    """A selection's part in each turn of an agent, in order. What may be of several goes with the last of them."""
    turns: dict[int, dict[Weave, set[Event]]] = {}
    for weave, events in picks.items():
        for event in events:
            if (change := event.hunk.change) and not is_reversal(change):
                turn = change.attribution.turn or next(reversed(change.attribution.possible_turns), None)
                if turn and turn.number is not None:
                    turns.setdefault(turn.number, {}).setdefault(weave, set()).add(event)
    return {number: turns[number] for number in sorted(turns)}


def _with_modes_kept(deltas: list[Delta], repository: Repository) -> list[Delta]:
    """Where the executable bit on disk means nothing, git keeps each file's mode, and gives a new one the plain one."""

    def kept(delta: Delta) -> Delta:
        mode = delta.before.mode if delta.before else REGULAR
        if delta.after is None or delta.after.mode in (mode, SYMLINK) or mode == SYMLINK or repository.keeps_modes:
            return delta
        return delta._replace(after=delta.after._replace(mode=mode))

    return [delta for delta in map(kept, deltas) if delta.rename_from or not same_state(delta.before, delta.after)]


def _in_the_way(
    deltas: Sequence[Delta], vacated: set[str], changes: Sequence[Change], repository: Repository, in_index: bool
) -> list[Obstacle]:
    """New paths that another file still has, as its name or its folder. `vacated` gathers those that are freed."""
    vacated.update(delta.rename_from or delta.path for delta in deltas if delta.rename_from or not delta.after)
    new = [delta.path for delta in deltas if delta.rename_from or not delta.before]
    entries, found = repository.entries(new, in_index), []
    for path in new:
        there = {name for name in (*folders_of(path), path) if name in entries and entries[name].mode != FOLDER}
        if path in entries and entries[path].mode == FOLDER:
            there |= repository.files_under(path)
        if there := there - vacated:
            leaving = [each for each in changes if each.rename_from in there or (each.path in there and not each.after)]
            found.append(Obstacle(path, leaving, leaving))
    return found


def _unavailable(deltas: Iterable[Delta], repository: Repository, bodies: Bodies) -> Refusal | None:
    """Get hold of every body. One that was too large to keep is taken from the file, if it is still that."""
    for delta in deltas:
        if delta.after and delta.after.sha256 not in repository.object_ids:
            if not delta.after.stored:
                bodies.offer(delta.after.sha256, (repository.root / delta.path).read_bytes)
            try:
                bodies.checked(delta.after)
            except UnavailableError:
                return Refusal(
                    f"That version of {delta.path} was not kept, and the file has changed since.",
                    "Include its later changes, or choose other files with --path.",
                )
    return None


def _refusal(obstacles: Sequence[Obstacle], chosen: Sequence[Change]) -> Refusal:
    if unrecorded := [obstacle.path for obstacle in obstacles if not obstacle.direct]:
        return Refusal(
            f"This edits work in {some_of(unrecorded)} that was already uncommitted when the session began, or that "
            "was not recorded.",
            "Commit that with `git add -p` and `git commit` first, or choose other files with --path.",
        )
    direct = [f"change {each.seq} to {each.path} ({_author(each)})" for first in obstacles for each in first.direct]
    wider = Selection.of_changes(
        change.seq for change in (*chosen, *(each for one in obstacles for each in one.needed))
    )
    return Refusal(
        f"This builds on {some_of(direct)}, which {'are' if len(direct) > 1 else 'is'} not committed.",
        "Commit that first, or both together:",
        wider,
    )


def _author(change: Change) -> str:
    credit = change.attribution
    return f"{credit.label}, turn {credit.turn.number}" if credit.turn else credit.label
