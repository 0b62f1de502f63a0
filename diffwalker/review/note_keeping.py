"""The notes of a review: reading them as they change, and saving drafts and the position for a resumed session."""

import asyncio
import logging
from collections.abc import Callable
from typing import Any

from diffwalker.base.explain_errors import EXPECTED
from diffwalker.base.tasks import CoalescingTask
from diffwalker.base.truncate import shortened
from diffwalker.model.notes import Draft, Note, NoteId
from diffwalker.operations import notes
from diffwalker.review.diff_cursor import DiffRows
from diffwalker.review.diff_loader import DiffLoader
from diffwalker.review.frontend import Frontend
from diffwalker.review.state import Bookmark, NoteEditor, NoteList, ReviewState
from diffwalker.session.session import Session

log = logging.getLogger(__name__)

_POSITION_SECONDS = 0.5
_REPLY_PREVIEW = 60


class NoteLoader:
    """Keeps the state's notes, and what became of each, up with the session."""

    def __init__(
        self, state: ReviewState, session: Session, diffs: DiffLoader, frontend: Frontend, changed: Callable[[], None]
    ) -> None:
        self._state = state
        self._session = session
        self._diffs = diffs
        self._frontend = frontend
        self._changed = changed
        self._threads_when_loaded: tuple[DiffRows | None, object] = None, None
        self._known_replies: set[str] | None = None
        self.reading = CoalescingTask(self._read_notes)
        self.reading_room = CoalescingTask(self._read_room)
        self.reading_positions = CoalescingTask(self._read_positions)
        self.seeing_replies = CoalescingTask(self._see_replies)
        self.tasks = (self.reading, self.reading_room, self.reading_positions, self.seeing_replies)

    def renew_outdated_diff(self) -> None:
        """A diff that is being read stays as it is, unless a thread on its file has moved on and may have its fix."""
        state, file = self._state, self._state.file
        if file is None or state.diff is None:
            return
        notes_here = [note for note in state.notes_by_path.get(file.delta.path, ()) if isinstance(note, Note)]
        threads = [(note.id, len(note.replies), _code_of(note, state)) for note in notes_here]
        if self._threads_when_loaded[0] is not file:
            self._threads_when_loaded = file, threads
        is_busy = state.overlay or state.diff.marked
        if threads != self._threads_when_loaded[1] and state.is_outdated(file) and not is_busy:
            state.show_selection(state.diff.position())

    async def _read_notes(self) -> None:
        threads = await self._session.notes.all()
        self._state.set_notes(threads, await self._session.notes.drafts())
        self._announce_replies(threads)
        self.reading_room.request()
        self.reading_positions.request()
        self._diffs.annotating.request()
        self._changed()

    async def _see_replies(self) -> None:
        """A reply counts as read once the operator has done something with its thread in front of them."""
        await self._diffs.loading.caught_up()
        state, overlay = self._state, self._state.overlay
        if isinstance(overlay, NoteList):
            shown = state.notes[overlay.selected : overlay.selected + 1]
        else:
            shown = state.diff.notes_in_view() if state.diff and state.file and overlay is None else []
        for note in shown:
            if isinstance(note, Note) and note.unread_replies:
                await notes.see_replies(self._session, NoteId(note.id))

    async def _read_positions(self) -> None:
        positions = await self._session.notes.positions(self._state.sent_notes)
        if positions != self._state.positions:
            self._state.set_positions(positions)
            self._changed()

    async def _read_room(self) -> None:
        """Who would get the note being written, and why each sent one is still unread."""
        if isinstance(editor := self._state.overlay, NoteEditor) and not self._session.is_archive:
            editor.recipients = (await notes.audience(self._session, editor.draft)).recipients
            self._changed()
        reasons = await self._session.notes.wait_reasons(self._state.sent_notes)
        if reasons != self._state.wait_reasons:
            self._state.wait_reasons = reasons
            self._changed()

    def _announce_replies(self, threads: list[Note]) -> None:
        known, self._known_replies = self._known_replies, {reply.id for note in threads for reply in note.replies}
        if known is None or known == self._known_replies:
            return
        for note in threads:
            for reply in note.replies:
                if reply.id not in known and not reply.from_operator:
                    opening = shortened(" ".join(reply.body[: 4 * _REPLY_PREVIEW].split()), _REPLY_PREVIEW)
                    self._frontend.notify(
                        f"↩ {self._state.name_of(reply.author)} replied on {note.target.place}: {opening}"
                    )


def _code_of(note: Note, state: ReviewState) -> str:
    position = state.positions.get(note.id)
    return position.code if position else "unchanged"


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
