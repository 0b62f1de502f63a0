"""A flag, and the changed file that it is found in."""

import hashlib
from typing import Literal, NamedTuple, get_args

from diffwalker.content.document import Document
from diffwalker.history.changeset import Delta
from diffwalker.model.changes import Attribution, Side
from diffwalker.model.notes import DISMISSED_FLAG, Mark

# Most urgent first.
Kind = Literal["secret", "lost-work", "reach", "guard", "test", "stub", "suppression", "dependency", "thrash", "custom"]
KINDS: tuple[Kind, ...] = get_args(Kind)


class FlagInput(NamedTuple):
    """One file of a batch or a changeset. A side on which it does not exist has no lines."""

    path: str
    document: Document
    by_operator: bool = False
    rename_from: str | None = None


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

    def is_same(self, other: "RecordedFlag") -> bool:
        """Whether the two are one flag, found at different times, or in a change and in a changeset."""
        seqs = {self.seq, other.seq} - {None}
        return len(seqs) <= 1 and (self.flag.path, self.flag.subjects) == (other.flag.path, other.flag.subjects)

    def is_behind(self, delta: Delta | None) -> bool:
        """Whether it is present, and was raised by one of the changes that make up a delta."""
        if delta is None or self.seq is None or not self.present:
            return False
        return self.flag.path in delta.marks and delta.first_seq <= self.seq <= delta.last.seq


def subject(*parts: str) -> frozenset[str]:
    """The `subjects` of a flag that is about one thing, which these parts identify."""
    digest = hashlib.sha256("\0".join(parts).encode(errors="backslashreplace"))
    return frozenset({digest.hexdigest()[:16]})
