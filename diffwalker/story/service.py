"""The story of a session: its turns from prompt to answer, its last test run, and what its agents are doing."""

import asyncio
from collections.abc import AsyncIterator, Collection, Mapping

from diffwalker.agents.caller import parent_agent
from diffwalker.base.settings import Settings
from diffwalker.history.feed import FeedPage
from diffwalker.history.timeline import END
from diffwalker.history.turn_feed import PageStory, attribution_of, time_of, turn_of
from diffwalker.model.story import AgentNames, AgentStatus, LastTest, StoryEntry, TurnStory
from diffwalker.store.journal import Journal
from diffwalker.story.agents import agents_in
from diffwalker.story.commands import hides_result, tests_in
from diffwalker.story.tables import StoryReader
from diffwalker.workspace.workspace import Workspace

_LAST_MOMENT = 1e11


class Story:
    """Questions about one session's story. An archive has no `handle`, and so no agents at work."""

    def __init__(self, journal: Journal, settings: Settings, handle: Workspace | None) -> None:
        self._journal = journal
        self._tables = StoryReader(journal.rows)
        self._settings = settings
        self._handle = handle

    async def agents(self) -> list[AgentStatus]:
        """The agents with hooks that this session has seen, or that are still there. Those that wait come first."""
        if self._handle is None:
            return []
        started_at = (await self._journal.info()).started_at
        agents = await asyncio.to_thread(agents_in, self._handle.workspace, started_at, await self.names())
        return [
            agent._replace(turn=await self._tables.turn_of_prompt(agent.prompted_at)) if agent.prompted_at else agent
            for agent in agents
        ]

    async def parent_agent(self) -> str | None:
        """The agent that runs this process as its MCP server, if hooks have told us of it."""
        return await asyncio.to_thread(parent_agent, self._handle.workspace) if self._handle else None

    async def names(self) -> AgentNames:
        """By id, a name for each agent that no other agent of the session has."""
        return await self._tables.names()

    async def last_test(self) -> LastTest | None:
        command = await self._tables.last_test()
        if command is None:
            return None
        if hides_result(command.text, self._settings.test_commands) and command.ok:
            command = command._replace(ok=None, exit_code=None)
        files = await self._tables.files_changed_since(command)
        return LastTest(command, files, tests_in(command.text, self._settings.test_commands))

    async def turn(self, number: int) -> TurnStory | None:
        """One turn from its prompt to its answer. None if it has neither an entry nor a change."""
        turn = await self._tables.turn(number) if 0 <= number <= END else None  # SQLite refuses a larger integer.
        if turn is None:
            return None
        entries = await self._tables.entries_of_turn(number)
        if any(entry.kind == "command" and entry.ended_at is None for entry in entries):
            entries = _with_open_calls(entries, await self._open_calls())
        files, possible = await self._tables.files_of_turn(number), await self._tables.possible_files_of_turn(number)
        prompts = [entry.text for entry in entries if entry.kind == "prompt"]
        answers = [entry.text for entry in entries if entry.kind == "answer"]
        return TurnStory(
            turn=turn,
            agent_name="you" if turn.is_by_operator else (await self.names())[turn.agent or ""],
            at=min([*(entry.at for entry in entries), *(file.first_at for file in (*files, *possible))]),
            prompt=(prompts[0] if prompts else turn.title) or None,
            answer=answers[-1] if answers else None,
            entries=[entry for entry in entries if entry.kind not in ("prompt", "answer") and entry.has_happened],
            files=[file.path for file in files],
            counts=(sum(file.added for file in files), sum(file.removed for file in files)),
            guessed_files=[file.path for file in files if file.is_guess],
            possible_files=[file.path for file in possible],
        )

    async def turn_beside(self, number: int, later: bool) -> int | None:
        """The nearest turn after or before this one that has an entry or a change."""
        return await self._tables.turn_beside(min(number, END), later)

    async def all_turns(self) -> AsyncIterator[TurnStory]:
        """Every turn, oldest first."""
        number: int | None = -1
        while number is not None and (number := await self.turn_beside(number, later=True)) is not None:
            if story := await self.turn(number):
                yield story

    async def commits(self) -> list[StoryEntry]:
        """The commits that were made during the session, oldest first."""
        return await self._tables.entries_of_kind("commit")

    async def unrecorded_writes(self) -> list[StoryEntry]:
        """Each time that an agent's tool wrote an ignored file or one outside the workspace, oldest first."""
        return await self._tables.entries_of_kind("write")

    async def of_page(self, page: FeedPage, folded: Collection[int], filtered: bool) -> PageStory:
        """What goes with a page of the feed. A `filtered` one gets only the headings of its changes' turns."""
        start = time_of(page.entries[-1]) if page.entries and page.has_older else 0
        end = time_of(page.entries[0]) if page.entries and page.has_newer else _LAST_MOMENT
        entries, numbers = [], {*map(turn_of, page.entries), *folded}
        if not filtered:
            open_calls = await self._open_calls()
            entries = _with_open_calls(await self._tables.entries_with_rows(start, end, open_calls), open_calls)
            numbers |= {*await self._tables.turns_prompted_between(start, end), *(entry.turn for entry in entries)}
        turns = {
            turn.number: turn._replace(is_open=turn.number not in folded)
            for turn in await self._tables.headings([number for number in numbers if number is not None])
            if turn.number not in folded or start <= turn.at <= end
        }
        calls = {call for entry in page.entries if (call := attribution_of(entry).tool_call_id)}
        return PageStory(entries, turns, await self.commands_of(calls) if calls else {})

    async def commands_of(self, call_ids: Collection[str]) -> dict[str, StoryEntry]:
        """Those of these tool calls that were shell commands, by their id."""
        return {entry.call_id: entry for entry in await self._tables.commands(call_ids) if entry.call_id}

    async def _open_calls(self) -> dict[str, bool]:
        """By its call's id, whether each command that has not ended waits for permission."""
        agents = await asyncio.to_thread(agents_in, self._handle.workspace, _LAST_MOMENT) if self._handle else []
        return {call_id: is_asking for agent in agents for call_id, is_asking in agent.open_calls}


def _with_open_calls(entries: list[StoryEntry], open_calls: Mapping[str, bool]) -> list[StoryEntry]:
    return [
        entry._replace(running=True, asking=open_calls[entry.call_id])
        if entry.call_id and entry.call_id in open_calls and entry.ended_at is None
        else entry
        for entry in entries
    ]
