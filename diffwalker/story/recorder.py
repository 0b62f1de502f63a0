"""The writer's part in the story: journaling what hooks report and what git commits, and following the agents."""

import asyncio
import logging
import os
import shlex
import sqlite3
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, closing
from pathlib import Path
from typing import NamedTuple, Self, cast

from diffwalker.base.database import CommitWatcher
from diffwalker.base.errors import WalkError
from diffwalker.base.process import has_ended
from diffwalker.base.settings import Settings
from diffwalker.base.subprocesses import run_program
from diffwalker.base.tasks import wait_event
from diffwalker.base.text import visible
from diffwalker.content.secrets import masked_start
from diffwalker.files.discovery import Discovery
from diffwalker.model.changes import Turn
from diffwalker.model.story import AgentStatus, EntryKind, StoryEntry, distinct_names, newly_stopped
from diffwalker.rooms.builtin import reports
from diffwalker.rooms.builtin.agents import read_news
from diffwalker.rooms.builtin.database import room_path
from diffwalker.rooms.builtin.reports import ReceivedReport
from diffwalker.rooms.current import CurrentRoom
from diffwalker.store.directory import Store
from diffwalker.story.agents import Approvals, agents_in
from diffwalker.story.commands import is_test
from diffwalker.story.commits import Commit, Reflog
from diffwalker.story.tables import NewEntry, StoryWriter

log = logging.getLogger(__name__)

_APPROVAL_SECONDS = 0.5
_REPORTS_AT_ONCE = 200
_LONGEST_SUBJECT = 200
_FAILURES = (sqlite3.Error, OSError, WalkError)
_NOTIFY_SECONDS = 30.0
_LONGEST_COMMIT_SECONDS = 600  # A command that began longer before a commit is not taken to have made it.


class _News(NamedTuple):
    reports: list[ReceivedReport]
    members: list[tuple[str, str | None]]  # The id and harness session of each agent that was seen in this session.
    commits: list[Commit]
    reflog_bytes: int


class StoryRecorder:
    """Copies reports from the built-in room to the journal. It can fail without stopping the recording of files."""

    def __init__(
        self, workspace: Path, tables: StoryWriter, settings: Settings, room: CurrentRoom, on_write: Callable[[], None]
    ) -> None:
        self._workspace = workspace
        self._tables = tables
        self._settings = settings
        self._room = room
        self._on_write = on_write
        self._room_commits = CommitWatcher(room_path())
        self._reflog = Reflog(workspace)
        self._copying = asyncio.Lock()
        self._session_id = ""
        self._started_at = 0.0
        self._reflog_bytes = 0
        self._processes: list[str] = []
        self._approvals = Approvals()
        self._agents: list[AgentStatus] | None = None
        self._stopped: list[AgentStatus] = []  # Those for which `notify_command` is still to be run.
        self._has_failed = False
        self._wakeup = asyncio.Event()

    @classmethod
    @asynccontextmanager
    async def open(
        cls, workspace: Path, store: Store, settings: Settings, room: CurrentRoom, on_write: Callable[[], None]
    ) -> AsyncIterator[Self]:
        async with StoryWriter.open(store) as tables:
            recorder = cls(workspace, tables, settings, room, on_write)
            with closing(recorder._room_commits):
                await recorder._begin()
                yield recorder

    def wake(self) -> None:
        """Look for news. The writer calls this whenever it looks round itself."""
        self._wakeup.set()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as notifications:
            while True:
                self._wakeup.clear()
                await self.catch_up()
                stopped, self._stopped = self._stopped, []
                for agent in stopped:
                    command = self._settings.notify_command or ""
                    notifications.create_task(_run_notify_command(command, agent, self._workspace))
                # Nothing announces that the operator has allowed a command.
                await wait_event(self._wakeup, _APPROVAL_SECONDS if self._approvals.asked else None)

    async def catch_up(self) -> None:
        """Journal all that has been reported or committed up to now."""
        async with self._copying:
            try:
                while news := await asyncio.to_thread(self._read_news):
                    await self._journal_news(news)
                    self._has_failed = False
            except Exception as error:  # Even a bug here must not stop the recording of files.
                if not self._has_failed:
                    is_bug = not isinstance(error, _FAILURES)
                    log.warning("Prompts, commands and commits cannot be journaled for now: %s", error, exc_info=is_bug)
                self._has_failed = True

    async def _begin(self) -> None:
        self._session_id, self._started_at, reflog_bytes = await self._tables.position()
        try:
            self._reflog_bytes = reflog_bytes or 0
            if reflog_bytes is None:
                self._reflog_bytes = await asyncio.to_thread(self._reflog.size)
                await self._tables.write_entries([], self._reflog_bytes)
            await asyncio.to_thread(reports.set_keeps_prompts, str(self._workspace), self._settings.keep_prompts)
        except _FAILURES as error:
            log.warning("The story could not be started: %s", error)

    def _read_news(self) -> _News | None:
        """What the room and the reflog have that is new, or None if nothing has happened. Blocking."""
        commits, reflog_bytes = self._reflog.commits_after(self._reflog_bytes)
        allowed = self._approvals.started()
        if not (self._room_commits.changed() or self._has_failed or allowed or any(map(has_ended, self._processes))):
            return _News([], [], commits, reflog_bytes) if reflog_bytes != self._reflog_bytes else None
        news = read_news(str(self._workspace), self._session_id, self._started_at, allowed, _REPORTS_AT_ONCE)
        self._processes = news.processes
        self._approvals.expect(news.asked)
        return _News(news.reports, news.members, commits, reflog_bytes)

    async def _journal_news(self, news: _News) -> None:
        await self._name_agents({self._room.identity(*member) for member in news.members})
        if self._settings.notify_command:
            agents = await asyncio.to_thread(agents_in, self._workspace, self._started_at)
            if self._agents is not None:
                self._stopped += newly_stopped(self._agents, agents)
            self._agents = agents
        if news.reports:
            recorded = await self._recorded_paths(news.reports)
            wanted = [each for each in news.reports if self._is_wanted(each.report, recorded)]
            if wanted:
                await self._tables.write_entries(map(self._entry, wanted), self._reflog_bytes)
            await asyncio.to_thread(reports.remove_reports, str(self._workspace), news.reports[-1].number)
        if news.reflog_bytes != self._reflog_bytes:
            entries = [await self._commit_entry(commit) for commit in news.commits]
            await self._tables.write_entries(entries, news.reflog_bytes)
            self._reflog_bytes = news.reflog_bytes
        if news.reports or news.commits:
            self._on_write()

    def _is_wanted(self, report: reports.Report, recorded: set[str]) -> bool:
        return report.text not in recorded if report.kind == reports.WRITE else self._settings.keep_prompts

    async def _recorded_paths(self, received: list[ReceivedReport]) -> set[str]:
        """Those of the written files whose changes the session records. They need no entry."""
        written = {each.report.text for each in received if each.report.kind == reports.WRITE}
        inside = {path for path in written if not os.path.isabs(path)}
        known = {path for path in inside if await self._tables.is_followed(path)}
        if known == inside:
            return known
        discovery = Discovery(self._workspace, self._settings.max_files, own_paths=list)
        return known.union(await asyncio.to_thread(discovery.admitted, inside - known))

    def _entry(self, received: ReceivedReport) -> NewEntry:
        report = received.report
        agent = self._room.identity(received.agent_id, received.harness_session)
        is_command = report.kind == reports.COMMAND
        entry = StoryEntry(
            key=f"{received.agent_id} {report.call_id}" if is_command else f"{received.at} {received.number}",
            kind=cast(EntryKind, report.kind),
            at=received.at,
            text=report.text,
            agent=agent,
            call_id=report.call_id if is_command else None,
            ended_at=received.at if report.ended else None,
            ok=report.ok,
            exit_code=report.exit_code,
            output=report.output,
        )
        # The key is the one that attribution gives this turn's changes.
        turn = None if received.turn_id is None else Turn(f"prompt:{received.turn_id}", agent, received.turn_title)
        return NewEntry(entry, turn, is_command and is_test(report.text, self._settings.test_commands))

    async def _commit_entry(self, commit: Commit) -> NewEntry:
        """A commit's entry. It is credited to the agent that alone had a git command running when it was made."""
        entry = StoryEntry(commit.id, "commit", commit.at, masked_start(commit.subject, _LONGEST_SUBJECT))
        running = await self._tables.committing_commands(
            commit.at - _LONGEST_COMMIT_SECONDS, commit.at + 0.02, commit.at - 1
        )
        if len({command.agent for command in running}) == 1:
            entry = entry._replace(agent=running[-1].agent, turn=running[-1].turn)
        return NewEntry(entry._replace(output=commit.id))

    async def _name_agents(self, present: set[str]) -> None:
        known = await self._tables.names()
        if present.issubset(known):
            return
        await self._tables.write_names(distinct_names([*known, *present, *await self._tables.agents_with_turns()]))
        self._on_write()


async def _run_notify_command(command: str, agent: AgentStatus, workspace: Path) -> None:
    """Run the operator's command with the news as its last argument. No shell reads any of it."""
    variables = {
        "DIFFWALKER_AGENT": visible(agent.name),
        "DIFFWALKER_STATE": agent.state,
        "DIFFWALKER_PROMPT": visible(agent.prompt),
        "DIFFWALKER_WORKSPACE": str(workspace),
    }
    try:
        program, *arguments = shlex.split(command)
        words: Sequence[str] = [os.path.expanduser(program), *arguments, visible(f"{agent.news} in {workspace.name}")]
        finished = await run_program(words, _NOTIFY_SECONDS, folder=Path.home(), environment=os.environ | variables)
    except (OSError, ValueError) as error:
        log.warning("notify_command could not be run: %r", error)
    else:
        if finished.status:
            log.warning("notify_command exited with %s", finished.status)
