"""Records of the operator's notes: what one is about, its delivery, its replies and where its code is now."""

from typing import Any, Literal, NamedTuple, NewType, Self, get_args, get_type_hints

from diffwalker.base.errors import UsageError, WalkError
from diffwalker.base.times import to_iso
from diffwalker.model.changes import Side, is_person

NoteId = NewType("NoteId", str)
DeliveryStatus = Literal["pending", "sent", "noted", "failed", "withdrawn"]
CodeState = Literal["unchanged", "changed", "gone"]

_UNDELIVERED = ("pending", "failed")

MAX_NOTE_BYTES = 64 * 1024
NOBODY_LISTENING = "No agent is listening, so the note waits for one. `diffwalker setup` connects a new agent."


def delivery_word(state: str) -> str:
    """What a person reads for a note's state. Programs are given the state itself."""
    return "waiting" if state == "noted" else state


def check_body(body: str, what: str = "note") -> None:
    """Refuse the text of a note if it is empty or too long."""
    if not body.strip():
        raise WalkError(f"The {what} is empty.", "Write something for the other side to read.")
    size = len(body.encode(errors="replace"))
    if size > MAX_NOTE_BYTES:
        raise WalkError(
            f"The {what} has {size:,} bytes, and the limit is {MAX_NOTE_BYTES:,}.",
            "Shorten it, or put the text in a file and name that file.",
        )


class NoteAnchor(NamedTuple):
    """What a note is about. With no lines it is the whole change; `scope` names a wider view than one change.

    `seq` and `batch` are 0 for a file as it was at the start of the session.
    """

    seq: int
    batch: int
    path: str
    before_id: str | None
    after_id: str | None
    side: Side = "after"
    line_start: int | None = None
    line_end: int | None = None
    quote: str = ""
    scope: str | None = None

    @property
    def is_wide(self) -> bool:
        """Whether it is about many files. `path` is then the folder that holds them, and `seq` their last change."""
        return self.path.endswith("/")

    @property
    def lines(self) -> range | None:
        """The noted lines, counted from 0."""
        if self.line_start is None or self.line_end is None:
            return None
        return range(self.line_start - 1, self.line_end)

    @property
    def place(self) -> str:
        return _place(self.path, self.lines)

    @classmethod
    def from_json(cls, value: Any) -> Self:
        """The inverse of `_asdict`, for values that may have come from anywhere."""
        kinds = get_type_hints(cls) | {"side": str}
        try:
            anchor = cls(**value)
        except TypeError:
            raise UsageError("That is not a place for a note.") from None
        is_typed = all(isinstance(each, kinds[name]) for name, each in anchor._asdict().items())
        if not is_typed or anchor.side not in get_args(Side):
            raise UsageError("That is not a place for a note.")
        return anchor

    def as_json(self) -> dict[str, object]:
        return {
            "seq": self.seq or None,
            "batch": self.batch or None,
            "path": self.path,
            "side": self.side,
            "line_start": self.line_start,
            "line_end": self.line_end,
            "quote": self.quote,
        }


class Position(NamedTuple):
    """Where a note's code is now, and what has become of it since the noted change.

    `path` is None if the file no longer exists. `lines` count from 0. They are None for a note on a whole change, and
    empty where the code stood if it is not there.
    """

    code: CodeState
    path: str | None
    lines: range | None = None

    @property
    def line(self) -> int | None:
        """The first line, counted from 1."""
        if self.lines is None or self.code == "gone":
            return None
        return self.lines.start + 1

    @property
    def place(self) -> str:
        return _place(self.path or "", self.lines)

    def as_json(self) -> dict[str, object]:
        return {"code": self.code, "current_path": self.path, "current_line": self.line}


def _place(path: str, lines: range | None) -> str:
    if not lines:
        return path
    if len(lines) == 1:
        return f"{path}:{lines.stop}"
    return f"{path}:{lines.start + 1}-{lines.stop}"


class Draft(NamedTuple):
    """A note that has not been sent. Its id becomes the note's."""

    id: str
    target: NoteAnchor
    body: str = ""
    addressed_to: str | None = None
    reply_to: str | None = None  # The note that began the thread, if this is the operator's reply.

    def to_json(self) -> dict[str, object]:
        """All of it, for a page to hold and send back. `as_json` is what commands print."""
        return self._asdict() | {"target": self.target._asdict()}

    @classmethod
    def from_json(cls, value: Any) -> Self:
        match value:
            case {"id": str(id), "body": str(body), "addressed_to": str() | None as to, "reply_to": str() | None as re}:
                return cls(id, NoteAnchor.from_json(value.get("target")), body, to, re)
        raise UsageError("That is not a draft.")

    def as_json(self) -> dict[str, object]:
        return {"id": self.id, **self.target.as_json(), "body": self.body, "status": "draft", "reply_to": self.reply_to}


class Reply(NamedTuple):
    """An answer in a thread. Only the operator's have a `state` and an `error`, which are those of their delivery."""

    id: str
    author: str
    body: str
    at: float
    state: str | None = None
    error: str | None = None

    @property
    def from_operator(self) -> bool:
        return self.state is not None

    def as_json(self) -> dict[str, object]:
        fields: dict[str, object] = {"author": self.author, "body": self.body, "at": to_iso(self.at)}
        if self.from_operator:
            fields |= {"id": self.id, "status": self.state, "error": self.error}
        return fields


class Response(NamedTuple):
    """What a room reports of a note: when it was read and by whom, and its replies."""

    read_at: float | None = None
    read_by: str | None = None
    replies: tuple[Reply, ...] = ()


class Note(NamedTuple):
    """A note that the operator has sent, or that an agent has left for the operator.

    The operator's reply in a thread is a note too, and has `reply_to`.
    """

    id: str
    target: NoteAnchor
    body: str
    author: str
    created_at: float
    addressed_to: str | None = None  # The operator's choice; None leaves it to the routing.
    status: DeliveryStatus = "pending"
    delivered_to: str | None = None
    route: str | None = None  # Where the sender is sending this, written before it sends.
    attempts: int = 0
    attempted_at: float | None = None
    error: str | None = None
    read_at: float | None = None
    replies: tuple[Reply, ...] = ()
    reply_to: str | None = None
    review: str | None = None  # An id that the notes sent together share.
    summary: str = ""  # What the operator said about that review as a whole.
    resolved_at: float | None = None
    warning: str | None = None  # What its room said on taking it, if that may keep it from being read.
    replies_seen: int = 0  # How many of the agents' replies in its thread the operator has seen.

    @property
    def state(self) -> str:
        return "read" if self.read_at is not None else self.status

    @property
    def from_agent(self) -> bool:
        return not is_person(self.author)

    @property
    def undelivered(self) -> bool:
        """Whether the note, or one of the operator's replies to it, is not yet in a room."""
        return self.status in _UNDELIVERED or any(reply.state in _UNDELIVERED for reply in self.replies)

    @property
    def is_open(self) -> bool:
        return self.resolved_at is None

    @property
    def thread(self) -> Literal["open", "resolved"]:
        return "open" if self.is_open else "resolved"

    @property
    def is_answered(self) -> bool:
        """Whether the last word in the thread is an agent's."""
        return bool(self.replies) and not self.replies[-1].from_operator

    @property
    def unread_replies(self) -> int:
        return max(sum(not reply.from_operator for reply in self.replies) - self.replies_seen, 0)

    def outcome(self, position: Position) -> str:
        """How the thread stands, such as `open, replied, code unchanged`."""
        replied = ", replied" if self.is_open and self.is_answered else ""
        return f"{self.thread}{replied}, code {position.code}"

    def has_moved(self, position: Position) -> bool:
        """Whether the noted code now stands in another file or at other lines."""
        return position.path is not None and position.code != "gone" and position.place != self.target.place

    def as_json(self) -> dict[str, object]:
        return {
            "id": self.id,
            **self.target.as_json(),
            "body": self.body,
            "author": self.author,
            "created_at": to_iso(self.created_at),
            "status": self.state,
            "delivered_to": self.delivered_to,
            "error": self.error,
            "read_at": self.read_at and to_iso(self.read_at),
            "replies": [reply.as_json() for reply in self.replies],
            "thread": self.thread,
            "reply_to": self.reply_to,
            "review": self.review,
            "summary": self.summary or None,
        }


class Placement(NamedTuple):
    """Where a note is shown in a diff: under a line of the file, counted from 0, or with None above the diff."""

    note: Note | Draft
    side: Side
    line: int | None


class Recipients(NamedTuple):
    """Who would get a note now, who else could, and whether any agent is there to read it."""

    default: str | None  # None: it waits for whoever looks first.
    choices: list[str]
    listening: bool
    problem: str | None = None  # Why the rooms could not be read. The rest then means nothing.


DISMISSED_FLAG = "f"  # A part of a mark that begins so is a dismissed flag.


class Mark(NamedTuple):
    """How much of one file is reviewed: all up to change `seq`, and beyond that the changes and edits in `parts`."""

    seq: int = 0
    parts: frozenset[str] = frozenset()

    def has_change(self, seq: int) -> bool:
        """Whether the whole of change `seq` is reviewed."""
        return seq <= self.seq or str(seq) in self.parts
