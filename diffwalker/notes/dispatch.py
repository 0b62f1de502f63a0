"""One attempt to put one annotation into a room, exactly once however earlier attempts ended."""

import sqlite3
import time
from collections.abc import Sequence
from pathlib import Path

from diffwalker.config import Settings
from diffwalker.model.notes import Note
from diffwalker.notes.message import format_note, format_parts, record
from diffwalker.notes.routing import Audience
from diffwalker.rooms.builtin.room import BuiltinRoom
from diffwalker.rooms.current import CurrentRoom
from diffwalker.rooms.room import (
    LOCAL,
    DeliveryError,
    Parcel,
    Receipt,
    RefusedError,
    Room,
    Route,
    RouteGoneError,
    operator_id,
)
from diffwalker.rooms.stick.room import MESSAGE_BYTES, NOTE_BYTES, StickRoom
from diffwalker.store.notes import NoteStore

TT_SECONDS = 15.0


class Dispatcher:
    def __init__(
        self, link: CurrentRoom, notebook: NoteStore, settings: Settings, workspace: Path, session_id: str
    ) -> None:
        self._link = link
        self._notebook = notebook
        self._recent_seconds = settings.recent_owner_window_ms / 1000
        self._workspace = workspace
        self._session_id = session_id
        self.local = BuiltinRoom(workspace, session_id)

    def stick(self, room_id: str, locks: Sequence[int] = (), stretch: int = 1) -> StickRoom:
        return StickRoom(room_id, self._workspace, TT_SECONDS * stretch, locks)

    def recent_since(self) -> float:
        return time.time() - self._recent_seconds

    async def audience(self) -> Audience:
        state = self._link.sample()
        stick = await self.stick(state.room_id).roster() if state.kind == "talking-stick" else None
        return Audience(await self.local.roster(), stick, operator_id())

    async def attempt(self, annotation: Note, lock: int, stretch: int, stalled: DeliveryError | None) -> Route:
        """Deliver, or record why not and raise that. The caller holds `lock`, so no other attempt is under way.

        `stretch` multiplies the time that `tt` gets. With `stalled`, it has just hung and is not tried again.
        """

        def room_for(route: Route) -> Room:
            return self.local if route.room_id == LOCAL else self.stick(route.room_id, [lock], stretch)

        async def send(parcel: Parcel) -> Receipt:
            if parcel.route.room_id != LOCAL:
                if stalled:
                    raise stalled
                await self.local.expect_replies(parcel)
            return await room_for(parcel.route).send(parcel)

        try:
            parcel = parcel_of(annotation)
            # A route binds us only once something has travelled it.
            if parcel is None or not (await room_for(parcel.route).receipt(parcel)).parts:
                parcel = await self._pack(annotation)
            try:
                receipt = await send(parcel)
            except RouteGoneError:
                parcel = await self._pack(annotation)
                receipt = await send(parcel)
        except (DeliveryError, OSError, sqlite3.Error) as error:
            await self._notebook.record_failure(annotation.id, str(error), final=isinstance(error, RefusedError))
            raise
        route = parcel.route
        await self._notebook.record_delivery(annotation.id, route.recipient, receipt.event_seq, receipt.note_id)
        return route

    async def _pack(self, annotation: Note) -> Parcel:
        """Choose the route and the words, and make the choice durable before anything is sent."""
        audience = await self.audience()
        if annotation.addressed_to:
            route = audience.route_to(annotation.addressed_to)
        else:
            route = audience.route(annotation.changed_by, annotation.changed_at, self.recent_since())
        if route.room_id == LOCAL:
            route = route._replace(parts=(format_note(annotation, self._session_id),))
        else:
            limit = MESSAGE_BYTES if route.recipient else NOTE_BYTES
            route = route._replace(parts=format_parts(annotation, self._session_id, limit))
        await self._notebook.record_route(annotation.id, route.to_json())
        return Parcel(annotation.id, route, record(annotation) | {"session_id": self._session_id})


def parcel_of(annotation: Note) -> Parcel | None:
    """An annotation as it was last packed, for asking a room about it."""
    return Parcel(annotation.id, Route.from_json(annotation.route), {}) if annotation.route else None
