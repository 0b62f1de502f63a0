"""The story of a session: its turns from prompt to answer, its last test run, and what its agents are doing."""

import asyncio
import json
from collections.abc import AsyncIterator, Collection

from diffwalker.agents.caller import calling_agent
from diffwalker.base.database import restored
from diffwalker.base.settings import Settings
from diffwalker.base.times import from_iso, to_iso
from diffwalker.history.feed import FeedPage
from diffwalker.history.timeline import END
from diffwalker.history.turn_feed import PageStory, TurnHeading, attribution_of, time_of, turn_of
from diffwalker.model.changes import Turn, agent_name
from diffwalker.model.story import AgentNames, AgentStatus, LastTest, StoryEntry, TurnStory
from diffwalker.store.journal import Journal
from diffwalker.store.story import entries_where, read_names
from diffwalker.story.agents import agents_in, parent_agent
from diffwalker.story.commands import hides_result, tests_in
from diffwalker.workspace.workspace import Workspace

_OLDEST_FIRST = "ORDER BY happened_at, entry_id"
_MOST_IN_PAGE = 300
_LAST_MOMENT = 1e11
# A command gets no row if it changed nothing and passed. One with no known result gets one only if it ran tests.
_GETS_A_ROW = """entry_kind IN ('commit', 'write') OR (entry_kind = 'command' AND (
    ok = 0 OR (is_test AND ok IS NULL AND ended_at NOT NULL)
    OR EXISTS (SELECT 1 FROM file_changes WHERE tool_call_id = e.tool_call_id AND visible)))"""


class Story:
    """Questions about one session's story. An archive has no `handle`, and so no agents at work."""

    def __init__(self, journal: Journal, settings: Settings, handle: Workspace | None) -> None:
        self._journal = journal
        self._connection = journal.connection
        self._settings = settings
        self._handle = handle

    async def agents(self) -> list[AgentStatus]:
        """The agents with hooks that this session has seen, or that are still there. Those that wait come first."""
        if self._handle is None:
            return []
        started_at = (await self._journal.info()).started_at
        return await asyncio.to_thread(agents_in, self._handle.workspace, started_at, await self.names())

    async def parent_agent(self) -> str | None:
        """The agent that runs this process as its MCP server, if hooks have told us of it."""
        if self._handle is None:
            return None
        workspace = self._handle.workspace
        return await asyncio.to_thread(lambda: parent_agent(workspace) or calling_agent(workspace))

    async def names(self) -> AgentNames:
        """By id, a name for each agent that no other agent of the session has."""
        return await read_names(self._connection)

    async def last_test(self) -> LastTest | None:
        found = await entries_where(self._connection, "is_test AND ended_at NOT NULL ORDER BY ended_at DESC LIMIT 1")
        if not found:
            return None
        (command,) = found
        if hides_result(command.text, self._settings.test_commands) and command.ok:
            command = command._replace(ok=None, exit_code=None)
        # An edit that was recovered may have been made at any time before it was found, so it counts.
        ((files,),) = await self._connection.rows(
            """SELECT count(DISTINCT path) FROM change_batches JOIN file_changes USING (batch_id)
               WHERE batch_id > coalesce((SELECT max(batch_id) FROM change_batches WHERE closed_at <= ?1), 0)
               AND (opened_at > ?1 OR source = 'reconcile' OR unsettled) AND visible AND tool_call_id IS NOT ?2""",
            (to_iso(command.at), command.call_id or ""),
        )
        return LastTest(command, files, tests_in(command.text, self._settings.test_commands))

    async def turn(self, number: int) -> TurnStory | None:
        """One turn from its prompt to its answer. None if it has neither an entry nor a change."""
        if not 0 <= number <= END:  # SQLite refuses an integer that is too large.
            return None
        rows = await self._connection.rows(
            """SELECT turn_key, agent, title FROM turns t WHERE turn = ?
               AND (EXISTS (SELECT 1 FROM story_entries WHERE turn = t.turn)
                    OR EXISTS (SELECT 1 FROM file_changes WHERE turn = t.turn AND visible))""",
            (number,),
        )
        if not rows:
            return None
        key, agent, title = rows[0]
        return await self._story_of(Turn(key, agent and restored(agent), restored(title), number))

    async def all_turns(self) -> AsyncIterator[TurnStory]:
        """Every turn, oldest first."""
        for (number,) in await self._connection.rows("SELECT turn FROM turns ORDER BY turn"):
            if story := await self.turn(number):
                yield story

    async def commits(self) -> list[StoryEntry]:
        """The commits that were made during the session, oldest first."""
        return await entries_where(self._connection, f"entry_kind = 'commit' {_OLDEST_FIRST}")

    async def unrecorded_writes(self) -> list[StoryEntry]:
        """Each time that an agent's tool wrote an ignored file or one outside the workspace, oldest first."""
        return await entries_where(self._connection, f"entry_kind = 'write' {_OLDEST_FIRST}")

    async def of_page(self, page: FeedPage, folded: Collection[int], filtered: bool) -> PageStory:
        """What goes with a page of the feed. A `filtered` one gets only the headings of its changes' turns."""
        start = time_of(page.entries[-1]) if page.entries and page.has_older else 0
        end = time_of(page.entries[0]) if page.entries and page.has_newer else _LAST_MOMENT
        span = (to_iso(start), to_iso(end))
        newest = f"happened_at BETWEEN ? AND ? ORDER BY happened_at DESC LIMIT {_MOST_IN_PAGE}"
        entries, numbers = [], {turn_of(entry) for entry in page.entries}
        if not filtered:
            entries = await entries_where(self._connection, f"({_GETS_A_ROW}) AND {newest}", span)
            query = f"SELECT turn FROM story_entries WHERE entry_kind = 'prompt' AND {newest}"
            numbers |= {turn for (turn,) in await self._connection.rows(query, span)}
            numbers |= {entry.turn for entry in entries}
        turns = {}
        for turn in await self._headings(numbers.union(folded) - {None}):
            if turn.number not in folded or start <= turn.at <= end:
                turns[turn.number] = turn._replace(is_open=turn.number not in folded)
        calls = {call for entry in page.entries if (call := attribution_of(entry).tool_call_id)}
        return PageStory(entries, turns, await self._commands_of(calls) if calls else {})

    async def _commands_of(self, call_ids: Collection[str]) -> dict[str, StoryEntry]:
        """Those of these tool calls that were shell commands, by their id."""
        condition = "tool_call_id IN (SELECT value FROM json_each(?))"
        found = await entries_where(self._connection, condition, (json.dumps(list(call_ids)),))
        return {entry.call_id: entry for entry in found if entry.call_id}

    async def _headings(self, numbers: Collection[int | None]) -> list[TurnHeading]:
        """The headings of those turns that are an agent's prompts. The stick's turns and undos have none."""
        if not numbers:
            return []
        rows = await self._connection.rows(
            """SELECT t.turn, t.agent, name, title, min(change_seq), max(change_seq), count(DISTINCT path),
                   total(lines_added), total(lines_removed),
                   coalesce((SELECT opened_at FROM file_changes JOIN change_batches USING (batch_id)
                             WHERE turn = t.turn ORDER BY change_seq DESC LIMIT 1),
                            (SELECT min(happened_at) FROM story_entries WHERE turn = t.turn))
               FROM turns t LEFT JOIN agents USING (agent) LEFT JOIN file_changes c ON c.turn = t.turn AND visible
               WHERE t.turn IN (SELECT value FROM json_each(?)) AND turn_key LIKE 'prompt:%'
               AND t.agent NOT LIKE 'human:%' GROUP BY t.turn""",
            (json.dumps(list(numbers)),),
        )
        return [
            TurnHeading(
                number=number,
                agent_name=restored(name) if name else agent_name(restored(agent)),
                title=restored(title),
                at=from_iso(at),
                first=first or 0,
                last=last or 0,
                files=files,
                counts=(int(added), int(removed)),
            )
            for number, agent, name, title, first, last, files, added, removed, at in rows
            if at
        ]

    async def _story_of(self, turn: Turn) -> TurnStory:
        names = await self.names()
        entries = await entries_where(self._connection, f"turn = ? {_OLDEST_FIRST}", (turn.number,))
        files = await self._connection.rows(
            """SELECT path, total(lines_added) added, total(lines_removed) removed, min(observed_at) first_at
               FROM file_changes WHERE turn = ? AND visible GROUP BY path ORDER BY path""",
            (turn.number,),
        )
        prompts = [entry.text for entry in entries if entry.kind == "prompt"]
        answers = [entry.text for entry in entries if entry.kind == "answer"]
        return TurnStory(
            turn=turn,
            agent_name="you" if turn.is_by_operator else names[turn.agent or ""],
            at=min([*(entry.at for entry in entries), *(from_iso(file["first_at"]) for file in files)]),
            prompt=prompts[0] if prompts else turn.title or None,
            answer=answers[-1] if answers else None,
            entries=[entry for entry in entries if entry.kind not in ("prompt", "answer") and entry.has_happened],
            files=[restored(file["path"]) for file in files],
            counts=(int(sum(file["added"] for file in files)), int(sum(file["removed"] for file in files))),
        )
