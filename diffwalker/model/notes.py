"""Records of the operator's notes: what one is about, its drafts, its delivery and its replies."""

from typing import Literal, NamedTuple

from diffwalker.errors import WalkError
from diffwalker.model.changes import Side

DeliveryStatus = Literal["pending", "sent", "noted", "failed"]

MAX_NOTE_BYTES = 64 * 1024
NOBODY_LISTENING = (
    "No agent is listening, so the note will wait: run `diffwalker setup claude` (or codex, gemini, opencode) "
    "to connect one."
)


def check_body(body: str) -> None:
    """Refuse the text of a note if it is empty or too long."""
    if not body.strip():
        raise WalkError("The note is empty.", "Write something for the agent to read.")
    size = len(body.encode(errors="replace"))
    if size > MAX_NOTE_BYTES:
        raise WalkError(
            f"The note has {size:,} bytes, and the limit is {MAX_NOTE_BYTES:,}.",
            "Shorten it, or put the text in a file and name that in the note.",
        )


class Target(NamedTuple):
    """What an annotation is about. With no lines it is the whole change; `scope` names a wider view than one change."""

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
        """About many files: `path` is then the folder that holds them all, and `seq` their last change."""
        return self.path.endswith("/")

    @property
    def place(self) -> str:
        if self.line_start is None:
            return self.path
        span = f"{self.line_start}" if self.line_end == self.line_start else f"{self.line_start}-{self.line_end}"
        return f"{self.path}:{span}"


class Draft(NamedTuple):
    """A note being written. Its id becomes the annotation's."""

    id: str
    target: Target
    body: str = ""
    addressed_to: str | None = None


class Reply(NamedTuple):
    id: str
    author: str
    body: str
    at: float


class Note(NamedTuple):
    id: str
    target: Target
    body: str
    author: str
    created_at: float
    changed_by: str | None  # The agent credited with the change, and when it was made.
    changed_at: float
    addressed_to: str | None = None  # The operator's choice; None leaves it to the routing.
    status: DeliveryStatus = "pending"
    delivered_to: str | None = None
    route: str | None = None  # Delivery's own record of where it is sending this, written before it sends.
    attempts: int = 0
    attempted_at: float | None = None
    error: str | None = None
    read_at: float | None = None
    replies: tuple[Reply, ...] = ()

    @property
    def state(self) -> str:
        return "read" if self.read_at is not None else self.status

    @property
    def undelivered(self) -> bool:
        return self.status in ("pending", "failed")


class Recipients(NamedTuple):
    """Who would get a note now, who else could, and whether any agent is there to read it."""

    default: str | None  # None: it becomes a note.
    choices: list[str]
    listening: bool


class Mark(NamedTuple):
    """How much of one file is reviewed: all up to change `seq`, and beyond that the changes and edits in `parts`."""

    seq: int = 0
    parts: frozenset[str] = frozenset()

    def has_change(self, seq: int) -> bool:
        """Whether the whole of change `seq` is reviewed."""
        return seq <= self.seq or str(seq) in self.parts
