"""Reading a workspace's context, keeping it up to date, and recording the operator's choices."""

import asyncio
import logging
import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from diffwalker.base.errors import WalkError
from diffwalker.base.locks import FileLock
from diffwalker.base.paths import settings_path
from diffwalker.base.polling import next_poll
from diffwalker.base.settings import Settings, suggestion
from diffwalker.context import table, tws
from diffwalker.context.records import Association, Choice, Context, TwsAnswer, TwsFailure
from diffwalker.context.rules import Saved, after_survey
from diffwalker.git.checkout import Checkout, HeadPoller
from diffwalker.git.runner import GitError, workspace_git
from diffwalker.store.directory import workspace_key
from diffwalker.store.registry import Registry

log = logging.getLogger(__name__)

HEAD_CHECK_SECONDS = 0.5
REGISTRY_RETRY_SECONDS = 5.0
# How long a refresh waits for another process's. That process may be suspended.
QUEUE_SECONDS = 3.0

_COMMIT = re.compile("[0-9a-f]{40}|[0-9a-f]{64}")
_REFTABLE_PLACEHOLDER = "ref: refs/heads/.invalid"


class HeadPosition(NamedTuple):
    """The branch that HEAD is on, or its commit if it is on none. Both are None when HEAD cannot be read."""

    branch: str | None = None
    detached_at: str | None = None


def read_head(workspace: Path) -> HeadPosition | None:
    """Where HEAD is, or None outside git. It starts git only where the HEAD file does not hold the answer."""
    checkout = Checkout.at(workspace)
    if checkout is None:
        return None
    file = checkout.git_dir / "HEAD"
    try:
        line = None if file.is_symlink() else _line(file.read_bytes())
        if line is None or line == _REFTABLE_PLACEHOLDER:
            line = _ask_git(workspace)
    except (OSError, GitError) as error:
        log.warning("Cannot read HEAD in %s: %s", workspace, error)
        return HeadPosition()
    if line.startswith("ref: "):
        return HeadPosition(branch=line.removeprefix("ref: ").removeprefix("refs/heads/"))
    return HeadPosition(detached_at=line if _COMMIT.fullmatch(line) else None)


def _ask_git(workspace: Path) -> str:
    """The line that an ordinary HEAD file would hold."""
    if reference := _line(workspace_git(workspace, "symbolic-ref", "-q", "HEAD", accept=(0, 1))):
        return f"ref: {reference}"
    return _line(workspace_git(workspace, "rev-parse", "--verify", "HEAD"))


def _line(content: bytes) -> str:
    return os.fsdecode(content.strip())


def read_context(registry: Registry, workspace: Path, settings: Settings) -> Context:
    """Git's part as it is now, with TWS's as last saved. It blocks, but never starts `tws` and never writes."""
    head = read_head(workspace)
    if head is None:
        return Context(state="unassociated" if settings.tws else "off")
    try:
        saved = table.load(registry, workspace, head.branch)
    except sqlite3.Error as error:
        saved = Saved(head.branch, association=Association("degraded", detail=f"Cannot read the registry: {error}."))
    context = Context(worktree=str(workspace), revision=saved.revision, **head._asdict())
    if not settings.tws:
        return context
    return context._replace(choice=(saved.choice or Choice()).mode, **saved.association._asdict())


class ContextTracker:
    """Keeps a workspace's saved context up to date. Any number may work on one workspace, in any processes."""

    def __init__(self, registry: Registry, workspace: Path, settings: Settings) -> None:
        self._registry = registry
        self._workspace = workspace
        self._settings = settings
        self._survey_lock = asyncio.Lock()
        self._head = HeadPoller(workspace)

    async def run(self) -> None:
        """Refresh now and whenever HEAD moves, until cancelled."""
        seen = None
        while True:
            try:
                mark = self._head.mark()  # Three stats cost far less than waking a thread, and this runs all day.
                if mark != seen:
                    seen = mark
                    await self.refresh()
            except sqlite3.Error as error:
                log.warning("Cannot save the context, and will try again: %s", error)
                seen = None
                await asyncio.sleep(REGISTRY_RETRY_SECONDS)
            except Exception:  # This shares a task group with recording, which nothing here may end.
                log.exception("Refreshing the context failed")
            await next_poll(HEAD_CHECK_SECONDS)

    async def current(self) -> Context:
        """The saved context, refreshed first only if TWS was never asked about this branch."""
        saved = await asyncio.to_thread(self._note_branch)
        if self._settings.tws and saved is not None and not saved.surveyed:
            await self._survey_after(saved.started)
        return await self._read()

    async def refresh(self) -> Context:
        saved = await asyncio.to_thread(self._note_branch)
        if self._settings.tws and saved is not None:
            await self._survey_after(saved.started)
        return await self._read()

    async def choose(self, choice: Choice, expected_revision: int | None = None) -> Context:
        if not self._settings.tws:
            raise WalkError("TWS is off, so there is no feature to choose.", f"Add `tws = true` to {settings_path()}.")
        while start := await asyncio.to_thread(self._note_branch, starting=True):
            answer = await tws.survey(self._workspace, start.branch)
            if await asyncio.to_thread(self._apply, start, answer, choice, expected_revision):
                return await self._read()
        raise WalkError(f"{self._workspace} is not a git checkout.", "Run this inside one of your TWS worktrees.")

    async def _read(self) -> Context:
        return await asyncio.to_thread(read_context, self._registry, self._workspace, self._settings)

    async def _survey_after(self, number: int) -> None:
        """Return once a survey later than `number` is in. Refreshes that queue up here share one."""
        async with self._survey_lock, AsyncExitStack() as held:
            lock = FileLock(f"context-{workspace_key(self._workspace)}")
            try:
                await held.enter_async_context(lock.holding(QUEUE_SECONDS))
            except TimeoutError:
                log.info("Another process is slow to refresh the context, so this one does not wait for it")
            while True:
                saved = await asyncio.to_thread(self._note_branch)
                if saved is None or (saved.surveyed and saved.applied > number):
                    return
                start = await asyncio.to_thread(self._note_branch, starting=True)
                if start:
                    answer = await tws.survey(self._workspace, start.branch)
                    await asyncio.to_thread(self._apply, start, answer)

    @contextmanager
    def _editing(self) -> Iterator[Saved | None]:
        """A transaction, and the saved context on the present branch. None outside git."""
        while True:
            # Reading HEAD may start git, and the writer's heartbeat must not wait for that.
            mark, head = self._head.mark(), read_head(self._workspace)
            with self._registry.transaction():
                if mark == self._head.mark():
                    yield table.load(self._registry, self._workspace, head.branch) if head else None
                    return

    def _note_branch(self, starting: bool = False) -> Saved | None:
        """Save the present branch and, if a survey is `starting`, give it the next number."""
        with self._editing() as saved:
            if saved is None:
                return None
            if starting:
                saved = saved._replace(started=saved.started + 1)
            table.save(self._registry, self._workspace, saved)
            return saved

    def _apply(
        self,
        start: Saved,
        answer: TwsAnswer | TwsFailure,
        choice: Choice | None = None,
        expected_revision: int | None = None,
    ) -> bool:
        """Save an answer, unless a later survey or a change of branch has overtaken it."""
        with self._editing() as saved:
            if saved is None or saved.branch != start.branch or saved.applied > start.started:
                return False
            _check_revision(saved, expected_revision)
            if choice is not None and choice.feature is not None:
                _check_feature(answer, choice.feature)
            anchor = answer.anchor if isinstance(answer, TwsAnswer) else None
            moved_from = table.take_moved(self._registry, self._workspace, anchor) if anchor else None
            updated = after_survey(saved, answer, choice, moved_from)
            table.save(self._registry, self._workspace, updated._replace(applied=start.started))
            return True


def _check_revision(saved: Saved, expected: int | None) -> None:
    if expected is not None and expected != saved.revision:
        raise WalkError(
            f"The context is at revision {saved.revision}, not {expected}, so nothing was changed.",
            "Look at `diffwalker context` and try again.",
        )


def _check_feature(answer: TwsAnswer | TwsFailure, feature: str) -> None:
    if isinstance(answer, TwsFailure):
        raise WalkError(f"Cannot check that `{feature}` exists. {answer.reason}", "Try again once `tws status` works.")
    if feature not in answer.features:
        raise WalkError(
            f"The TWS workspace {answer.workspace} has no feature `{feature}`.",
            suggestion(feature, answer.features) or "`tws status` lists its features.",
        )
