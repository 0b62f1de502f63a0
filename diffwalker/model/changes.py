"""Records of what was recorded: versions, changes, batches and who made them. Paths are relative to the workspace."""

from typing import Literal, NamedTuple

FileClass = Literal["source", "opaque", "skipped"]
ChangeKind = Literal["added", "modified", "deleted", "renamed"]
Source = Literal["fs_watch", "reconcile", "git"]
AttributionKind = Literal["owner", "multi_owner", "none", "hook", "inferred", "git"]
Side = Literal["before", "after"]
# What we have of a version. Plain "stored" is text to compare, and "stored text" is too large for that.
# Of the last three we have only the hash.
Body = Literal["stored", "stored binary", "stored text", "text", "binary", "forgotten"]

REGULAR = 0o100644
EXECUTABLE = 0o100755
SYMLINK = 0o120000

LARGE_BYTES = 1024 * 1024


class Version(NamedTuple):
    """One state of a file.

    `mode` is git's: regular, executable or link. `permissions` are the file's own bits, such as 0o600. A link has
    none, and nor has a version that was recorded before they were kept.
    """

    sha256: str
    size: int
    mode: int
    file_class: FileClass
    body: Body
    permissions: int | None = None

    @property
    def stored(self) -> bool:
        """Whether its bytes are in the store, so that it can be restored."""
        return self.body.startswith("stored")

    @property
    def is_large_copy(self) -> bool:
        """Whether it is stored only so that it can be restored, and at a cost that has to be bounded."""
        return self.stored and not self.has_lines and self.size > LARGE_BYTES

    def without_body(self) -> "Version":
        return self._replace(body="binary" if self.is_binary else "text")

    @property
    def has_lines(self) -> bool:
        """Whether it is stored and is text, so that it can be shown and compared."""
        return self.body == "stored"

    @property
    def is_binary(self) -> bool:
        return self.body in ("binary", "stored binary")

    @property
    def id(self) -> str:
        return f"{self.sha256}:{self.size}"


def same_state(one: Version | None, other: Version | None) -> bool:
    """Whether going from one to the other is no change. Of the permissions, only the executable bit counts."""
    if one is None or other is None:
        return one is other
    return one.sha256 == other.sha256 and one.mode == other.mode


def comparable(before: Version | None, after: Version | None) -> bool:
    """Whether every side that exists is stored text, so that lines can be compared."""
    return (before is None or before.has_lines) and (after is None or after.has_lines)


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

    @property
    def is_by_operator(self) -> bool:
        """Whether it is an undo or a redo. The author of a commit and a holder of the stick are people too."""
        return self.key.startswith("prompt:") and is_person(self.agent)


class Attribution(NamedTuple):
    """Who is credited with a change, and how we know."""

    kind: AttributionKind
    agent: str | None = None
    tool_call_id: str | None = None
    turn: Turn | None = None
    name: str | None = None  # Only for an agent whose usual name another agent of the session has too.
    possible_turns: tuple[Turn, ...] = ()  # In place of `turn`, where any of these may have made it. Without titles.
    credited: bool = False  # The operator said so, and nothing but the operator changes that.

    @property
    def is_guess(self) -> bool:
        """Whether the author is only likely."""
        return self.kind == "inferred"

    @property
    def is_unproved(self) -> bool:
        """Whether an undo or a commit of its agent's work has to ask first.

        That is so for a guess, and for an agent that merely held the stick: the operator may have saved meanwhile.
        """
        return self.is_guess or (self.kind == "owner" and not is_person(self.agent))

    @property
    def is_git(self) -> bool:
        """Whether the content came from commits when HEAD moved. It then has no agent and no turn."""
        return self.kind == "git"

    @property
    def is_operator(self) -> bool:
        """Whether the operator made the change through diffwalker, as by an undo, or has claimed it."""
        return self.kind == "hook" and is_person(self.agent)

    @property
    def label(self) -> str:
        if self.is_git:
            return "by git"
        turns = _either([str(turn.number) for turn in self.possible_turns])
        if self.agent is None and turns:
            return f"probably turn {turns}"
        if self.agent is None:
            return "during handoff" if self.kind == "multi_owner" else "author unknown"
        name = "you" if self.is_operator else agent_name(self.agent)
        name = self.name or name
        if turns:
            return f"probably {name}, turn {turns}"
        return f"probably {name}" if self.is_guess else f"by {name}"


NOBODY = Attribution("none")
GIT = Attribution("git")


def _either(choices: list[str]) -> str:
    if len(choices) > 3:
        return f"{choices[0]} to {choices[-1]}"
    return " or ".join(choices)


def is_person(agent_id: str | None) -> bool:
    """Whether an id is a person's, such as the operator's, and not a coding agent's."""
    return agent_id is not None and agent_id.startswith("human:")


def agent_name(agent_id: str) -> str:
    """`codex` for `codex:1a2b3c4d`, and a person's own name for `human:name`."""
    return agent_id.removeprefix("human:").partition(":")[0] or agent_id


class Batch(NamedTuple):
    """The changes that were journaled together."""

    id: int
    opened_at: float
    closed_at: float
    source: Source
    head_move: str | None = None
    after_gap: bool = False  # We were not looking for a while, so states may be missing before these.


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
    coarse: bool = False  # An exact diff was too costly, so `added` and `removed` come from a coarse one.
    came_into_view: bool = False  # The content was there already, ignored or elsewhere. No undo deletes it.
    format_only: bool = False  # It only lays the code out differently. This can become known after the row is there.

    @property
    def visible(self) -> bool:
        return self.file_class != "skipped"
