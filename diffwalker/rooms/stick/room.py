"""A Talking Stick room: read through its database, written through its `tt`."""

import asyncio
import hashlib
import json
import os
import sqlite3
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import TypeVar

from diffwalker.locks import FileLock
from diffwalker.model.notes import Reply
from diffwalker.rooms.room import DeliveryError, Parcel, Receipt, Response, Roster, RouteGoneError, StalledError
from diffwalker.rooms.stick.database import StickDatabase, StickMessage, StickRoomRow, reading, sender_id
from diffwalker.rooms.stick.program import StickProgram

MESSAGE_BYTES = 4096
NOTE_BYTES = 16384

_HASTY_LEAVE_SECONDS = 2.0

_Result = TypeVar("_Result")

_SHORT_ID = 8


class StickRoom:
    def __init__(self, room_id: str, workspace: Path, patience: float, locks: Sequence[int] = ()) -> None:
        """`patience` is how long one `tt` may take. `locks` are the caller's, to be held until that `tt` ends."""
        self._id = room_id
        self._workspace = workspace
        self._patience = patience
        self._locks = locks

    async def roster(self) -> Roster | None:
        def read(database: StickDatabase) -> Roster | None:
            if (row := database.room(self._id, time.time())) is None:
                return None
            owned = database.last_owned(self._id)
            members = tuple(member._replace(owned_until=owned.get(member.agent_id)) for member in row.members)
            return Roster(self._id, members, row.owner)

        return await _read(read)

    async def receipt(self, parcel: Parcel) -> Receipt:
        def read(database: StickDatabase) -> Receipt:
            route = parcel.route
            if route.recipient is None:
                notes = database.our_notes(self._id)
                note_ids = [notes[part] for part in route.parts if part in notes]
                return Receipt(len(note_ids), note_id=next(iter(note_ids), None))
            asked, ours = database.our_requests(self._id), (sender_id(), route.recipient)
            events = {m.body: m.event_seq for m in database.messages(self._id) if (m.sender, m.recipient) == ours}
            events |= {part: asked[key][1] for part in route.parts if (key := _request_key(parcel, part)) in asked}
            event_seqs = [events[part] for part in route.parts if part in events]
            return Receipt(len(event_seqs), next(iter(event_seqs), None))

        return await _read(read)

    async def send(self, parcel: Parcel) -> Receipt:
        route = parcel.route
        async with self._alone() as locks:
            program = StickProgram(self._patience, locks)
            missing = route.parts[(await self.receipt(parcel)).parts :]
            if missing and route.recipient and await program.has_ask():
                for part in missing:
                    addressing = ("--to", route.recipient, "--request-key", _request_key(parcel, part))
                    await program.run("room", "ask", self._id, *addressing, body=part)
            elif missing:
                command = ("msg", "send", route.recipient) if route.recipient else ("notes", "add")
                async with self._as_member(locks) as folder:
                    for part in missing:
                        await program.run(*command, "--path", folder, "--in", self._id, body=part)
            if await self._row() is None:
                raise RouteGoneError("The room was deleted, and the note with it.")
        # `tt` has vouched for every part, even if some release stores them in a way that we cannot find.
        return (await self.receipt(parcel))._replace(parts=len(route.parts))

    async def responses(self, parcels: Sequence[Parcel]) -> dict[str, Response]:
        def read(database: StickDatabase) -> dict[str, Response]:
            asked = database.our_requests(self._id)
            keys = {_request_key(parcel, part): parcel.id for parcel in parcels for part in parcel.route.parts}
            requests = {asked[key][0]: parcel_id for key, parcel_id in keys.items() if key in asked}
            return match_replies(parcels, database.messages(self._id), requests, sender_id())

        return await _read(read)

    async def finish_leaving(self) -> None:
        async with self._alone() as locks:
            await self._leave(StickProgram(self._patience, locks))

    @asynccontextmanager
    async def _alone(self) -> AsyncIterator[list[int]]:
        """Workspaces that share the room also share our name in it, so one's leave would cut the other's send short."""
        lock = FileLock(f"room-{hashlib.sha256(self._id.encode()).hexdigest()[:32]}")
        async with AsyncExitStack() as stack:
            try:
                await stack.enter_async_context(lock.holding(self._patience))
            except TimeoutError:
                raise StalledError("Another diffwalker is still sending to this room.") from None
            assert lock.descriptor is not None
            yield [*self._locks, lock.descriptor]

    @asynccontextmanager
    async def _as_member(self, locks: list[int]) -> AsyncIterator[str]:
        """A member can be handed the stick, so we stay no longer than we must."""
        row = await self._row()
        if row is None or not any(member.active for member in row.members):
            raise RouteGoneError("Nobody is active in the room.")
        program, folder = StickProgram(self._patience, locks), self._folder(row)
        farewell = StickProgram(min(self._patience, _HASTY_LEAVE_SECONDS), locks)
        try:
            joined = await program.run("join", folder, "--in", self._id)
            if (other := joined.get("room_id", self._id)) != self._id:
                if joined.get("joined_existing_room") is False:
                    await program.run("leave", folder, "--in", str(other))
                raise RouteGoneError(f"`tt join` led to room {other} instead of {self._id}.")
            yield folder
            farewell = program
        finally:
            with suppress(DeliveryError, OSError, sqlite3.Error):  # `finish_leaving` tries again.
                await self._leave(farewell)

    async def _leave(self, program: StickProgram) -> None:
        row = await self._row()
        # The last active member to leave deletes the room with all its notes.
        if row and row.joined and any(member.active for member in row.members):
            await program.run("leave", self._folder(row), "--in", self._id)

    def _folder(self, row: StickRoomRow) -> str:
        """Old releases ignore `--in`, and go by the folder."""
        return str(row.path if os.path.isdir(row.path) else self._workspace)

    async def _row(self) -> StickRoomRow | None:
        return await _read(lambda database: database.room(self._id, time.time()))


async def rooms_joined() -> list[str]:
    """The rooms that we have yet to leave."""
    return await _read(StickDatabase.rooms_joined)


def _request_key(parcel: Parcel, part: str) -> str:
    """Talking Stick refuses a known key with other words or another recipient, so both go into it."""
    digest = hashlib.sha256(json.dumps([parcel.route.room_id, parcel.route.recipient, part]).encode()).hexdigest()
    return f"walk-{parcel.id}-{digest[:12]}"


async def _read(question: Callable[[StickDatabase], _Result]) -> _Result:
    def ask() -> _Result:
        with reading() as database:
            return question(database)

    return await asyncio.to_thread(ask)


def match_replies(
    parcels: Sequence[Parcel], messages: Iterable[StickMessage], requests: Mapping[str, str], ourselves: str
) -> dict[str, Response]:
    """`messages` are oldest first. `requests` gives the parcel behind each `room ask`, by request id."""
    by_text = {part: parcel for parcel in parcels for part in parcel.route.parts}
    latest_to: dict[str | None, str] = {}
    replies = defaultdict(list)
    for message in messages:
        if message.sender == ourselves:
            if parcel := by_text.get(message.body):
                latest_to[parcel.route.recipient] = parcel.id
            continue
        if message.in_reply_to and message.in_reply_to in requests:
            answered = [requests[message.in_reply_to]]
        elif message.recipient is None or message.recipient.startswith("human:"):
            answered = [parcel.id for parcel in parcels if parcel.id[:_SHORT_ID] in message.body]
        else:
            continue  # Two agents talking about a note are not answering it.
        if not answered and message.recipient == ourselves and message.sender in latest_to:
            answered = [latest_to[message.sender]]
        for parcel_id in answered:
            replies[parcel_id].append(
                Reply(f"{message.event_id}:{parcel_id}", message.sender, message.body, message.at)
            )
    return {parcel_id: Response(replies=tuple(found)) for parcel_id, found in replies.items()}
