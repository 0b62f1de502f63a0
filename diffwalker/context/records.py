"""The records of a checkout's context, and how one reads in a header."""

import time
from typing import Literal, NamedTuple

from diffwalker.base.text import visible
from diffwalker.base.times import from_iso

State = Literal["off", "confirmed", "ambiguous", "degraded", "unassociated", "cleared"]
Mode = Literal["auto", "set", "clear"]


class Choice(NamedTuple):
    """What the operator asked for. Only `set` has a feature."""

    mode: Mode = "auto"
    feature: str | None = None


class StackNode(NamedTuple):
    """An entry in the stack of a TWS feature."""

    feature: str
    name: str

    def __str__(self) -> str:
        return f"{self.feature} › {self.name}"


class Association(NamedTuple):
    """TWS's part of a context."""

    state: State = "unassociated"
    workspace: str | None = None
    feature: str | None = None
    node: str | None = None
    candidates: tuple[StackNode, ...] = ()
    confirmed_at: str | None = None
    detail: str | None = None


class Anchor(NamedTuple):
    """What survives a move: the workspace's marker for each kind of registration, and the checkout's place in it."""

    markers: dict[str, str]
    place: str


class TwsAnswer(NamedTuple):
    """What TWS said about one checkout on one branch.

    `doubts` gives, for each feature whose answer is incomplete, the reason. A node of such a feature is unconfirmed.
    """

    at: str
    workspace: str
    features: tuple[str, ...]
    nodes: tuple[StackNode, ...]
    doubts: dict[str, str]
    anchor: Anchor | None


class TwsFailure(NamedTuple):
    """Why TWS gave no answer that we can use."""

    reason: str


class Context(NamedTuple):
    """Where a workspace stands in git and in TWS. `worktree` is None outside git, and so is a detached `branch`."""

    branch: str | None = None
    worktree: str | None = None
    state: State = "off"
    workspace: str | None = None
    feature: str | None = None
    node: str | None = None
    revision: int = 0
    confirmed_at: str | None = None
    detached_at: str | None = None
    choice: Mode | None = None
    candidates: tuple[StackNode, ...] = ()
    detail: str | None = None

    def as_json(self) -> dict[str, object]:
        candidates = [{"feature": node.feature, "node": node.name} for node in self.candidates]
        return self._asdict() | {"candidates": candidates}

    @property
    def head(self) -> str:
        return self.branch or (f"detached at {self.detached_at[:7]}" if self.detached_at else "unreadable HEAD")

    @property
    def label(self) -> str:
        """One line of plain text for a header."""
        if self.worktree is None:
            return ""
        known = " › ".join(name for name in (self.feature, self.node) if name)
        if self.state == "degraded":
            since = f", confirmed {_short_time(self.confirmed_at)}" if self.confirmed_at else ""
            known = f"{known or 'TWS'}? (degraded{since})"
        elif self.state == "ambiguous":
            known = f"{known or 'TWS'} (ambiguous, {len(self.candidates)} nodes)"
        return visible(f"{self.head} · {known}" if known else self.head)


def _short_time(moment: str) -> str:
    then = time.localtime(from_iso(moment))
    return time.strftime("%H:%M" if then[:3] == time.localtime()[:3] else "%Y-%m-%d %H:%M", then)
