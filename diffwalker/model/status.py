"""Records of how a session stands: its totals, its writer and its room."""

from typing import Literal, NamedTuple

from diffwalker.base.errors import WalkError


class RoomState(NamedTuple):
    """A room at one moment. `owner` is None unless a living member holds the stick."""

    kind: Literal["talking-stick", "local"]
    room_id: str
    owner: str | None = None
    turn_id: int | None = None
    event_seq: int | None = None
    shared: bool = False  # Other worktrees use this room too, so its owner may be working elsewhere.


class SessionInfo(NamedTuple):
    """A session's identity and its totals."""

    session_id: str
    workspace: str
    started_at: float
    baseline_files: int | None  # None until the baseline is captured.
    files: int
    skipped: int
    changes: int


class Health(NamedTuple):
    """What the writer tells everybody else about itself."""

    state: Literal["baseline", "watching"] = "baseline"
    done: int = 0
    total: int = 0
    backlog: int = 0
    behind_since: float | None = None
    polling: str | None = None  # Why events are not enough.
    trouble: str | None = None


# A pane takes over by itself from a writer that quit or was killed. After the others it waits for a key.
StopReason = Literal["quit", "stopped", "idle", "room gone", "workspace gone", "failed"]


class Stop(NamedTuple):
    """Why a writer stopped."""

    reason: StopReason
    error: WalkError | None = None

    @property
    def detail(self) -> str | None:
        return str(self.error) if self.error else None


class WriterStatus(NamedTuple):
    """Whether a writer runs. If none does, `reason` says why, and is `killed` if the last one never got to say."""

    alive: bool
    pid: int | None = None
    holder_id: str | None = None
    health: Health = Health()
    silent: bool = False  # Alive, but its heartbeat has stopped.
    reason: StopReason | Literal["killed"] | None = None
    detail: str | None = None
    automatic: bool = False  # A hook started it, and it makes way for a pane.


class SessionStatus(NamedTuple):
    """How a session stands now. An archive has its file's name in `archive`, and no writer and no room."""

    workspace: str
    context: str
    info: SessionInfo
    store_bytes: int
    writer: WriterStatus | None = None
    room: RoomState | None = None
    attached: bool = False  # Another process is recording.
    archive: str | None = None
