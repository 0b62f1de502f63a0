"""What happens to a session, as typed events, and the channel that carries them to whoever listens."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass(frozen=True)
class _Bare:
    """An event with no fields. They share one dataclass, since each takes half a millisecond of every start."""


@dataclass(frozen=True)
class ChangesAdded:
    """New changes were recorded, up to this one."""

    last_seq: int


class ChangesRevised(_Bare):
    """Recorded changes gained their line counts or a better attribution, or their files became ignored."""


class NotesChanged(_Bare):
    """A note or a draft was saved, delivered, read or answered."""


class MarksChanged(_Bare):
    """Something was marked reviewed, or unmarked."""


class RoomChanged(_Bare):
    """An agent came, went or did something, or the stick changed hands."""


class StoryChanged(_Bare):
    """A prompt, a command, an answer or a commit was journaled, or an agent was given a name."""


class HeadMoved(_Bare):
    """The workspace's git HEAD moved."""


class StatusChanged(_Bare):
    """`Session.status` has something new to say."""


class Reset(_Bare):
    """Another session has taken this one's place."""


@dataclass(frozen=True)
class Notice:
    """A sentence for the operator. One that reports `progress` is outdated by the next.

    If it names a command, `action` is the action that does the same, so that a screen can name its key too.
    """

    text: str
    progress: bool = False
    action: str | None = None


Event = (
    ChangesAdded
    | ChangesRevised
    | NotesChanged
    | MarksChanged
    | RoomChanged
    | StoryChanged
    | HeadMoved
    | StatusChanged
    | Reset
    | Notice
)


class Events:
    """The events of one workspace or archive. Use it on the loop only."""

    def __init__(self) -> None:
        self._listeners: list[Callable[[Event], None]] = []

    def publish(self, event: Event) -> None:
        for listener in list(self._listeners):
            listener(event)

    @contextmanager
    def listening(self, listener: Callable[[Event], None]) -> Iterator[None]:
        """Call `listener` with each event for the length of a block."""
        self._listeners.append(listener)
        try:
            yield
        finally:
            self._listeners.remove(listener)

    @contextmanager
    def notices_to(self, show: Callable[[str], None]) -> Iterator[None]:
        """Pass the text of each notice to `show` for the length of a block."""

        def listen(event: Event) -> None:
            if isinstance(event, Notice):
                show(event.text)

        with self.listening(listen):
            yield

    @contextmanager
    def subscribed(self) -> Iterator[AsyncIterator[Event]]:
        """Every event from the start of the block, to be awaited in order."""
        queue: asyncio.Queue[Event] = asyncio.Queue()

        async def each() -> AsyncIterator[Event]:
            while True:
                yield await queue.get()

        with self.listening(queue.put_nowait):
            yield each()
