"""Saving drafts and the review position as they change, and reading them back in a resumed session."""

import asyncio
import logging
from typing import Any

from diffwalker.base.explain_errors import EXPECTED
from diffwalker.base.tasks import CoalescingTask
from diffwalker.model.notes import Draft
from diffwalker.operations import notes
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
        self._stored: dict[str, tuple[str, str]] = {}  # For each draft, the id and the text of its last save.
        self.saving_drafts = CoalescingTask(self.save_now)
        self.saving_position = CoalescingTask(self._save_position_soon)

    def keep(self, draft: Draft) -> None:
        self.unsaved[draft.id] = draft
        self.saving_drafts.request()

    def is_kept(self, draft: Draft) -> bool:
        return bool(draft.body) and draft.id in (*self.unsaved, *(each.id for each in self._state.drafts))

    def opened(self, opened: notes.Opened) -> None:
        """Call when a draft goes into the editor, so that a save can tell if it was changed elsewhere since."""
        if opened.draft.id not in self.unsaved:
            self._stored[opened.draft.id] = opened.draft.id, opened.seen

    async def send(self, draft: Draft, pause: bool) -> str:
        """Make a draft a note, and say how that went. Until then it is unsaved, and so rescued if we quit first."""
        self.unsaved[draft.id] = draft
        async with self._lock:
            sent = await notes.send_note(self._session, *self._as_stored(draft), pause=pause)
            self._forget(draft)
        return sent.message

    async def discard(self, draft: Draft) -> str:
        async with self._lock:
            done = await notes.discard_draft(self._session, *self._as_stored(draft))
            self._forget(draft)
        return done.message

    async def save_now(self) -> None:
        async with self._lock:
            for draft in list(self.unsaved.values()):
                saved = await notes.save_draft(self._session, *self._as_stored(draft))
                self._stored[draft.id] = saved.draft.id, saved.seen
                if self.unsaved.get(draft.id) is draft:
                    del self.unsaved[draft.id]
        await self._save_position()

    def _as_stored(self, draft: Draft) -> tuple[Draft, str]:
        stored_id, seen = self._stored.get(draft.id, (draft.id, ""))
        return draft._replace(id=stored_id), seen

    def _forget(self, draft: Draft) -> None:
        self.unsaved.pop(draft.id, None)
        self._stored.pop(draft.id, None)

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
