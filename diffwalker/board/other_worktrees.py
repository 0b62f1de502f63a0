"""Noticing work in the other worktrees of a repository, for a pane that records only one."""

import asyncio
import logging
import time
from pathlib import Path
from typing import NamedTuple

from diffwalker.base.explain_errors import EXPECTED
from diffwalker.base.tasks import next_tick
from diffwalker.git.checkout import Checkout
from diffwalker.git.worktrees import last_edited_at, worktrees_of
from diffwalker.story.agents import agents_in

log = logging.getLogger(__name__)

_LOOK_SECONDS = 2.0
_REST_PER_LISTING = 400  # Asking git for a worktree's edits takes a quarter of a percent of the time at most.


class Elsewhere(NamedTuple):
    """Another worktree, and what is going on in it."""

    workspace: Path
    words: str


async def work_elsewhere(workspace: Path, since: float | None = None) -> Elsewhere:
    """Wait until another worktree has an agent at work, or has been made or edited `since`, by default from now."""
    poller = _WorktreePoller(workspace, since or time.time())
    while True:
        try:
            if found := await asyncio.to_thread(poller.look):
                return found
        except EXPECTED as error:
            log.info("Cannot look at the other worktrees: %s", error)
        await next_tick(_LOOK_SECONDS)


class _WorktreePoller:
    """Looks for work in the other worktrees. Blocking.

    Hooks work only where there is a session, so the worktrees' files are looked at too, one worktree at a time.
    """

    def __init__(self, workspace: Path, since: float) -> None:
        self._workspace = workspace
        self._since = since
        self._unlisted: list[Path] = []
        self._list_at = time.monotonic() + _LOOK_SECONDS

    def look(self) -> Elsewhere | None:
        checkout = Checkout.at(self._workspace)
        others = [root for root in worktrees_of(checkout.common_dir) if root != self._workspace] if checkout else []
        for root in others:
            for agent in agents_in(root, self._since):
                if agent.state in ("working", "waiting"):
                    return Elsewhere(root, f"{agent.name} is {agent.state} in worktree {root.name}")
            if (link := root / ".git").is_file() and link.stat().st_mtime > self._since:  # Git writes it once.
                return Elsewhere(root, f"New worktree {root.name}")
        started = time.monotonic()
        if others and started >= self._list_at:
            self._unlisted = [root for root in self._unlisted if root in others] or others
            root = self._unlisted.pop()
            if last_edited_at(root) > self._since:
                return Elsewhere(root, f"Edits in worktree {root.name}")
            self._list_at = started + _REST_PER_LISTING * (time.monotonic() - started)
        return None
