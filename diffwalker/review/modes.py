"""Follow, review, hold and compose: who moves the selection, the agents or the operator. Pure: it is told the time."""

from typing import Generic, Literal, TypeVar

Mode = Literal["follow", "review", "hold", "compose"]
Bookmark = TypeVar("Bookmark")

# Terminals send no key release, so a held key is known by its repeats, and its release by their end.
_REPEAT_SECONDS = 0.15
_RELEASE_SECONDS = 0.3


class Modes(Generic[Bookmark]):
    """The mode, its timers, and the bookmark that the back key returns to."""

    def __init__(self, settle: float, idle: float, eager: bool) -> None:
        self._settle = settle
        self._idle = idle
        self._eager = eager
        self._base: Mode = "follow"
        self._composing = False
        self._advance_at: float | None = None
        self._advanced_at = float("-inf")
        self._active_at = 0.0
        self._hold_pressed_at = float("-inf")
        self._release_at: float | None = None
        self._anchor: Bookmark | None = None
        self.unseen = 0

    @property
    def mode(self) -> Mode:
        return "compose" if self._composing else self._base

    @property
    def is_following(self) -> bool:
        """Whether the selection follows the agents, or will again once a dialog is closed."""
        return self._base == "follow"

    def saw_changes(self, number: int, now: float, pane_is_empty: bool) -> None:
        self.unseen += number
        if self.mode == "follow" and self._advance_at is None:  # Later changes do not push it back.
            wait_from = self._advanced_at if self._eager else now
            self._advance_at = now if pane_is_empty else max(now, wait_from + self._settle)

    def touch(self, now: float) -> None:
        """Any input at all restarts the idle timer."""
        self._active_at = now

    def take_control(self, now: float) -> None:
        self.touch(now)
        self._advance_at = None
        if self._base == "follow":
            self._base = "review"

    def press_hold(self, now: float) -> None:
        repeating = now - self._hold_pressed_at < _REPEAT_SECONDS
        self._hold_pressed_at = now
        self._release_at = now + _RELEASE_SECONDS if repeating else None
        self.take_control(now)
        self._base = "hold" if repeating or self._base != "hold" else "review"

    def set_composing(self, composing: bool, now: float) -> None:
        """A dialog holds the selection still. Closing it returns to the mode that it was opened in."""
        self.touch(now)
        self._composing = composing
        if not composing and self.is_following and self.unseen:
            self._advance_at = now if self._eager else now + self._settle

    def keep_following(self) -> None:
        """Give back the control that a key took, because all that it did was to open a dialog."""
        self._base = "follow"

    def go_live(self, now: float, leaving: Bookmark) -> None:
        if self.mode != "follow":
            self._anchor = leaving
        self._base, self._composing, self._release_at = "follow", False, None
        self._advance_at = now

    def step_back(self, now: float) -> Bookmark | None:
        if self.mode != "follow" or self._anchor is None:
            return None
        anchor, self._anchor = self._anchor, None
        self.take_control(now)
        return anchor

    def due_at(self) -> float | None:
        if self.mode == "review":
            return self._active_at + self._idle if self._idle else None
        return self._advance_at if self.mode == "follow" else self._release_at if self.mode == "hold" else None

    def tick(self, now: float) -> Literal["advance", "go live"] | None:
        """What the passing of time asks for."""
        due_at = self.due_at()
        if due_at is None or now < due_at:
            return None
        if self.mode == "hold":
            self._base, self._release_at = "review", None
            self.touch(now)
            return None
        if self.mode == "review":
            return "go live"
        self._advance_at, self._advanced_at, self.unseen = None, now, 0
        return "advance"
