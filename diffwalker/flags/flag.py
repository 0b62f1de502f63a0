"""A flag, and the changed file that it is found in."""

import hashlib
from typing import Literal, NamedTuple, get_args

from diffwalker.diffs.document import Document
from diffwalker.model.changes import Attribution, Side

# Most urgent first.
Kind = Literal["secret", "lost-work", "reach", "guard", "test", "stub", "suppression", "dependency", "thrash", "custom"]
KINDS: tuple[Kind, ...] = get_args(Kind)


class FileDiff(NamedTuple):
    """One file of a batch or a changeset. A side on which it does not exist has no lines."""

    path: str
    document: Document
    by_operator: bool = False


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


class RecordedFlag(NamedTuple):
    """A flag whose line is one of the change `seq`. A write that is not recorded has no `seq`."""

    flag: Flag
    seq: int | None
    attribution: Attribution
    present: bool  # Whether the workspace still has what it is about.


def subject(*parts: str) -> frozenset[str]:
    digest = hashlib.sha256("\0".join(parts).encode(errors="backslashreplace"))
    return frozenset({digest.hexdigest()[:16]})
