"""Saving drafts and the review position as they change, and bringing them back in a resumed session."""

import asyncio
from contextlib import suppress
from typing import Any

from diffwalker.model.notes import Draft
from diffwalker.review.layers import NoteEditor
from diffwalker.review.state import Bookmark, ReviewState
from diffwalker.session.failures import EXPECTED
from diffwalker.session.session import Session
from diffwalker.tasks import CoalescingTask
from diffwalker.tui.host import Host

_POSITION_SECONDS = 0.5


class Autosave:
    def __init__(self, state: ReviewState, books: Session, host: Host) -> None:
        self._state = state
        self._notebook = books.note_store
        self._host = host
        self._saved_position: dict[str, Any] = {}
        self._saving_drafts = CoalescingTask(self.save_drafts)
        self._saving_position = CoalescingTask(self._save_position_soon)
        self.jobs = (self._saving_drafts, self._saving_position)
        self.turn = asyncio.Lock()  # So that a draft is never saved again after it became an annotation.

    def keep(self, draft: Draft) -> None:
        self._host.unsaved[draft.id] = draft
        self._saving_drafts.request()

    def remember(self) -> None:
        self._saving_position.request()

    async def save_drafts(self) -> None:
        unsaved = self._host.unsaved
        async with self.turn:
            for draft in list(unsaved.values()):
                await self._notebook.save_draft(draft)
                if unsaved.get(draft.id) is draft:
                    del unsaved[draft.id]
        await self.save_position()

    async def save_position(self) -> None:
        state = self._state
        position: dict[str, Any] = {} if state.modes.mode == "follow" else {"place": state.place()}
        if isinstance(state.layer, NoteEditor):
            position["draft"] = state.layer.opened.id
        if position != self._saved_position:
            with suppress(*EXPECTED):  # Not worth a message: it is only a convenience.
                await self._notebook.save_position(position)
                self._saved_position = position

    async def recall(self) -> tuple[Bookmark | None, Draft | None]:
        """Where the operator was, unless following, and the note that they were writing."""
        position = self._saved_position = await self._notebook.position()
        draft = next((draft for draft in await self._notebook.drafts() if draft.id == position.get("draft")), None)
        return Bookmark.from_json(position["place"]) if "place" in position else None, draft

    async def _save_position_soon(self) -> None:
        await asyncio.sleep(_POSITION_SECONDS)
        await self.save_position()
