"""Saving drafts and the review position as they change, and reading them back in a resumed session."""

import asyncio
import logging
from typing import Any

from diffwalker.base.explain_errors import EXPECTED
from diffwalker.base.tasks import CoalescingTask
from diffwalker.model.notes import Draft
from diffwalker.review.state import Bookmark, NoteEditor, ReviewState
from diffwalker.session.session import Session

log = logging.getLogger(__name__)

_POSITION_SECONDS = 0.5


class Autosave:
    """Writes the operator's words and position to the session in the background."""

    def __init__(self, state: ReviewState, session: Session) -> None:
        self._state = state
        self._session = session
        self._saved_position: dict[str, Any] = {}
        self._lock = asyncio.Lock()  # So that a draft is never saved again after it became a note.
        self.unsaved: dict[str, Draft] = {}  # Drafts not yet saved, by id.
        self.saving_drafts = CoalescingTask(self.save_now)
        self.saving_position = CoalescingTask(self._save_position_soon)

    def keep(self, draft: Draft) -> None:
        self.unsaved[draft.id] = draft
        self.saving_drafts.request()

    async def add_note(self, draft: Draft) -> None:
        """Make a draft a note. Until that is done it counts as unsaved, so that it is rescued if we quit first."""
        self.unsaved[draft.id] = draft
        async with self._lock:
            await self._session.notes.add(draft)
            self.unsaved.pop(draft.id, None)

    async def save_now(self) -> None:
        async with self._lock:
            for draft in list(self.unsaved.values()):
                await self._session.notes.save_draft(draft)
                if self.unsaved.get(draft.id) is draft:
                    del self.unsaved[draft.id]
        self._session.wake()
        await self._save_position()

    async def recall(self) -> tuple[Bookmark | None, Draft | None]:
        """Where the operator was, unless following, and the note that they were writing."""
        position = self._saved_position = await self._session.marks.position()
        draft = next((draft for draft in self._state.drafts if draft.id == position.get("draft")), None)
        return Bookmark.from_json(position["place"]) if "place" in position else None, draft

    async def _save_position_soon(self) -> None:
        await asyncio.sleep(_POSITION_SECONDS)
        await self._save_position()

    async def _save_position(self) -> None:
        """There is one saved position, and it is the writer's: an attached pane starts live and saves none."""
        state = self._state
        if state.status is None or state.status.attached or self._session.is_archive:
            return
        position: dict[str, Any] = {} if state.modes.mode == "follow" else {"place": state.bookmark().to_json()}
        if isinstance(state.overlay, NoteEditor):
            position["draft"] = state.overlay.draft.id
        if position != self._saved_position:
            try:
                await self._session.marks.save_position(position)
                self._saved_position = position
            except EXPECTED as error:  # Not worth a message on screen: it is only a convenience.
                log.warning("Could not save the review position: %s", error)
