"""Putting pending notes into a room, exactly once however earlier attempts ended.

A message's route and text are saved in the journal before it is sent, and a later attempt first looks for it in that
room. All of that happens under one lock for each workspace, which a running `tt` inherits.
"""

import asyncio
import logging
import sqlite3
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from diffwalker.base.errors import WalkError
from diffwalker.base.locks import FileLock
from diffwalker.base.settings import Settings
from diffwalker.base.tasks import wait_event
from diffwalker.model.changes import Change, agent_name
from diffwalker.model.notes import Note, NoteAnchor, Position, Recipients
from diffwalker.notes.message import NoteInContext, format_message, note_fields
from diffwalker.notes.replies import ReplyCollector
from diffwalker.notes.routing import Audience
from diffwalker.notes.threads import Threads
from diffwalker.notes.wake import agent_to_wake, wake
from diffwalker.rooms.builtin.room import BuiltinRoom
from diffwalker.rooms.current import CurrentRoom
from diffwalker.rooms.room import LOCAL, Outgoing, RefusedError, Room, Route, RouteGoneError, StalledError, operator_id
from diffwalker.rooms.stick.room import MESSAGE_BYTES, NOTE_BYTES, StickRoom, rooms_joined
from diffwalker.store.directory import workspace_key
from diffwalker.store.notes import NoteStore, new_note_id

log = logging.getLogger(__name__)

TT_SECONDS = 15.0
LOCK_WAIT_SECONDS = 20.0

_LONGEST_TT_SECONDS = 60.0
_SHORTEST_PAUSE_SECONDS = 0.5
_LONGEST_PAUSE_SECONDS = 60.0

# What a room, `tt`, the disk or a reset can raise. None of it may end the session.
_EXPECTED = (WalkError, OSError, sqlite3.Error)


class NotedCode(Protocol):
    """What the history knows of the code that a note is about."""

    async def author(self, target: NoteAnchor) -> Change | None: ...

    async def position(self, target: NoteAnchor) -> Position: ...


@dataclass
class _Round:
    """One pass over the pending notes, with the lock held."""

    lock: int
    tt_seconds: float
    stalled: StalledError | None = None  # Once `tt` has hung, it is not tried again in this pass.
    delivered: list[Route] = field(default_factory=list)


def seconds_until_due(note: Note, now: float) -> float:
    """How long a note still waits before its next attempt. A clock that was set back ends the wait."""
    if note.attempted_at is None or not note.attempts:
        return 0.0
    pause = _pause_after(note.attempts)
    return max(pause - abs(now - note.attempted_at), 0.0)


def _pause_after(failures: int) -> float:
    """The seconds to wait after so many failures in a row. They double each time, up to a limit."""
    return min(2.0 ** min(failures - 1, 10), _LONGEST_PAUSE_SECONDS)


class NoteSender:
    """Delivers one session's notes, takes them back, and has their replies collected."""

    def __init__(
        self,
        room: CurrentRoom,
        store: NoteStore,
        threads: Threads,
        code: NotedCode,
        settings: Settings,
        workspace: Path,
        session_id: str,
        on_write: Callable[[], None] = lambda: None,
    ) -> None:
        self._room = room
        self._store = store
        self._threads = threads
        self._code = code
        self._recent_seconds = settings.recent_owner_window_ms / 1000
        self._workspace = workspace
        self._session_id = session_id
        self._on_write = on_write
        self._builtin = BuiltinRoom(workspace, session_id)
        self._collector = ReplyCollector(store, threads, self._builtin, self._stick)
        self._notes_changed = asyncio.Event()
        self._room_changed = asyncio.Event()
        self._may_be_joined = asyncio.Event()

    def notes_changed(self) -> None:
        """Tell `run` that a note may be waiting."""
        self._notes_changed.set()

    def room_changed(self) -> None:
        """Tell `run` that a note may have been read or answered."""
        self._room_changed.set()
        if self._room.joined:
            self._may_be_joined.set()

    async def run(self) -> None:
        """Work in the background until cancelled. The tasks are separate so that a hung `tt` holds up no reply."""
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(_repeat("deliver notes", self._deliver_due, self._notes_changed))
            tasks.create_task(_repeat("collect replies", self._collect, self._room_changed))
            tasks.create_task(_repeat("leave Talking Stick's room", self._finish_leaving, self._may_be_joined))

    async def flush(self, retry: bool = False) -> list[Note]:
        """Try each pending note now, with `retry` the failed ones too. Returns those still undelivered."""
        if retry:
            await self._store.revive_failed()
        with _logged("deliver notes"):
            if await self._store.pending():
                await self._deliver(at_once=True)
            else:
                await self._finish_leaving()
        return await self._store.undelivered()

    async def collect(self) -> None:
        """Bring the read marks and replies up to date, as far as the rooms can be read."""
        with _logged("collect replies"):
            await self._collect()

    async def withdraw(self, note_id: str) -> None:
        """Take a note back from the journal and its room, or raise why it is too late."""
        async with self._locked(LOCK_WAIT_SECONDS):
            await self.collect()
            await self._threads.refresh()
            note, message = self._threads.notes.get(note_id), self._threads.message_of(note_id)
            if note is None:
                return
            remedy = f"Correct it with `diffwalker reply --operator {note.reply_to or note.id} TEXT`, or resolve it."
            if note.read_at is not None:
                raise WalkError(f"Note {note.id} has been read, so it cannot be withdrawn.", remedy)
            if message and message.route.room_id != LOCAL:
                if not note.undelivered or (await self._stick(message.route.room_id).receipt(message)).parts:
                    raise WalkError(f"Note {note.id} is in Talking Stick, which takes nothing back.", remedy)
            elif message:
                others = [self._threads.notes[other] for other in message.note_ids if other != note.id]
                rest = await self._write_message(others, message.route) if others else None
                if not await self._builtin.take_back(message.id, rest):
                    raise WalkError(f"An agent has begun to read note {note.id}, so it cannot be withdrawn.", remedy)
            await self._store.record_withdrawal(note.id)

    async def redirect(self, to: str) -> None:
        """Address to somebody else the failed notes, and those that wait in the built-in room for an absent agent."""
        await self._store.revive_failed(to)
        async with self._locked(LOCK_WAIT_SECONDS):
            await self.collect()
            await self._threads.refresh()
            audience = await self._audience()
            for message in [self._threads.messages[each] for each in self._threads.unread_locally]:
                if message.route.recipient and not audience.is_present(message.route.recipient):
                    # In this order, being killed in between leaves the message where it was.
                    await self._store.readdress(message.note_ids, to)
                    await self._builtin.take_back(message.id, None)

    async def recipients(self, target: NoteAnchor, reply_to: str | None = None) -> Recipients:
        """Who would get a note on this target now, and who else could."""
        try:
            await self._threads.refresh()
            audience = await self._audience()
            return audience.recipients(await self._default_route(audience, target, reply_to))
        except _EXPECTED as error:
            log.warning("Could not see who is in the room: %s", error)
            return Recipients(None, [], listening=True, problem=str(error))

    async def absent(self, names: Iterable[str]) -> list[str]:
        """Those of these recipients who are known not to be listening."""
        with _logged("see who is in the room"):
            audience = await self._audience()
            return [name for name in names if not audience.is_listening(name)]
        return []

    async def wait_reasons(self, notes: Iterable[Note]) -> dict[str, str]:
        """For each of these notes that lies unread in a room, by its id, a few words on why, if that is known."""
        unread = [note for note in notes if note.read_at is None and note.status in ("sent", "noted")]
        reasons = {note.id: note.warning for note in unread if note.warning}
        threads = self._threads
        with _logged("see who is in the room"):
            await threads.refresh()
            if not unread or not threads.unread_locally:
                return reasons
            audience = await self._audience()
            by_recipient: dict[tuple[str | None, bool], str] = {}
            for note in unread:
                message = threads.message_of(note.id)
                if message and message.route.room_id == LOCAL:
                    key = message.route.recipient, message.route.pinned
                    if key not in by_recipient:
                        by_recipient[key] = audience.wait_reason(message.route)
                    reasons[note.id] = by_recipient[key]
        return reasons

    async def _deliver_due(self) -> float | None:
        """Send the notes that are due. Returns the seconds until the next attempt, if any is still pending."""
        pending = await self._store.pending()
        if not pending or await asyncio.to_thread(self._store.was_reset):
            return None
        if any(not seconds_until_due(note, time.time()) for note in pending):
            try:
                await self._deliver(at_once=False)
            except _BusyError:
                return _SHORTEST_PAUSE_SECONDS  # That process may die before it gets to these notes.
            pending = await self._store.pending()
        return min((seconds_until_due(note, time.time()) for note in pending), default=None)

    async def _deliver(self, at_once: bool) -> None:
        """Send the pending notes that are due. With `at_once`, wait for the lock and send them all."""
        async with self._locked(LOCK_WAIT_SECONDS if at_once else 0) as lock:
            this_round = _Round(lock, TT_SECONDS)
            reviews = defaultdict(list)
            for note in await self._store.pending():
                reviews[note.review or note.id].append(note)
            for notes in reviews.values():
                if not at_once:
                    if all(seconds_until_due(note, time.time()) for note in notes):
                        continue
                    # In the background, a slow `tt` gets more time with each attempt.
                    this_round.tt_seconds = min(TT_SECONDS * (1 + notes[0].attempts), _LONGEST_TT_SECONDS)
                await self._deliver_together(notes, this_round)
                self._on_write()
        posted = [route for route in this_round.delivered if route.room_id == LOCAL]
        if posted:
            audience = await self._audience()
            for member in filter(None, {agent_to_wake(audience.readers(route)) for route in posted}):
                await wake(member)

    async def _deliver_together(self, notes: Sequence[Note], this_round: _Round) -> None:
        """Send one note, or the notes of one review."""
        await self._threads.refresh()
        messages: list[Outgoing] = []
        async with self._recording_failure([note.id for note in notes]):
            earlier = {message.id: message for note in notes if (message := self._threads.message_of(note.id))}
            # Once any part of a message is in its room, the rest must follow it there. Other notes are routed anew.
            begun = [each for each in earlier.values() if (await self._room_of(each, this_round).receipt(each)).parts]
            taken = {note_id for message in begun for note_id in message.note_ids}
            messages = begun + await self._prepare([note for note in notes if note.id not in taken])
        for message in messages:
            replacements: list[Outgoing] = []
            async with self._recording_failure(message.note_ids):
                try:
                    await self._send(message, this_round)
                except RouteGoneError as error:
                    log.info("Message %s needs another route: %s", message.id, error)
                    replacements = await self._prepare([note for note in notes if note.id in message.note_ids])
            for replacement in replacements:
                async with self._recording_failure(replacement.note_ids):
                    await self._send(replacement, this_round)

    async def _prepare(self, notes: Sequence[Note]) -> list[Outgoing]:
        """Make one message for each recipient of these notes, and save its route."""
        if not notes:
            return []
        audience = await self._audience()
        groups = defaultdict(list)
        for note in notes:
            try:
                if note.addressed_to:
                    route = audience.route_to(note.addressed_to)
                else:
                    route = await self._default_route(audience, note.target, note.reply_to)
            except RefusedError as error:
                await self._record_failure([note.id], error)
            else:
                groups[route.room_id, route.recipient].append(note)
        messages = []
        routes: dict[str, str] = {}
        for (room_id, recipient), group in groups.items():
            pinned = any(note.addressed_to for note in group)
            route = Route(room_id, recipient, pinned=pinned, message_id=new_note_id() if len(group) > 1 else None)
            message = await self._write_message(group, route)
            messages.append(message)
            # Only the first note's route holds the message's text.
            routes[group[0].id] = message.route.to_json()
            for note in group[1:]:
                routes[note.id] = route.to_json()
        await self._store.record_routes(routes)
        return messages

    async def _default_route(self, audience: Audience, target: NoteAnchor, reply_to: str | None) -> Route:
        """The route to the agent in a reply's thread, or for any other note to the author of its lines."""
        now = time.time()
        thread = self._threads.threads.get(reply_to or "")
        if thread:
            first = thread.author if thread.from_agent else thread.delivered_to
            agents = [first, *(reply.author for reply in thread.replies if not reply.from_operator)]
            present = [agent for agent in agents if audience.is_present(agent)]
            if present:
                return audience.route(present[-1], now, now - self._recent_seconds)
        change = await self._code.author(target)
        author, changed_at = (change.attribution.agent, change.batch.closed_at) if change else (None, 0.0)
        return audience.route(author, changed_at, now - self._recent_seconds)

    async def _write_message(self, notes: Sequence[Note], route: Route) -> Outgoing:
        entries = [
            NoteInContext(note, await self._code.position(note.target), self._threads.threads.get(note.reply_to or ""))
            for note in notes
        ]
        limit = None
        if route.room_id != LOCAL:
            limit = MESSAGE_BYTES if route.recipient else NOTE_BYTES
        message_id = route.message_id or notes[0].id
        route = route._replace(parts=format_message(entries, message_id, self._session_id, limit))
        records = note_fields(entries, self._session_id)
        fields = {"notes": records} if route.message_id else records[0]
        return Outgoing(message_id, route, tuple(note.id for note in notes), fields)

    async def _send(self, message: Outgoing, this_round: _Round) -> None:
        route = message.route
        if route.room_id != LOCAL:
            if this_round.stalled:
                raise this_round.stalled
            await self._builtin.expect_replies(message)
        try:
            receipt = await self._room_of(message, this_round).send(message)
        except StalledError as error:
            this_round.stalled = error
            raise
        finally:
            if route.room_id != LOCAL:
                self._may_be_joined.set()
        warning = None if receipt.reachable else f"{agent_name(route.recipient or '')} cannot be reached"
        await self._store.record_delivery(
            message.note_ids, route.recipient, receipt.event_seq, receipt.note_id, warning
        )
        this_round.delivered.append(route)

    @asynccontextmanager
    async def _recording_failure(self, note_ids: Sequence[str]) -> AsyncIterator[None]:
        try:
            yield
        except _EXPECTED as error:
            await self._record_failure(note_ids, error)

    async def _record_failure(self, note_ids: Sequence[str], error: Exception) -> None:
        log.warning("Could not deliver note %s: %s", ", ".join(note_ids), error)
        await self._store.record_failure(note_ids, str(error), final=isinstance(error, RefusedError))

    async def _collect(self) -> None:
        if await self._collector.from_builtin_room():
            self._on_write()
        if await self._collector.from_talking_stick():
            self._on_write()

    async def _finish_leaving(self) -> None:
        """Leave the rooms that a send had to stay in, or was killed in."""
        for room_id in await rooms_joined():
            await self._stick(room_id).finish_leaving()

    async def _audience(self) -> Audience:
        state = await asyncio.to_thread(self._room.sample)
        stick = await self._stick(state.room_id).roster() if state.kind == "talking-stick" else None
        return Audience(await self._builtin.roster(), stick, operator_id())

    def _stick(self, room_id: str) -> StickRoom:
        return StickRoom(room_id, self._workspace, TT_SECONDS)

    def _room_of(self, message: Outgoing, this_round: _Round) -> Room:
        if message.route.room_id == LOCAL:
            return self._builtin
        return StickRoom(message.route.room_id, self._workspace, this_round.tt_seconds, [this_round.lock])

    @asynccontextmanager
    async def _locked(self, wait: float) -> AsyncIterator[int]:
        """Hold the workspace's delivery lock, and yield its descriptor."""
        lock = FileLock(f"delivery-{workspace_key(self._workspace)}")
        try:
            await lock.acquire(wait)
        except TimeoutError:
            raise _BusyError("Another diffwalker is still sending.", "Try again in a moment.") from None
        try:
            assert lock.descriptor is not None
            yield lock.descriptor
        finally:
            lock.release()


class _BusyError(WalkError):
    """Another process holds the delivery lock."""


async def _repeat(what: str, work: Callable[[], Awaitable[float | None]], asked: asyncio.Event) -> None:
    """Do `work` now, whenever it is asked for, and after the seconds that it returns or ever longer after a failure."""
    failures = 0
    while True:
        asked.clear()
        try:
            pause = await work()
            failures = 0
        except _EXPECTED as error:
            log.warning("Could not %s, and will try again: %s", what, error)
            failures += 1
            await asyncio.sleep(_SHORTEST_PAUSE_SECONDS)  # The failure itself may have asked for more.
            pause = _pause_after(failures)
        await wait_event(asked, pause)


@contextmanager
def _logged(what: str) -> Iterator[None]:
    try:
        yield
    except _EXPECTED as error:
        log.warning("Could not %s: %s", what, error)
