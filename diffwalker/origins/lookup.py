"""Asking a repository's line history who wrote some lines, and what an old prompt changed."""

import asyncio
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from diffwalker.base.settings import Settings
from diffwalker.history.blame import Origin
from diffwalker.history.timeline import Timeline
from diffwalker.model.changes import Attribution, Change, Turn
from diffwalker.origins.store import KeptChange, OriginStore, Tables
from diffwalker.origins.texts import Lines

_Result = TypeVar("_Result")


class OriginLookup:
    """The line history as one session sees it, or as a workspace with none does. It needs no `always_on` to be read."""

    def __init__(
        self, workspace: Path, settings: Settings, session_id: str = "", timeline: Timeline | None = None
    ) -> None:
        self._workspace = workspace
        self._settings = settings
        self._session_id = session_id
        self._known = timeline
        self._store = OriginStore.of(workspace)  # Now, since a worktree that is removed names no repository.

    @property
    def exists(self) -> bool:
        return self._store.file.exists()

    async def of_lines(self, path: str, body: bytes, authors: Sequence[Change | None]) -> dict[int, Origin]:
        """By index, the origin of each line that this session cannot tell better. `authors` is what it tells.

        For a notebook, `body` is its `cell_text`.
        """
        if not self.exists:
            return {}
        wanted, first_seq = await self._inherited(authors), await self._first_seq()

        def find() -> dict[int, Origin]:
            with self._store.reading() as tables:
                numbers = tables.authors(self._workspace, path, Lines.of(body), wanted)
                kept = tables.changes(set(numbers.values()))
            origins = {number: self._origin(change, first_seq) for number, change in kept.items() if change.agent}
            return {index: origins[number] for index, number in numbers.items() if number in origins}

        return await asyncio.to_thread(find)

    async def earlier_turns(self, is_sought: Callable[[str], bool]) -> list[list[KeptChange]]:
        """The changes of each turn that this session lacks and whose prompt passes a test, oldest first."""
        if not (self.exists and self._settings.keep_prompts):
            return []
        turns: dict[tuple[str, int | None], list[KeptChange]] = {}
        for change in await self._read(lambda tables: tables.changes_for(is_sought)):
            turns.setdefault((change.session, change.turn), []).append(change)
        first_seq = await self._first_seq()
        return [changes for changes in turns.values() if not self._still_has(changes[-1], first_seq)]

    async def _inherited(self, authors: Sequence[Change | None]) -> list[int]:
        """The lines that nobody is known to have written in this session, or that git may only have copied here."""
        changes = {author.seq: author for author in authors if author}.values()
        calls = {each.attribution.tool_call_id or "" for each in changes}
        copying = await self._known.git_commands(calls) if self._known and calls else set()
        own = {each.seq for each in changes if is_work(each) and each.attribution.tool_call_id not in copying}
        return [index for index, author in enumerate(authors) if author is None or author.seq not in own]

    async def _first_seq(self) -> int:
        return await self._known.first_seq() if self._known else 0

    def _still_has(self, change: KeptChange, first_seq: int) -> bool:
        """Whether it is a change of this session, and not one that was dropped for its age."""
        return change.session == self._session_id and 0 < first_seq <= change.seq

    def _origin(self, change: KeptChange, first_seq: int) -> Origin:
        is_own = self._still_has(change, first_seq)
        title, prompt = (change.title, change.prompt) if self._settings.keep_prompts else ("", "")
        turn = Turn(f"{change.session}:{change.turn}", change.agent, title, change.turn if is_own else None)
        attribution = Attribution(change.kind, change.agent, turn=turn if change.turn else None)
        return Origin(attribution, change.at, change.seq if is_own else None, prompt)

    async def _read(self, query: Callable[[Tables], _Result]) -> _Result:
        def run() -> _Result:
            with self._store.reading() as tables:
                return query(tables)

        return await asyncio.to_thread(run)


def is_work(change: Change) -> bool:
    """Whether somebody is known to have made it in this session. A branch's commits only say who committed."""
    return change.attribution.agent is not None and change.batch.source != "git"
