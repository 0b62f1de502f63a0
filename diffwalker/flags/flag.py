"""A flag, and the changed file that it is found in."""

import hashlib
import logging
from collections.abc import Sequence
from typing import Literal, NamedTuple, get_args

from diffwalker.base.errors import WalkError
from diffwalker.base.scheduler import give_way
from diffwalker.content.bodies import ReadBody
from diffwalker.content.document import Document
from diffwalker.content.edits import compare_lines, readable
from diffwalker.history.changeset import Delta
from diffwalker.model.changes import Attribution, Change, Side, comparable
from diffwalker.model.notes import DISMISSED_FLAG, Mark

_LARGEST_FILE_BYTES = 2 * 1024 * 1024

log = logging.getLogger(__name__)

# Most urgent first.
Kind = Literal[
    "secret", "lost-work", "reach", "broken", "guard", "test", "stub", "suppression", "dependency", "thrash", "custom"
]
KINDS: tuple[Kind, ...] = get_args(Kind)


class FlagInput(NamedTuple):
    """One file of a batch or a changeset. A side on which it does not exist has no lines."""

    path: str
    document: Document
    by_operator: bool = False
    rename_from: str | None = None
    is_format_only: bool = False


class Flag(NamedTuple):
    """A fact about a diff that deserves a look. `line` counts from 1 on `side`, and is None for the whole file."""

    kind: Kind
    path: str
    side: Side
    line: int | None
    detail: str
    # Digests of what it is about, such as each of several assertions. They stay the same when its lines shift,
    # so two flags that share one are the same flag in two diffs.
    subjects: frozenset[str]

    @property
    def key(self) -> str:
        """What names it to a page or a script. Like its subjects, it stays the same when its lines shift."""
        (key,) = subject(self.path, *sorted(self.subjects))
        return key

    @property
    def mark_parts(self) -> frozenset[str]:
        """What the reviewed mark of its file holds once it is dismissed."""
        return frozenset(DISMISSED_FLAG + each for each in self.subjects)

    def is_dismissed(self, mark: Mark | None) -> bool:
        return mark is not None and self.mark_parts <= mark.parts


class RecordedFlag(NamedTuple):
    """A flag with the change that raised it, in whose diff its line counts. An unrecorded write has no `seq`."""

    flag: Flag
    seq: int | None
    attribution: Attribution
    present: bool  # Whether the workspace still has what it is about.

    @property
    def id(self) -> str:
        """Tells it from any other of a list, in which one flag may stand for two changes or two lines."""
        return f"{self.flag.key}-{self.seq}-{self.flag.line}"

    def is_same(self, other: "RecordedFlag") -> bool:
        """Whether the two are one flag, found at different times, or in a change and in a changeset."""
        seqs = {self.seq, other.seq} - {None}
        return len(seqs) <= 1 and (self.flag.path, self.flag.subjects) == (other.flag.path, other.flag.subjects)

    def is_behind(self, delta: Delta | None) -> bool:
        """Whether it is present, and was raised by one of the changes that make up a delta."""
        if delta is None or self.seq is None or not self.present:
            return False
        return self.flag.path in delta.marks and delta.first_seq <= self.seq <= delta.last.seq


class FlagReport(NamedTuple):
    """The flags that some changes raised."""

    flags: list[RecordedFlag]  # The most urgent kinds first, and the oldest first within a kind.
    unfinished: list[Change]  # Too large or too slow to search to the end.
    since: int = 0  # The changes up to and with this one were not looked at.
    from_git: Sequence[Change] = ()


def raises_flags(change: Change) -> bool:
    """What git brings in was written elsewhere. An undo or a redo only brings back what has had its flags."""
    turn = change.attribution.turn
    return not is_from_git(change) and not (turn and turn.is_by_operator)


def is_from_git(change: Change) -> bool:
    # A session from before we told git's changes apart has only the move of HEAD to show for them.
    came_with_move = change.batch.head_move and change.batch.source != "git" and change.attribution.kind != "hook"
    return change.attribution.is_git or bool(came_with_move)


def subject(*parts: str) -> frozenset[str]:
    """The `subjects` of a flag that is about one thing, which these parts identify."""
    digest = hashlib.sha256("\0".join(parts).encode(errors="backslashreplace"))
    return frozenset({digest.hexdigest()[:16]})


def read_diffs(deltas: Sequence[Delta], read: ReadBody) -> list[FlagInput | None]:
    """The diff of each delta, or None for a file that is binary, too large or not in the store."""
    from diffwalker.content.formatting import is_format_only  # Late, since the first frame imports this module.

    bodies = {}
    for index, delta in enumerate(deltas):
        if comparable(delta.before, delta.after) and not is_too_large(delta):
            try:
                bodies[index] = read(delta.before), read(delta.after)
            except WalkError as error:
                log.warning("%s cannot be searched for flags: %s", delta.path, error)
    comparisons = compare_lines((readable(old), readable(new)) for old, new in bodies.values())
    diffs: list[FlagInput | None] = [None] * len(deltas)
    for (index, (old, new)), comparison in zip(bodies.items(), comparisons, strict=True):
        give_way()
        delta = deltas[index]
        by_operator = delta.first_seq == delta.last.seq and delta.last.attribution.is_operator
        keeps_mode = bool(delta.before and delta.after and delta.before.mode == delta.after.mode)
        is_formatting = keeps_mode and (is_formatting_change(delta) or is_format_only(delta.path, old, new))
        document = Document.of(old, new, *comparison)
        diffs[index] = FlagInput(delta.path, document, by_operator, delta.rename_from, is_formatting)
    return diffs


def is_formatting_change(delta: Delta) -> bool:
    """Whether a delta is one change, which the recorder has found to be formatting only."""
    return delta.last.format_only and (delta.before, delta.after) == (delta.last.before, delta.last.after)


def is_too_large(delta: Delta) -> bool:
    sizes = [version.size for version in (delta.before, delta.after) if version and not version.is_binary]
    return max(sizes, default=0) > _LARGEST_FILE_BYTES
