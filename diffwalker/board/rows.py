"""The board: a row for each worktree of a repository, and for every other workspace that is being recorded."""

import asyncio
import logging
import os
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import Any, Literal, NamedTuple

from diffwalker.base.explain_errors import EXPECTED, in_words
from diffwalker.base.text import count
from diffwalker.board.overlap import Overlap, OverlapFinder
from diffwalker.context.tracker import read_context
from diffwalker.git.checkout import Checkout
from diffwalker.git.merge_base import commit_id
from diffwalker.git.worktrees import worktrees_of
from diffwalker.history.changeset import Delta
from diffwalker.history.stats import FileStats
from diffwalker.history.timeline import Span
from diffwalker.lifecycle import control
from diffwalker.lifecycle.locate import handle_of
from diffwalker.model.status import WriterStatus
from diffwalker.model.story import AgentStatus, LastTest
from diffwalker.session.session import NoSessionError, Session, open_session
from diffwalker.store.directory import Store, starting_commit
from diffwalker.store.registry import Registry
from diffwalker.workspace.workspace import Workspace, usual_store

log = logging.getLogger(__name__)

_FLAGGED_CHANGES = 1000  # The latest, as in a pane.

State = Literal["starting", "baseline", "watching", "stopped", "removed", "broken", "none"]
Need = Literal["waiting", "broken", "tests failed", "replied", "to review"]
NEEDS: tuple[Need, ...] = ("waiting", "broken", "tests failed", "replied", "to review")  # The most pressing first.


class BoardRow(NamedTuple):
    """How one workspace stands. `repository` is its main worktree, and `name` its TWS feature, branch or folder."""

    workspace: Path
    name: str
    repository: Path | None = None
    branch: str | None = None
    state: State = "starting"
    problem: str | None = None
    polling: str | None = None
    progress: tuple[int, int] = (0, 0)  # The files of the baseline that are read, and how many there are.
    agents: tuple[AgentStatus, ...] = ()
    last_test: LastTest | None = None
    unreviewed: int = 0
    lines: tuple[int, int] = (0, 0)  # Added and removed in the unreviewed files.
    flags: int = 0
    open_notes: int = 0
    answered: int = 0  # Open threads in which an agent had the last word.
    overlaps: tuple[Overlap, ...] = ()

    @property
    def is_busy(self) -> bool:
        return any(agent.state == "working" and agent.pause != "paused" for agent in self.agents)

    @property
    def need(self) -> Need | None:
        """Why the operator should look here. An agent that is still at work may yet mend its own tests."""
        if any(agent.state == "waiting" for agent in self.agents):
            return "waiting"
        if self.state == "broken":
            return "broken"
        has_failed = self.last_test and self.last_test.command.ok is False
        if has_failed and not self.is_busy and self.state != "removed":  # There, no test can ever pass again.
            return "tests failed"
        if self.answered:
            return "replied"
        return "to review" if self.agents and not self.is_busy and self.unreviewed else None

    @property
    def need_words(self) -> str:
        """Its need as a sentence, or nothing."""
        if self.need == "waiting":
            return next(agent.news for agent in self.agents if agent.state == "waiting")
        words = {
            "broken": "cannot be recorded",
            "tests failed": "tests failed",
            "replied": "an agent has replied",
            "to review": f"{count(self.unreviewed, 'file')} to review",
        }
        return words[self.need] if self.need else ""

    @property
    def state_words(self) -> str:
        return {"none": "no session", "stopped": "not recording", "baseline": "starting"}.get(self.state, self.state)

    @property
    def needs_you(self) -> bool:
        return self.need is not None

    @property
    def urgency(self) -> int:
        """0 for the most pressing."""
        return NEEDS.index(self.need) if self.need else len(NEEDS)

    @property
    def prompt(self) -> str:
        return next((agent.prompt for agent in self.agents if agent.prompt), "")

    def as_json(self) -> dict[str, Any]:
        test = self.last_test
        return {
            "workspace": str(self.workspace),
            "repository": self.repository and str(self.repository),
            "name": self.name,
            "branch": self.branch,
            "state": self.state,
            "problem": self.problem,
            "polling": self.polling,
            "agents": [agent.as_json() for agent in self.agents],
            "needs_you": self.needs_you,
            "need": self.need,
            "unreviewed": self.unreviewed,
            "added": self.lines[0],
            "removed": self.lines[1],
            "flags": self.flags,
            "open_notes": self.open_notes,
            "last_test": test and test.as_json(),
            "overlaps": sorted({overlap.path for overlap in self.overlaps}),
            "conflicts": [{"path": each.path, "with": str(each.other)} for each in self.overlaps if each.conflict],
        }


def in_order(rows: Iterable[BoardRow], home: Path | None) -> list[BoardRow]:
    """By repository, with those that need the operator first, and among equals the `home` repository and by name."""
    rows = _each_agent_once(list(rows))
    groups: dict[Path, list[BoardRow]] = {}
    for row in sorted(rows, key=lambda row: (row.urgency, row.workspace != row.repository, row.name, row.workspace)):
        groups.setdefault(row.repository or row.workspace, []).append(row)
    ordered = sorted(groups, key=lambda group: (groups[group][0].urgency, group != home, group))
    return [row for group in ordered for row in groups[group]]


def _each_agent_once(rows: list[BoardRow]) -> list[BoardRow]:
    """Hooks report an agent to every workspace around it, and to the main worktree that it set out from."""
    kept = []
    for row in rows:
        inner = [
            other
            for other in rows
            if other is not row and (other.repository == row.workspace or row.workspace in other.workspace.parents)
        ]
        elsewhere = {agent.id for other in inner for agent in other.agents}
        agents = tuple(agent for agent in row.agents if agent.id not in elsewhere)
        is_their_test = row.last_test and row.last_test.command.agent in elsewhere
        kept.append(row._replace(agents=agents, last_test=None if is_their_test else row.last_test))
    return kept


class WorkspaceFinder:
    """Finds the workspaces that belong on the board of `here`. Blocking."""

    def __init__(self, here: Workspace) -> None:
        self._here = here
        checkout = Checkout.at(here.workspace)
        self._origins: dict[Store, bool] = {}  # Whether a session began in this repository.
        self._common_dir = checkout.common_dir if checkout else None
        self.home = repository_of(checkout) if checkout else here.workspace

    def worktrees(self) -> list[Path]:
        """This repository's, beginning with the one that we were started in."""
        others = worktrees_of(self._common_dir) if self._common_dir else []
        return list(dict.fromkeys([self._here.workspace, *others]))

    def records(self) -> int:
        """How many linked worktrees git has a record of. It is far cheaper than listing them."""
        folder = self._common_dir and self._common_dir / "worktrees"
        return len(os.listdir(folder)) if folder and folder.is_dir() else 0

    def recorded(self) -> list[Path]:
        """The workspaces of any repository that have a writer."""
        registry, settings = self._here.registry, self._here.settings
        leased = [found for found in registry.all() if found.lease]
        return [found.workspace for found in leased if handle_of(found, registry, settings).lease.is_taken()]

    def removed(self) -> list[Path]:
        """This repository's worktrees that are gone, and whose sessions remain."""
        gone = [found for found in self._here.registry.all() if self._common_dir and not found.workspace.exists()]
        return [found.workspace for found in gone if self._began_here(found.store)]

    def handle(self, workspace: Path) -> Workspace:
        """A handle for the caller to close, with the room and the store that the workspace's session has."""
        registry = Registry()
        found = registry.find(workspace)
        folder, room = (found.room_folder, found.named_room) if found else (workspace, None)
        return Workspace(workspace, folder, usual_store(registry, workspace), room, registry, self._here.settings)

    def _began_here(self, store: Store) -> bool:
        if store not in self._origins:
            try:
                commit = starting_commit(store)
                self._origins[store] = bool(commit and commit_id(self._here.workspace, commit))
            except EXPECTED as error:
                log.info("Cannot tell which repository %s is of: %s", store.path, error)
        return self._origins.get(store, False)


class RowReader:
    """Reads the parts of a row from an open session. Each method returns the fields that it is for."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._stats = FileStats(session.bodies)  # The session's own remembers only what a screen lists.

    async def agents(self) -> dict[str, Any]:
        story = self._session.story
        return {"agents": tuple(await story.agents()), "last_test": await story.last_test()}

    async def unreviewed_files(self) -> list[Delta]:
        return await self._session.changeset(Span(unreviewed=True))

    async def unreviewed(self) -> dict[str, Any]:
        deltas = await self.unreviewed_files()
        return {"unreviewed": len(deltas), "lines": (await self._stats.count(deltas)).total}

    async def threads(self) -> dict[str, Any]:
        notes = [note for note in await self._session.notes.all() if note.is_open]
        return {"open_notes": len(notes), "answered": sum(note.is_answered for note in notes)}

    async def flags(self) -> dict[str, Any]:
        report, marks = await self._session.flags.report(_FLAGGED_CHANGES), await self._session.marks.all()
        present = [each.flag for each in report.flags if each.present]
        return {"flags": sum(not flag.is_dismissed(marks.get(flag.path)) for flag in present)}


def repository_of(checkout: Checkout) -> Path:
    """The main worktree, or the repository itself if it is bare."""
    return checkout.common_dir.parent if checkout.common_dir.name == ".git" else checkout.common_dir


def place_fields(handle: Workspace) -> dict[str, Any]:
    """The fields that say where a workspace is in git. One that is gone has none. Blocking."""
    if (checkout := Checkout.at(handle.workspace)) is None:
        return {}
    context = read_context(handle.registry, handle.workspace, handle.settings)
    name = " › ".join(filter(None, (context.feature, context.node))) or context.branch or handle.workspace.name
    return {"name": name, "branch": context.branch, "repository": repository_of(checkout)}


def writer_fields(writer: WriterStatus) -> dict[str, Any]:
    """The fields that say whether a workspace is being recorded."""
    health = writer.health
    if writer.alive:
        problem = f"The recorder (pid {writer.pid}) is not responding." if writer.silent else health.trouble
        progress = health.done, health.total
        return {"state": health.state, "problem": problem, "polling": health.polling, "progress": progress}
    if writer.reason == "workspace gone":
        return {"state": "removed", "problem": None, "polling": None}
    return {"state": "broken" if writer.reason == "failed" else "stopped", "problem": writer.detail, "polling": None}


def is_worth_listing(row: BoardRow) -> bool:
    """Whether a worktree that was removed before the board opened left anything to do."""
    return bool(row.unreviewed or row.open_notes)


async def board_rows(here: Workspace) -> list[BoardRow]:
    """One look at the board, which records nothing and starts no session."""
    finder = await asyncio.to_thread(WorkspaceFinder, here)
    present, removed = await asyncio.to_thread(lambda: (finder.worktrees() + finder.recorded(), finder.removed()))
    rows = [await _read_row(finder, workspace) for workspace in dict.fromkeys(present)]
    for workspace in set(removed).difference(present):
        if is_worth_listing(row := await _read_row(finder, workspace)):
            rows.append(row._replace(state="removed", repository=finder.home))
    overlaps = await asyncio.to_thread(OverlapFinder().find, [row.workspace for row in rows])
    return in_order((row._replace(overlaps=tuple(overlaps[row.workspace])) for row in rows), finder.home)


async def stop_all(here: Workspace) -> int:
    """Stop the writer of each of the repository's worktrees. Returns how many had one."""
    finder = await asyncio.to_thread(WorkspaceFinder, here)
    stopped = 0
    for workspace in await asyncio.to_thread(finder.worktrees):
        with closing(await asyncio.to_thread(finder.handle, workspace)) as handle:
            if await control.stop(handle) is not None:
                stopped += 1
    return stopped


async def _read_row(finder: WorkspaceFinder, workspace: Path) -> BoardRow:
    row = BoardRow(workspace, workspace.name)
    try:
        with closing(await asyncio.to_thread(finder.handle, workspace)) as handle:
            row = row._replace(**await asyncio.to_thread(place_fields, handle))
            row = row._replace(**writer_fields(await asyncio.to_thread(handle.writer_status)))
            async with open_session(handle) as session:
                reader = RowReader(session)
                for read in (reader.agents, reader.unreviewed, reader.threads, reader.flags):
                    row = row._replace(**await read())
    except NoSessionError:
        return row._replace(state="none")
    except EXPECTED as failure:
        return row._replace(state="broken", problem=str(in_words(failure)))
    return row
