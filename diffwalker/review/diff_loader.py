"""Loading the diff that the review state asks for, and the diffs of a preview."""

import asyncio
import time
from collections.abc import Callable, Sequence

from diffwalker.base.tasks import CoalescingTask
from diffwalker.content.document import Row
from diffwalker.content.measure import BodyReader
from diffwalker.history.changeset import Delta
from diffwalker.history.diff_cache import DiffCache, LoadedDiff
from diffwalker.model.changes import Side
from diffwalker.model.notes import Draft, Note
from diffwalker.operations.blame import origins_in
from diffwalker.operations.flags import FlagLoader
from diffwalker.review.diff_cursor import DiffCursor, DiffRows, Layout, LinePosition
from diffwalker.review.state import ReviewState
from diffwalker.session.session import Session

PREVIEWED_FILES, PREVIEWED_ROWS = 30, 200

_FEW_LINES = 20
_ROWS_AHEAD = 150
_SLICE_SECONDS = 0.003
_FIRST_SCREEN_SECONDS = 0.01
_LAY_OUT_INLINE_LINES = 5000


class DiffLoader:
    """Loads the diff that the state asks for, the files around it, and the colours of the rows near the screen."""

    def __init__(self, state: ReviewState, session: Session, flags: FlagLoader, redraw: Callable[[], None]) -> None:
        self._state = state
        self._session = session
        self._flags = flags
        self._redraw = redraw
        self._highlighted: tuple[object, ...] = ()
        self.screen_rows = 0
        self.loading = CoalescingTask(self._load)
        self.extending = CoalescingTask(self._extend)
        self.annotating = CoalescingTask(self._annotate)
        self.highlighting = CoalescingTask(self._highlight)
        self.tasks = (self.loading, self.extending, self.annotating, self.highlighting)

    def catch_up(self) -> None:
        if not self._state.is_diff_current:
            self.loading.request()

    def unfold_flagged(self) -> None:
        """Show a folded file in full, if a flag has been found in it since."""
        state, file = self._state, self._state.file
        if state.diff_request and file and file.is_folded and state.flags_of(file.delta):
            state.diff_request = state.diff_request._replace(expanded=True)

    def view_moved(self) -> None:
        """Load what has come near the screen."""
        diff = self._state.diff
        view = (diff, diff.top, diff.bottom, diff.length) if diff else ()
        if view != self._highlighted:
            self._highlighted = view
            self.extending.request()
            self.highlighting.request()

    async def load(self) -> None:
        """Return once the diff that the state asks for is there, or has failed to load."""
        tried = None
        while not self._state.is_diff_current and tried is not self._state.diff_request:
            tried = self._state.diff_request
            await self.loading.once()

    async def extend(self) -> None:
        """Return once the files on both sides of the view are there to move into."""
        await self.extending.once()

    async def annotate(self) -> None:
        """Return once the loaded files have the notes, and the authors, that the state now calls for."""
        await self.annotating.once()

    async def load_origins(self, file: DiffRows) -> None:
        """Find who wrote each of a file's lines."""
        if file.origins is None and file.loaded.document:
            file.origins = await origins_in(self._session, file.delta, self._state.seq_shown(file, "after"))

    async def _annotate(self) -> None:
        diff = self._state.diff
        for file in list(diff.files) if diff else ():
            if await self._annotate_file(file) and diff:
                diff.arrange()
        self._redraw()

    async def _annotate_file(self, file: DiffRows) -> bool:
        """Give a file its notes and authors. Returns whether a note needs a line that is not among its rows."""
        state, document = self._state, file.loaded.document
        if state.blame:
            await self.load_origins(file)
        placed = await self._session.notes.placed(file.delta, state.notes[::-1]) if state.notes else []
        # A thread that is resolved stays on the change that it was about, and leaves the later ones clear.
        shown = [each for each in placed if _is_live(each.note) or file.delta.first_seq <= each.note.target.seq]
        file.notes = [
            (note, None if line is None or document is None else LinePosition(side, document.index_of(side, line)))
            for note, side, line in shown
        ]
        return any(line and not file.shows(line.side, line.line) for _, line in file.notes)

    async def _load(self) -> None:
        state, request = self._state, self._state.diff_request
        if request is None or state.is_diff_current:
            return
        layout = state.layout._replace(context=None) if request.whole_file else state.layout
        notes = state.notes
        is_changeset = not state.in_feed and request.delta.last.seq > 0
        is_wanted_whole = request.expanded or (request.line is not None and request.exactly)
        file = await self._file(request.delta, layout, is_changeset, request.expanded, may_fold=not is_wanted_whole)
        if request.exactly and request.line and not file.shows(request.line.side, request.line.line):
            file.arrange(layout._replace(context=None))
        diff = DiffCursor(request, file)
        _find_words(file, file.rows[diff.top : diff.top + _ROWS_AHEAD], _FIRST_SCREEN_SECONDS)
        if request is state.diff_request:
            state.diff = diff
            if notes is not state.notes:
                self.annotating.request()
            self._redraw()

    async def _file(
        self, delta: Delta, layout: Layout, titled: bool, expanded: bool = False, may_fold: bool = True
    ) -> DiffRows:
        loaded = await self._session.diffs.load(delta, expanded, layout.ignore_whitespace)
        folded = await self._folded(delta, loaded) if may_fold else None
        loaded = folded or loaded
        if loaded.document and len(loaded.document.old) + len(loaded.document.new) > _LAY_OUT_INLINE_LINES:
            file = await asyncio.to_thread(DiffRows, delta, loaded, layout, titled)
        else:
            file = DiffRows(delta, loaded, layout, titled)
        file.is_folded = folded is not None
        if await self._annotate_file(file):
            file.arrange(layout)
        if self._state.in_feed and delta.last.seq:
            file.version_number = await self._session.timeline.version_number(delta.last)
        return file

    async def _folded(self, delta: Delta, loaded: LoadedDiff) -> LoadedDiff | None:
        """The one line that stands for a diff that is noise. One with a flag or a note is never that."""
        state, document = self._state, loaded.document
        if document is None or not document.edits or state.flags_of(delta) or delta.path in state.notes_by_path:
            return None
        if (reason := await self._flags.fold(delta, document)) is None:
            return None
        added, removed = document.counts
        if state.in_feed and document.remarks and added + removed <= _FEW_LINES:
            return None  # Such as a new line ending, which is shown for the very reason that it is easy to miss.
        words = ", ".join([reason, *document.remarks])
        return LoadedDiff(placeholder=(f"Folded, +{added:,} −{removed:,}: {words}.",), collapsed=True)

    async def _extend(self) -> None:
        state, diff = self._state, self._state.diff
        if diff is None or not diff.continuous:
            return
        margin, was = 2 * self.screen_rows + 2, diff.files
        while state.diff is diff and state.is_diff_current:
            outline = state.tree.outline
            after = outline.beside(diff.files[-1].delta.path, 1) if diff.length - diff.top < margin else None
            before = outline.beside(diff.files[0].delta.path, -1) if state.in_diff and diff.top < margin else None
            if after:
                diff.set_files([*diff.files, await self._file(after, state.layout, titled=True)])
            elif before:
                diff.set_files([await self._file(before, state.layout, titled=True), *diff.files])
            else:
                break
        if not diff.marked:
            near = diff.rows_by_file(min(diff.top, diff.cursor) - 2 * margin, max(diff.top, diff.cursor) + 2 * margin)
            diff.set_files([file for file, _ in near])
        if diff.files != was:
            self._redraw()

    async def _highlight(self) -> None:
        """Find changed words and then syntax colour, first for the rows on screen and then for those around them."""
        diff = self._state.diff
        if diff is None:
            return
        on_screen = list(diff.rows_by_file(diff.top, diff.bottom + 1))
        nearby = list(diff.rows_by_file(diff.top - _ROWS_AHEAD, diff.top + _ROWS_AHEAD))
        for files in (on_screen, nearby):
            for step in (self._mark_words, self._colour):
                did_work = [await step(file, rows) for file, rows in files]
                if any(did_work) and files is on_screen:
                    self._redraw()

    async def _mark_words(self, file: DiffRows, rows: list[Row]) -> bool:
        found_any = False
        while rows and not self.highlighting.is_asked_again:
            done, found = _find_words(file, rows, _SLICE_SECONDS)
            rows, found_any = rows[done:], found_any or found
            await asyncio.sleep(0)
        return found_any

    async def _colour(self, file: DiffRows, rows: list[Row]) -> bool:
        await self._session.diffs.start_colouring(file.delta, file.loaded)
        needed: dict[Side, int] = {
            "after": max((row.new or 0 for row in rows), default=0),
            "before": max((row.old or 0 for row in rows if row.kind == "changed"), default=-1),
        }
        worked = False
        for side, colouring in (file.loaded.colours or {}).items():
            worked |= await colouring.reach(needed[side], lambda: self.highlighting.is_asked_again)
        return worked


async def preview_diffs(session: Session, bodies: BodyReader, captioned: Sequence[tuple[Delta, str]]) -> list[DiffRows]:
    """The first few of some diffs that are no part of the session, each with the words to go under its path."""
    files = []
    for delta, caption in captioned[:PREVIEWED_FILES]:
        loaded = await DiffCache(bodies, session.settings.max_render_bytes).load(delta)
        files.append(DiffRows(delta, loaded, Layout(), titled=True))
        files[-1].caption = caption
        files[-1].keep_first_rows(PREVIEWED_ROWS)
    return files


def _is_live(note: Note | Draft) -> bool:
    return isinstance(note, Draft) or note.is_open


def _find_words(file: DiffRows, rows: list[Row], seconds: float) -> tuple[int, bool]:
    """Find the changed words of rows for so long. Returns how many rows that got through, and whether any was new."""
    deadline, found = time.monotonic() + seconds, False
    for done, row in enumerate(rows if file.loaded.words else (), 1):
        assert file.loaded.words is not None
        found |= file.loaded.words.find(row)
        if time.monotonic() > deadline:
            return done, found
    return len(rows), found
