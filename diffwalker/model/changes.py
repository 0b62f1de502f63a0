"""Records of what was recorded: versions, changes, batches and who made them. Paths are relative to the workspace."""

from typing import Literal, NamedTuple

FileClass = Literal["source", "opaque", "skipped"]
ChangeKind = Literal["added", "modified", "deleted", "renamed"]
Source = Literal["fs_watch", "reconcile"]
AttributionKind = Literal["owner", "multi_owner", "none", "hook", "inferred"]
Side = Literal["before", "after"]

REGULAR = 0o100644
EXECUTABLE = 0o100755
SYMLINK = 0o120000


class Version(NamedTuple):
    """One state of a file. Unless its `body` is `stored`, we have only the hash, and know what kind of bytes it had."""

    sha256: str
    size: int
    mode: int
    file_class: FileClass
    body: Literal["stored", "text", "binary"]

    @property
    def stored(self) -> bool:
        return self.body == "stored"

    @property
    def id(self) -> str:
        return f"{self.sha256}:{self.size}"


def same_state(one: Version | None, other: Version | None) -> bool:
    if one is None or other is None:
        return one is other
    return one.sha256 == other.sha256 and one.mode == other.mode


def comparable(before: Version | None, after: Version | None) -> bool:
    """Whether every side that exists has a body, so that lines can be compared."""
    return (before is None or before.stored) and (after is None or after.stored)


class Head(NamedTuple):
    """What we last knew of a file that exists.

    `version` is None for a skipped file. `stamp` digests its stat, and is None where that cannot be trusted.
    An `ignored` file was followed until an ignore rule came to cover it.
    """

    version: Version | None
    stamp: int | None
    ignored: bool = False


class Turn(NamedTuple):
    """One holding of the stick, or one prompt. Until it is journaled, `number` is the one it would like."""

    key: str
    agent: str | None
    title: str = ""
    number: int | None = None


class Attribution(NamedTuple):
    kind: AttributionKind
    agent: str | None = None
    tool_call_id: str | None = None
    turn: Turn | None = None

    @property
    def label(self) -> str:
        if self.agent is None:
            return "during handoff" if self.kind == "multi_owner" else "no owner"
        name = "you" if self.agent.startswith("human:") and self.kind == "hook" else agent_name(self.agent)
        return f"probably {name}" if self.kind == "inferred" else f"by {name}"


NOBODY = Attribution("none")


def agent_name(agent_id: str) -> str:
    """`codex` for `codex:1a2b3c4d`, and a person's own name for `human:name`."""
    return agent_id.removeprefix("human:").partition(":")[0] or agent_id


class Batch(NamedTuple):
    id: int
    opened_at: float
    closed_at: float
    source: Source
    head_move: str | None = None


class Change(NamedTuple):
    """A row of the journal. One of class `skipped` is bookkeeping and never shown."""

    seq: int
    batch: Batch
    path: str
    kind: ChangeKind
    file_class: FileClass
    before: Version | None
    after: Version | None
    attribution: Attribution = NOBODY
    rename_from: str | None = None
    added: int | None = None
    removed: int | None = None
    similar_to: str | None = None  # A file deleted in the same batch that resembles this new one.
    undoes: int | None = None  # The file is again as it was before that change.
    unsettled: bool = False

    @property
    def visible(self) -> bool:
        return self.file_class != "skipped"
