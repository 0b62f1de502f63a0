"""The plan of an undo, a redo or a restore: what would happen to each file, and the words and JSON that say so."""

import hashlib
from array import array
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from diffwalker.base.errors import WalkError
from diffwalker.base.text import count, some_of
from diffwalker.content.bodies import Bodies
from diffwalker.files.survey import Survey
from diffwalker.history.changeset import Delta
from diffwalker.history.selection import Selection
from diffwalker.model.changes import EXECUTABLE, SYMLINK, Change, Version

Action = Literal["write", "delete", "move", "conflict", "unavailable"]


class FileState(NamedTuple):
    """Where a file is and what it holds. With no version, it does not exist."""

    path: str
    version: Version | None


class Transition(NamedTuple):
    """One file going from one state to another, by a change or by an undo."""

    before: FileState
    after: FileState


class Step(NamedTuple):
    """What happens to one file. A move goes from `source` to `path`, and may change the content on the way.

    `changes` are those that it takes out, but see `shortened`. `reason` says why a blocked file is left alone.
    """

    action: Action
    path: str
    source: str | None = None
    present: Version | None = None
    result: Version | None = None
    changes: Sequence[Change] = ()
    reason: str | None = None
    blocked_by: Sequence[Change] = ()  # The changes that would have to go too.
    left_out: Sequence[Change] = ()  # The guesses that stay in the file.
    more_seqs: Sequence[int] = ()  # The changes that it takes out beyond `changes`.

    @property
    def seqs(self) -> list[int]:
        """The numbers of all the changes that it takes out."""
        return sorted([*(change.seq for change in self.changes), *self.more_seqs])

    @property
    def is_blocked(self) -> bool:
        return self.action in ("conflict", "unavailable")

    @property
    def vacates(self) -> str | None:
        return self.path if self.action == "delete" else self.source

    @property
    def writes_content(self) -> bool:
        """Whether the result has to be written. A file that only moves or changes its mode needs no bytes."""
        present, result = self.present, self.result
        if present is None or result is None:
            return result is not None
        return present.sha256 != result.sha256 or (present.mode == SYMLINK) != (result.mode == SYMLINK)

    @property
    def drops_content(self) -> bool:
        """Whether the file's present bytes are replaced or deleted."""
        return self.present is not None and (self.result is None or self.writes_content)

    @property
    def guesses(self) -> list[Change]:
        """The file's chosen changes that are only guesses, taken out or not."""
        return sorted([*(change for change in self.changes if change.attribution.is_unproved), *self.left_out])

    @property
    def delta(self) -> Delta:
        """The step as a diff to preview. Its bodies are in the plan's `bodies`."""
        return Delta(self.path, self.source, self.present, self.result, self.changes[-1], self.changes[0].seq)

    @property
    def words(self) -> str:
        """What happens, as one line."""
        if self.is_blocked:
            blockers = f" (blocked by {describe(self.blocked_by)})" if self.blocked_by else ""
            return f"{self.path} {self.reason}{blockers}"
        name = f"{self.source} → {self.path}" if self.source else self.path
        name += "" if self.present else " comes back"
        remarks = self._remarks()
        return f"{name} ({'; '.join(remarks)})" if remarks else name

    def blocked(self, reason: str) -> "Step":
        path = self.source or self.path
        return self._replace(action="conflict", path=path, source=None, present=None, result=None, reason=reason)

    def shortened(self) -> "Step":
        """With only the number of each change that nothing is said of, so that the plan of a long session is small.

        The first and the last stay whole, as do each author's last, the guesses and the bookkeeping rows.
        """
        whole = {self.changes[0].seq, *{change.attribution.agent: change.seq for change in self.changes}.values()}
        whole.update(change.seq for change in self.changes if change.attribution.is_unproved or not change.visible)
        return self._replace(
            changes=[change for change in self.changes if change.seq in whole],
            more_seqs=array("q", (change.seq for change in self.changes if change.seq not in whole)),
        )

    def record(self) -> dict[str, object]:
        return {
            "path": self.path,
            "action": self.action,
            "from": self.source,
            "reason": self.reason,
            "changes": self.seqs,
            "guessed": [change.seq for change in self.guesses],
            "blocked_by": [change.seq for change in self.blocked_by],
            "applied": False,
            "saved": None,
        }

    def _remarks(self) -> list[str]:
        present, result, remarks = self.present, self.result, []
        if present and result:
            if (present.mode == SYMLINK) != (result.mode == SYMLINK):
                remarks.append("a link in place of a file" if result.mode == SYMLINK else "a file in place of a link")
            elif present.mode != result.mode:
                remarks.append("executable" if result.mode == EXECUTABLE else "no longer executable")
            if self.source and present.sha256 != result.sha256:
                remarks.append("edited")
        if guesses := [change for change in self.changes if change.attribution.is_unproved]:
            remarks.append(describe(guesses))
        return remarks


class Plan(NamedTuple):
    """All that an undo, a redo or a restore would do, with what it saw and the bytes that it would write.

    `guessed` are no part of it. Each is what taking out a file's guesses would do on top of that file's step.
    """

    title: str
    command: str  # Carries it out from a shell in the workspace, as far as it is possible.
    steps: list[Step]
    warnings: list[str]
    bodies: Bodies
    disk: Survey
    head_mark: tuple[int, ...]
    last_seq: int  # The journal's last change at the time.
    unrecorded: list[str]  # Files to be replaced whose bytes the store does not have.
    agents: list[str]  # Those to be told.
    guessed: Sequence[Step] = ()
    asks: bool = False  # Nobody has said yet whether the guesses are to go.
    unblocking: Selection | None = None  # The same changes, and those that block them.
    redoes: Path | None = None  # The record of the undo that this takes back.

    @property
    def id(self) -> str:
        """A digest of what it would do. It changes with any of its files, and with HEAD."""
        steps = [(step.action, step.path, step.source, step.present, step.result) for step in self.steps]
        return hashlib.sha256(ascii((self.title, self.redoes, self.head_mark, steps)).encode()).hexdigest()[:32]

    @property
    def possible(self) -> list[Step]:
        return [step for step in self.steps if not step.is_blocked]

    @property
    def blocked(self) -> list[Step]:
        return [step for step in self.steps if step.is_blocked]

    @property
    def unblocking_command(self) -> str | None:
        stays_blocked = any(not step.blocked_by for step in self.blocked)
        return self.unblocking.command_line("undo", *["--partial"] * stays_blocked) if self.unblocking else None

    @property
    def guesses(self) -> list[Change]:
        """The guesses that are left out."""
        return sorted(change for step in self.guessed for change in step.changes)

    @property
    def message(self) -> str:
        if not (self.steps or self.guessed):
            return f"{self.title}: there is nothing to do."
        parts = [f"{count(len(self.possible), 'file')} would change"]
        parts += [f"{count(len(self.blocked), 'file')} cannot"] if self.blocked else []
        parts += [f"{count(len(self.guesses), 'guessed change')} would stay"] if self.guessed else []
        return f"{self.title}: {', '.join(parts)}."

    def lines(self) -> list[str]:
        """A line for each step, and for each file's guesses."""
        return [*lines_of(self.steps), *self.guess_lines()]

    def guess_lines(self) -> list[str]:
        if self.asks:
            return [f"{'guess':<11} {step.action} {step.words}" for step in self.guessed]
        return [f"{'skip':<11} {step.source or step.path} ({describe(step.changes)})" for step in self.guessed]

    def records(self) -> list[dict[str, object]]:
        return [*(step.record() for step in self.steps), *self.guess_records()]

    def guess_records(self) -> list[dict[str, object]]:
        """A record for each file in which there are only guesses to take out."""
        covered = {change.seq for step in self.steps for change in step.left_out}
        alone = [step for step in self.guessed if step.changes[0].seq not in covered]
        if self.asks:
            return [step.record() for step in alone]
        return [step.record() | {"action": "skip", "path": step.source or step.path, "from": None} for step in alone]

    def check(self, partial: bool) -> None:
        """Raise `RefusedError` unless it can be carried out: as a whole, or with `partial` as far as is possible."""
        if self.asks:
            remedy = "`--guessed include` takes them out too, and `--guessed skip` leaves them in."
            cause = f"The author of {count(len(self.guesses), 'change')} is only a guess. Nothing was written."
            raise RefusedError(self, cause, remedy)
        if self.blocked and not partial:
            first, total = self.blocked[0], len(self.blocked)
            cause = first.words if total == 1 else f"{count(total, 'file')} cannot be undone"
            raise RefusedError(self, f"{cause}. Nothing was written.", self._remedy())

    def _remedy(self) -> str:
        remedies = []
        if self.unblocking_command:
            remedies.append(f"`{self.unblocking_command}` takes out what blocks it too.")
        if self.possible:
            remedies.append(f"--partial does the other {count(len(self.possible), 'file')}.")
        if remedies:
            return " ".join(remedies)
        if self.blocked[0].action == "unavailable":
            return "`max_track_bytes` and `keep_binary_bytes` decide what is kept; `doctor` checks the history."
        if "since" in (self.blocked[0].reason or ""):
            return "`diffwalker restore` puts a whole version back, and drops what came later."
        return "Move what is in the way, and try again."


class RefusedError(WalkError):
    """Nothing was written. `plan` is how things stand now, to be shown."""

    def __init__(self, plan: Plan, cause: str, remedy: str) -> None:
        super().__init__(cause, remedy)
        self.plan = plan


def lines_of(steps: Iterable[Step]) -> list[str]:
    return [f"{step.action:<11} {step.words}" for step in steps]


def describe(changes: Sequence[Change]) -> str:
    """Such as `change 4, probably claude` or `changes 4, 9, by codex`."""
    authors = dict.fromkeys(change.attribution.label for change in changes if change.attribution.kind != "none")
    numbers = some_of([str(change.seq) for change in changes])
    return ", ".join([f"{'changes' if len(changes) > 1 else 'change'} {numbers}", *authors])
