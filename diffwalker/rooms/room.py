"""What delivery needs from a room, and the records that pass between them."""

import getpass
import json
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol, Self

from diffwalker.errors import WalkError
from diffwalker.model.notes import Reply

LOCAL = "local"  # The built-in room's id.


class Member(NamedTuple):
    agent_id: str
    active: bool
    last_seen_at: float
    harness: str | None = None
    harness_session: str | None = None
    display_name: str | None = None
    state: str | None = None  # What hooks last saw it doing.
    owned_until: float | None = None  # When it last gave up the stick.

    @property
    def is_person(self) -> bool:
        return self.agent_id.startswith("human:")


class Roster(NamedTuple):
    """Who is in a room, ourselves left out."""

    room_id: str
    members: tuple[Member, ...] = ()
    owner: str | None = None
    watched: bool = False  # Some `inbox --wait` is running.

    @property
    def active(self) -> list[Member]:
        return [member for member in self.members if member.active]

    def find(self, agent_id: str | None) -> Member | None:
        return next((member for member in self.members if member.agent_id == agent_id), None)


class Route(NamedTuple):
    """Where an annotation is going, and in which words. With no recipient it is a note for whoever comes."""

    room_id: str
    recipient: str | None
    parts: tuple[str, ...] = ()
    pinned: bool = False  # The operator chose the recipient, so nobody else may have it.

    def to_json(self) -> str:
        return json.dumps(self._asdict())

    @classmethod
    def from_json(cls, text: str) -> Self:
        fields = json.loads(text)
        return cls(fields["room_id"], fields["recipient"], tuple(fields["parts"]), fields["pinned"])


class Parcel(NamedTuple):
    id: str
    route: Route
    fields: Mapping[str, object]  # The annotation as `inbox --json` shows it.


class Receipt(NamedTuple):
    """How many parts of a parcel are in its room, and where the first of them is."""

    parts: int = 0
    event_seq: int | None = None
    note_id: str | None = None


class Response(NamedTuple):
    """What became of a parcel."""

    read_at: float | None = None
    read_by: str | None = None
    replies: tuple[Reply, ...] = ()


class DeliveryError(WalkError):
    """This attempt failed, and a later one may not."""


class StalledError(DeliveryError):
    """`tt` did not finish in time."""


class RouteGoneError(DeliveryError):
    """The room or the recipient is no longer there, so the annotation needs another route."""


class RefusedError(DeliveryError):
    """Trying the same again cannot help."""


class Room(Protocol):
    async def roster(self) -> Roster | None:
        """None if the room no longer exists."""

    async def receipt(self, parcel: Parcel) -> Receipt:
        """What an earlier attempt left in the room."""

    async def send(self, parcel: Parcel) -> Receipt:
        """Put in the parts that are not there yet. Raises `DeliveryError`."""

    async def responses(self, parcels: Sequence[Parcel]) -> dict[str, Response]:
        """Read marks and replies, by parcel id."""


def operator_id() -> str:
    """The same id that Talking Stick gives this user."""
    try:
        user = getpass.getuser()
    except (OSError, KeyError):
        user = ""
    return "human:" + (re.sub("[^a-z0-9]+", "-", user.lower()).strip("-") or "anon")
