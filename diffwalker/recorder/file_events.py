"""Taking in file events: which ones matter, when they happened, and whether they can still be relied on."""

import asyncio
import logging
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Self

from diffwalker.base.scheduler import for_recording
from diffwalker.base.settings import Settings
from diffwalker.base.tasks import until_tick
from diffwalker.files.classify import saved_by_editor
from diffwalker.files.discovery import Discovery
from diffwalker.files.events import EventSource, FileEvent, Listener, WriteState
from diffwalker.recorder.attribution import Attributor
from diffwalker.recorder.batcher import STALL_SECONDS, Batcher, Moment
from diffwalker.rooms.current import CurrentRoom

log = logging.getLogger(__name__)

CHECK_SECONDS = 0.5  # How often we note that we are running, so that a stall can be told from a rest.
_CATCH_UP_SECONDS = 0.1  # The events of a stall may take several reads to arrive.
_BATCHES_TO_TRUST_AGAIN = 20
_HELD_SECONDS = 0.1  # A file that stays open so long is worth a look at the processes.


class FileEvents:
    """Passes the events of a source to the batcher, and judges whether that source works."""

    def __init__(self, root: Path, settings: Settings, discovery: Discovery, attributor: Attributor) -> None:
        self.discovery = discovery
        self.attributor = attributor
        self.batcher = Batcher(
            settings.quiet_window_ms / 1000, settings.batch_hard_cap_ms / 1000, settings.unsettled_cap_ms / 1000
        )
        self.is_followed: Callable[[str], bool] = lambda _: False  # Until there are heads to ask.
        self.wakeup = asyncio.Event()
        self.events_lost = asyncio.Event()
        self._silent_since = time.time()  # By the wall clock, to compare with the times of files.
        self._last_running = (time.monotonic(), attributor.now())
        self._catching_up_until = 0.0
        self._batches_until_trusted = 0
        self._opened: set[str] = set()  # The files whose writers are about to be looked for.
        self.source = EventSource("`poll` is set") if settings.poll else open_source(root, self._on_events)
        self._check()

    @classmethod
    async def open(
        cls, root: Path, settings: Settings, room: CurrentRoom, own_paths: Callable[[], Iterable[Path]]
    ) -> Self:
        """No folder is watched yet: that happens as `discovery` walks them."""

        def parts() -> tuple[Discovery, Attributor]:
            room.sample()
            return Discovery(root, settings.max_files, own_paths), Attributor(root, room)

        return cls(root, settings, *await for_recording(parts))

    async def close(self) -> None:
        self._checking.cancel()
        if self._opened:
            self._looking.cancel()
        self.source.close()
        await for_recording(self.attributor.close)

    @property
    def polling(self) -> str | None:
        """Why we cannot rely on events, if we cannot."""
        return self.source.trouble or ("an edit raised no file event" if self._batches_until_trusted else None)

    @property
    def reports_closes(self) -> bool:
        """Whether we are told when a writer is done."""
        return self.source.reports_closes and not self.polling

    def events_missed(self, written_at: Iterable[float | None]) -> None:
        """Note edits that reconciliation found. One made after the last event shows that the source does not work."""
        if self.source.trouble:
            self.reset_silence()  # It has said so itself, and will say when that is over.
        elif self._batches_until_trusted or any(at is not None and at > self._silent_since for at in written_at):
            self._batches_until_trusted = _BATCHES_TO_TRUST_AGAIN

    def reset_silence(self) -> None:
        """Let no edit up to now count against the source."""
        self._silent_since = time.time()

    def events_worked(self) -> None:
        self._batches_until_trusted = max(0, self._batches_until_trusted - 1)

    def drain(self) -> None:
        """Take in all that has happened up to now, and note that we are running."""
        self.source.drain()
        self._earliest_moment()

    def _check(self) -> None:
        self._checking = asyncio.get_running_loop().call_later(until_tick(CHECK_SECONDS), self._check)
        self.drain()

    def _earliest_moment(self) -> tuple[Moment, bool]:
        """When events that arrive now may have happened, and whether that is before a stall."""
        (then, before), now = self._last_running, time.monotonic()
        self._last_running = (now, self.attributor.now())
        if now - then < STALL_SECONDS:
            return self._last_running[1], False
        log.info("Recording was held up for %.1f s", now - then)
        self.batcher.allow_for_stall(now - then)
        self._catching_up_until = now + _CATCH_UP_SECONDS
        return before, True

    def _on_events(self, events: list[FileEvent], lost: bool) -> None:
        moment, stalled = self._earliest_moment()
        now, was_open, known = time.monotonic(), self.batcher.is_open, len(self.batcher)
        after_gap = now < self._catching_up_until
        self.reset_silence()
        is_ignored = self.discovery.is_known_ignored
        for event in events:
            parent, slash, name = event.path.rpartition("/")
            folder = parent + slash
            # A path that became ignored while it was dirty may still be waiting for its close.
            awaited = event.path in self.batcher
            if "/.git/" in f"/{event.path}" or (not awaited and is_ignored(folder)):
                continue
            if saved := saved_by_editor(name):
                self.attributor.note_editor(folder + saved, moment.at)
            if name != ".git" and (awaited or not is_ignored(f"{event.path}/" if event.is_folder else event.path)):
                dirty = self.batcher.note(event, now, moment, after_gap)
                if event.origin is not None:  # Asked now, since the old name may be journaled as gone first.
                    dirty.was_followed = self.is_followed(event.origin) or self.batcher.was_followed(event.origin)
                if event.writer in (WriteState.OPEN, WriteState.CREATED):
                    self._note_opened(event.path)
            if name in (".git", ".gitignore"):
                hidden = self.discovery.known_ignored()
                self.discovery.rules_changed(folder)
                # The folder waits for the writer too: half-written rules would let in all that they keep out.
                dirty = self.batcher.note(FileEvent(parent, event.writer, is_folder=True), now, moment, after_gap)
                dirty.hidden = dirty.hidden or hidden
        if lost:
            self.batcher.forget_writers()
            self.events_lost.set()
        if not was_open and self.batcher:
            self.wakeup.set()
            if not stalled and (self.batcher.is_open or len(self.batcher) > known):
                self.attributor.sample_room(moment)

    def _note_opened(self, path: str) -> None:
        def look() -> None:
            opened, self._opened = self._opened, set()
            if held := set(filter(self.batcher.is_open_for_writing, opened)):
                self.attributor.look_for_writers(held)

        if not self._opened:
            self._looking = asyncio.get_running_loop().call_later(_HELD_SECONDS, look)
        self._opened.add(path)


def open_source(root: Path, listener: Listener) -> EventSource:
    """The best source of events that this system has."""
    try:
        if sys.platform == "linux":
            try:
                from diffwalker.files.inotify import InotifySource
            except ImportError as error:  # The bindings are not part of watchdog's promised interface.
                log.warning("Using watchdog's observer, which does not report closes: %s", error)
            else:
                return InotifySource(root, listener)
        from diffwalker.files.observer import ObserverSource

        return ObserverSource(root, listener)
    except OSError as error:
        log.warning("There are no file events: %s", error)
        return EventSource(trouble=error.strerror or str(error))
