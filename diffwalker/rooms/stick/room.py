"""A Talking Stick room: read through its database, written through its `tt`."""

import asyncio
import hashlib
import json
import logging
import os
import re
import sqlite3
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import TypeVar

from diffwalker.base.locks import FileLock
from diffwalker.model.changes import is_person
from diffwalker.model.notes import Reply, Response
from diffwalker.rooms.room import DeliveryError, Outgoing, Receipt, Roster, RouteGoneError, StalledError
from diffwalker.rooms.stick.database import StickDatabase, StickMessage, StickRoomRow, reading, sender_id
from diffwalker.rooms.stick.program import StickProgram

log = logging.getLogger(__name__)

MESSAGE_BYTES = 4096
NOTE_BYTES = 16384

_HASTY_LEAVE_SECONDS = 2.0

_Result = TypeVar("_Result")

_SHORT_ID = 8
_SHORT_IDS = re.compile(f"(?=([0-9a-f]{{{_SHORT_ID}}}))")


class StickRoom:
    """Delivery into one room."""

    def __init__(self, room_id: str, workspace: Path, seconds: float, locks: Sequence[int] = ()) -> None:
        """`seconds` is how long one `tt` may take. `locks` are the caller's, to be held until that `tt` ends."""
        self._id = room_id
        self._workspace = workspace
        self._seconds = seconds
        self._locks = locks

    async def roster(self) -> Roster | None:
        def read(database: StickDatabase) -> Roster | None:
            if (row := database.room(self._id, time.time())) is None:
                return None
            owned = database.last_owned(self._id)
            members = tuple(member._replace(owned_until=owned.get(member.agent_id)) for member in row.members)
            return Roster(self._id, members, row.owner)

        return await _read(read)

    async def receipt(self, outgoing: Outgoing) -> Receipt:
        def read(database: StickDatabase) -> Receipt:
            route = outgoing.route
            if route.recipient is None:
                notes = database.our_notes(self._id)
                note_ids = [notes[part] for part in route.parts if part in notes]
                return Receipt(len(note_ids), note_id=next(iter(note_ids), None))
            event_seqs = _events_of(
                outgoing, _our_messages(database.messages(self._id)), database.our_requests(self._id)
            )
            return Receipt(len(event_seqs), next(iter(event_seqs), None))

        return await _read(read)

    async def send(self, outgoing: Outgoing) -> Receipt:
        route = outgoing.route
        async with self._locked() as locks:
            program = StickProgram(self._seconds, locks)
            missing = route.parts[(await self.receipt(outgoing)).parts :]
            answers = []
            # Only agents can be asked. A person gets a member's message.
            is_for_agent = route.recipient is not None and not is_person(route.recipient)
            if missing and is_for_agent and await program.has_ask():
                for part in missing:
                    addressing = ("--to", str(route.recipient), "--request-key", _request_key(outgoing, part))
                    answers.append(await program.run("room", "ask", self._id, *addressing, body=part))
            elif missing:
                command = ("msg", "send", route.recipient) if route.recipient else ("notes", "add")
                async with self._as_member(locks) as folder:
                    for part in missing:
                        answers.append(await program.run(*command, "--path", folder, "--in", self._id, body=part))
            if await self._row() is None:
                raise RouteGoneError("The room was deleted, and the note with it.")
        # `tt` has confirmed every part, even if some release stores them in a way that we cannot find.
        receipt = (await self.receipt(outgoing))._replace(parts=len(route.parts))
        if answers and answers[-1].get("delivery_status") == "unreachable":
            log.warning("Message %s is in the room, but Talking Stick cannot reach %s", outgoing.id, route.recipient)
            return receipt._replace(reachable=False)
        return receipt

    async def activity(self) -> tuple[int, int]:
        """A value that changes whenever `responses` may have something new to say."""
        return await _read(lambda database: (database.last_incoming(self._id), len(database.received(self._id))))

    async def responses(self, sent: Sequence[Outgoing]) -> dict[str, Response]:
        """Read marks and replies, by note id. A message is read once its recipient has got every part."""

        def read(database: StickDatabase) -> dict[str, Response]:
            asked, messages = database.our_requests(self._id), database.messages(self._id)
            keys = {_request_key(outgoing, part): outgoing for outgoing in sent for part in outgoing.route.parts}
            requests = {asked[key][0]: outgoing for key, outgoing in keys.items() if key in asked}
            responses = _match_replies(sent, messages, requests, sender_id())
            ours, received = _our_messages(messages), database.received(self._id)
            for outgoing in sent:
                recipient = outgoing.route.recipient or ""
                events = [(recipient, event_seq) for event_seq in _events_of(outgoing, ours, asked)]
                times = [received[event] for event in events if event in received]
                if times and len(times) == len(outgoing.route.parts):
                    for note_id in outgoing.note_ids:
                        response = responses.get(note_id, Response())
                        responses[note_id] = response._replace(read_at=max(times), read_by=recipient)
            return responses

        return await _read(read)

    async def finish_leaving(self) -> None:
        async with self._locked() as locks:
            await self._leave(StickProgram(self._seconds, locks))

    @asynccontextmanager
    async def _locked(self) -> AsyncIterator[list[int]]:
        """Hold the room's lock. Workspaces in a room share our name there, so one's leave would cut a send short."""
        lock = FileLock(f"room-{hashlib.sha256(self._id.encode()).hexdigest()[:32]}")
        async with AsyncExitStack() as stack:
            try:
                await stack.enter_async_context(lock.holding(self._seconds))
            except TimeoutError:
                raise StalledError("Another diffwalker is still sending to this room.") from None
            assert lock.descriptor is not None
            yield [*self._locks, lock.descriptor]

    @asynccontextmanager
    async def _as_member(self, locks: list[int]) -> AsyncIterator[str]:
        """Join the room, and yield its folder. A member can be handed the stick, so we leave as soon as we can."""
        row = await self._row()
        if row is None or not any(member.active for member in row.members):
            raise RouteGoneError("Nobody is active in the room.")
        program, folder = StickProgram(self._seconds, locks), await self._folder(row)
        # After a failure `tt` may be hanging, so leaving then gets little time.
        leaver = StickProgram(min(self._seconds, _HASTY_LEAVE_SECONDS), locks)
        try:
            joined = await program.run("join", folder, "--in", self._id)
            if (other := joined.get("room_id", self._id)) != self._id:
                if joined.get("joined_existing_room") is False:
                    await program.run("leave", folder, "--in", str(other))
                raise RouteGoneError(f"`tt join` led to room {other} instead of {self._id}.")
            yield folder
            leaver = program
        finally:
            try:
                await self._leave(leaver)
            except (DeliveryError, OSError, sqlite3.Error) as error:
                log.warning("Cannot leave the room, and will try again: %s", error)

    async def _leave(self, program: StickProgram) -> None:
        row = await self._row()
        # The last active member to leave deletes the room with all its notes.
        if row and row.joined and any(member.active for member in row.members):
            await program.run("leave", await self._folder(row), "--in", self._id)

    async def _folder(self, row: StickRoomRow) -> str:
        """The folder by which to name the room, since old releases ignore `--in`."""
        return str(row.path if await asyncio.to_thread(os.path.isdir, row.path) else self._workspace)

    async def _row(self) -> StickRoomRow | None:
        return await _read(lambda database: database.room(self._id, time.time()))


async def rooms_joined() -> list[str]:
    """The rooms that we have yet to leave."""
    return await _read(StickDatabase.rooms_joined)


def _our_messages(messages: Iterable[StickMessage]) -> dict[tuple[str | None, str], int]:
    """The event of each message of ours, by its recipient and text."""
    ourselves = sender_id()
    return {(message.recipient, message.body): message.event_seq for message in messages if message.sender == ourselves}


def _events_of(
    outgoing: Outgoing, ours: Mapping[tuple[str | None, str], int], asked: Mapping[str, tuple[str, int]]
) -> list[int]:
    """The events of those parts of a message that are in the room, whether they were asked or sent."""
    events = []
    for part in outgoing.route.parts:
        request = asked.get(_request_key(outgoing, part))
        event_seq = request[1] if request else ours.get((outgoing.route.recipient, part))
        if event_seq is not None:
            events.append(event_seq)
    return events


def _request_key(outgoing: Outgoing, part: str) -> str:
    """The key that makes a repeated ask harmless. It may not be reused for other words or another recipient."""
    digest = hashlib.sha256(json.dumps([outgoing.route.room_id, outgoing.route.recipient, part]).encode()).hexdigest()
    return f"walk-{outgoing.id}-{digest[:12]}"


async def _read(question: Callable[[StickDatabase], _Result]) -> _Result:
    def ask() -> _Result:
        with reading() as database:
            return question(database)

    return await asyncio.to_thread(ask)


def _match_replies(
    sent: Sequence[Outgoing], messages: Iterable[StickMessage], requests: Mapping[str, Outgoing], ourselves: str
) -> dict[str, Response]:
    """The replies by note id. `messages` are oldest first; `requests` gives what each request id was sent for.

    An answer to a whole review belongs to those of its notes that it names, or else to them all.
    """
    by_text = {part: outgoing for outgoing in sent for part in outgoing.route.parts}
    by_short_id = {note_id[:_SHORT_ID]: note_id for outgoing in sent for note_id in outgoing.note_ids}
    latest_to: dict[str | None, Outgoing] = {}
    replies = defaultdict(list)
    for message in messages:
        if message.sender == ourselves:
            if message.body in by_text:
                outgoing = by_text[message.body]
                latest_to[outgoing.route.recipient] = outgoing
            continue
        named = {by_short_id[found] for found in _SHORT_IDS.findall(message.body) if found in by_short_id}
        if message.in_reply_to and message.in_reply_to in requests:
            asked_about = set(requests[message.in_reply_to].note_ids)
            answered = (named & asked_about) or asked_about
        elif message.recipient is None or is_person(message.recipient):
            answered = named
        else:
            continue  # Two agents talking about a note are not answering it.
        if not answered and message.recipient == ourselves and message.sender in latest_to:
            answered = set(latest_to[message.sender].note_ids)
        for note_id in answered:
            replies[note_id].append(Reply(f"{message.event_id}:{note_id}", message.sender, message.body, message.at))
    return {note_id: Response(replies=tuple(found)) for note_id, found in replies.items()}
