"""What the sender of notes needs from a room, and the records that pass between them."""

import getpass
import json
import re
from collections.abc import Mapping
from typing import NamedTuple, Protocol, Self

from diffwalker.base.errors import WalkError
from diffwalker.model.changes import is_person

LOCAL = "local"  # The built-in room's id.


class Member(NamedTuple):
    """An agent or a person in a room."""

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
        return is_person(self.agent_id)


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
    """Where a message is going, and in which words. With no recipient it is for whoever comes."""

    room_id: str
    recipient: str | None
    parts: tuple[str, ...] = ()
    pinned: bool = False  # The operator chose the recipient, so nobody else may have it.
    message_id: str | None = None  # A message with several notes has an id of its own. Any other has its note's.

    def to_json(self) -> str:
        return json.dumps(self._asdict())

    @classmethod
    def from_json(cls, text: str) -> Self:
        fields = json.loads(text)
        parts = tuple(fields["parts"])
        return cls(fields["room_id"], fields["recipient"], parts, fields["pinned"], fields.get("message_id"))


class Outgoing(NamedTuple):
    """A message on its way to a room: one note, or the notes of a review that are for one recipient."""

    id: str
    route: Route
    note_ids: tuple[str, ...]
    fields: Mapping[str, object]  # What `inbox --json` shows: the note, or under "notes" each note of a review.


class Receipt(NamedTuple):
    """How many parts of a message are in its room, and where the first of them is."""

    parts: int = 0
    event_seq: int | None = None
    note_id: str | None = None
    reachable: bool = True  # False if the room has no way to wake the recipient.


class DeliveryError(WalkError):
    """This attempt failed, and a later one may not."""


class StalledError(DeliveryError):
    """`tt` did not finish in time."""


class RouteGoneError(DeliveryError):
    """The room or the recipient is no longer there, so the message needs another route."""


class RefusedError(DeliveryError):
    """Trying the same again cannot help."""


class Room(Protocol):
    """A place where agents get messages: the built-in room, or one of Talking Stick's."""

    async def roster(self) -> Roster | None:
        """None if the room no longer exists."""

    async def receipt(self, message: Outgoing) -> Receipt:
        """What an earlier attempt left in the room."""

    async def send(self, message: Outgoing) -> Receipt:
        """Put in the parts that are not there yet. Raises `DeliveryError`."""


def operator_id() -> str:
    """The same id that Talking Stick gives this user."""
    try:
        user = getpass.getuser()
    except (OSError, KeyError):
        user = ""
    return "human:" + (re.sub("[^a-z0-9]+", "-", user.lower()).strip("-") or "anon")
