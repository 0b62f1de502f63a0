"""What a pane needs from the program around it, which outlives any one session."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from diffwalker.config import Settings
from diffwalker.model.notes import Draft
from diffwalker.review.keys import Keymap
from diffwalker.session.live import LiveWorkspace
from diffwalker.tui.input import Input
from diffwalker.tui.terminal import Terminal
from diffwalker.tui.views.bars import Surroundings

_BRIEF_SECONDS = 3.0
_SECONDS_PER_CHARACTER = 0.08


@dataclass
class Host:
    """An archive has no `session`."""

    settings: Settings
    keymap: Keymap
    terminal: Terminal
    session: LiveWorkspace | None
    around: Surroundings
    quit: Callable[[], None]
    inputs: asyncio.Queue[Input] = field(default_factory=asyncio.Queue)
    unsaved: dict[str, Draft] = field(default_factory=dict)  # Words that no store is known to hold.
    is_editing: bool = False
    message: str = ""
    _expiry: asyncio.TimerHandle | None = None
    _said_at: float = 0.0

    def say(self, text: str) -> None:
        """Show a message for as long as it takes to read."""
        if not text and not self.message:
            return
        if self._expiry:
            self._expiry.cancel()
        self.message, self._said_at = text, time.monotonic()
        seconds = _BRIEF_SECONDS + _SECONDS_PER_CHARACTER * len(text)
        self._expiry = asyncio.get_running_loop().call_later(seconds, self.say, "") if text else None
        self.terminal.redraw()

    def add(self, text: str) -> None:
        """News that comes in a bunch is shown together."""
        self.say(f"{self.message}\n{text}".strip() if time.monotonic() - self._said_at < 1 else text)
