"""Questions about the order of a session's changes. Each reads only the rows that it needs."""

import asyncio
import json
import re
from array import array
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from typing import Any, NamedTuple

from diffwalker.base.database import restored, storable
from diffwalker.base.errors import WalkError
from diffwalker.base.times import from_iso
from diffwalker.history.changeset import Delta, by_file, net
from diffwalker.history.feed import BatchSummary, FeedPage, Group, Stretch, fold
from diffwalker.history.filters import Filter
from diffwalker.model.changes import Attribution, Batch, Change, Turn, Version
from diffwalker.store.journal import Journal, decode_version

END = 2**62  # A sequence number past every change.
_PAGE_ROWS = 1000  # Few enough that turning them into records does not hold up a key.
_PART_ROWS = 500
_PATHS_AT_ONCE = 500
_READ_AHEAD_CHANGES = 10_000
_REMEMBERED_CHANGES = 1500  # About 1 MB, beyond those of the latest changeset.
_NO_FILTER = Filter()
_COPYING = re.compile(r"\bgit\b[^;&|\n]*\b(merge|cherry-pick|apply|am|stash|checkout|restore|rebase|pull|revert)\b")
_OF_ONE_AGENT = "count(attributed_to) = count(*) AND min(attributed_to) = max(attributed_to)"
_IS_PASSING = "attribution_kind = 'git' OR format_only"


class Span(NamedTuple):
    """A part of the session: the changes after `since`, up to and with `until`, and of one turn if that is given."""

    since: int = 0
    until: int | None = None
    turn: int | None = None
    unreviewed: bool = False  # Leave out each file's changes up to its reviewed mark.


class Passing(NamedTuple):
    """A change that needs no review of its own: git's, or only formatting. `previous` is its path's change before."""

    seq: int
    is_git: bool
    previous: int


class Timeline:
    """The changes of one session, in the order in which they were recorded."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._rows = journal.rows
        self._filters: dict[Filter, str] = {_NO_FILTER: "visible"}
        self._remembered: dict[int, Change] = {}
        self._remembered_revision = 0
        self._deciding: set[int] = set()  # The changes that the latest changeset was made of.
        self._remembering = asyncio.Lock()
        self._passing: tuple[object, Mapping[str, Sequence[Passing]]] = None, {}

    async def find(self, seq: int | None) -> Change | None:
        return await self._journal.change(seq) if seq else None

    async def change(self, seq: int) -> Change:
        change = await self.find(seq)
        if change is None:
            raise WalkError(f"This session has no change {seq}.", "`diffwalker log` lists its changes.")
        return change

    async def first_seq(self) -> int:
        """The oldest change that is kept, or 0 if there is none."""
        return await self._number("SELECT min(change_seq) FROM file_changes") or 0

    async def last_seq(self) -> int:
        return await self._number("SELECT max(change_seq) FROM file_changes") or 0

    async def latest(self) -> tuple[int, int]:
        """The last change's number, and the journal's revision."""
        return await self.last_seq(), await self._journal.revision()

    async def data_version(self) -> int:
        """A number that is another whenever anything has been written to the journal."""
        return await self._number("PRAGMA data_version") or 0

    async def revised(self, after: int, until: int) -> list[Change]:
        """The changes, up to and with number `until`, that were corrected or measured after some revision."""
        condition = "revision > ? AND +change_seq <= ? AND visible ORDER BY +change_seq"
        return await self._journal.changes_where(condition, [after, until])

    async def of_branch(self) -> list[Change]:
        """The commits and the uncommitted work that a session with a base began with."""
        batches = "SELECT batch_id FROM change_batches WHERE source = 'git'"
        return await self._journal.changes_where(f"batch_id IN ({batches}) AND visible ORDER BY change_seq")

    async def git_commands(self, call_ids: Collection[str]) -> set[str]:
        """Those of some tool calls that ran a git command which copies lines from elsewhere."""
        query = "SELECT tool_call_id, text FROM story_entries WHERE tool_call_id IN (SELECT value FROM json_each(?))"
        rows = await self._rows(f"{query} AND entry_kind = 'command'", (json.dumps(list(call_ids)),))
        return {restored(call) for call, text in rows if _COPYING.search(restored(text))}

    async def count(self, wanted: Filter, after: int, until: int) -> int:
        """How many changes pass a filter, after one sequence number and up to and with another."""
        if not wanted and not after:  # The session keeps its total, so only what came later need be counted.
            later = "SELECT count(*) FROM file_changes WHERE change_seq > ? AND visible"
            return await self._number(f"SELECT changes - ({later}) FROM watch_session", until) or 0
        query = (
            f"SELECT count(*) FROM file_changes c WHERE change_seq BETWEEN ? AND ? AND {await self._admitted(wanted)}"
        )
        return await self._number(query, after + 1, until) or 0

    async def between(self, first: int, last: int, wanted: Filter, most: int) -> list[Change]:
        return await self._range(first, last, wanted, False, most)

    async def changes_behind(self, deltas: Sequence[Delta], turn: int | None) -> dict[str, dict[int, bool]]:
        """For each path of some deltas, all its changes, and whether each is behind a delta and of the turn, if any."""
        spans: dict[str, list[range]] = {}
        for delta in deltas:
            for path, last in delta.marks.items():
                spans.setdefault(path, []).append(range(delta.first_seq, last + 1))
        return {
            path: {seq: turn in (None, its) and any(seq in span for span in spans[path]) for seq, its in turns.items()}
            for path, turns in (await self.changes_of_paths(spans)).items()
        }

    async def changes_of_paths(self, paths: Collection[str]) -> dict[str, dict[int, int | None]]:
        """Each path's changes by number, with their turn's. Those that took a file away from it are among them."""
        found: dict[str, dict[int, int | None]] = {path: {} for path in paths}
        names = list(map(storable, paths))
        for start in range(0, len(names), _PATHS_AT_ONCE):
            some = names[start : start + _PATHS_AT_ONCE]
            for column in ("path", "rename_from"):
                among = f"{column} IN ({', '.join('?' * len(some))})"
                query = f"SELECT {column}, change_seq, turn FROM file_changes WHERE {among} AND visible"
                for path, seq, turn in await self._rows(query, some):
                    found[restored(path)][seq] = turn
        return found

    async def passing(self) -> Mapping[str, Sequence[Passing]]:
        """By path, oldest first, the changes that need no review. Until they differ, it is the same object."""
        (stamp,) = await self._rows(
            f"SELECT count(*), total(change_seq), count(similar_to) FROM file_changes WHERE {_IS_PASSING}"
        )
        if tuple(stamp) != self._passing[0]:
            found: dict[str, list[Passing]] = {}
            rows = await self._with_previous(_IS_PASSING)
            # What `git stash` took away is not gone for good if git goes on with the file, as with `git stash pop`.
            before_git = json.dumps([previous for *_, is_git, previous in rows if is_git])
            stashes = await self._with_previous(
                """change_seq IN (SELECT value FROM json_each(?)) AND attribution_kind != 'git'
                   AND (SELECT head_move FROM change_batches WHERE batch_id = c.batch_id) = 'stash'""",
                before_git,
            )
            rows += [(seq, path, old_path, True, previous) for seq, path, old_path, _, previous in stashes]
            for seq, path, old_path, is_git, previous in sorted(rows, key=lambda row: row[0]):
                for name in filter(None, (path, old_path)):
                    found.setdefault(restored(name), []).append(Passing(seq, bool(is_git), previous or 0))
            self._passing = tuple(stamp), found
        return self._passing[1]

    async def _with_previous(self, condition: str, *parameters: str) -> list[Any]:
        return await self._rows(
            f"""SELECT change_seq, path, rename_from, attribution_kind = 'git',
                       (SELECT max(change_seq) FROM file_changes
                        WHERE path IN (c.path, c.rename_from, c.similar_to) AND +change_seq < c.change_seq AND visible
                        AND NOT (path IS c.similar_to AND batch_id = c.batch_id))
                FROM file_changes c WHERE ({condition}) AND visible""",
            parameters,
        )

    async def prompts(self, turns: Collection[int] | None = None) -> dict[int, str]:
        """The whole prompt of each turn that has one, or of those among some turns."""
        among = "SELECT turn FROM turns" if turns is None else "SELECT value FROM json_each(?)"
        rows = await self._rows(
            f"""SELECT turn, text, min(entry_id) FROM story_entries
                WHERE turn IN ({among}) AND entry_kind = 'prompt' GROUP BY turn""",
            () if turns is None else (json.dumps(list(turns)),),
        )
        return {turn: restored(text) for turn, text, _ in rows}

    async def pages(
        self, after: int = 0, until: int = END, wanted: Filter = _NO_FILTER, newest_first: bool = False
    ) -> AsyncIterator[list[Change]]:
        """The changes after one sequence number, up to and with another, a page at a time."""
        first, last = min(after, END) + 1, min(until, END)
        while page := await self._range(first, last, wanted, newest_first, _PAGE_ROWS):
            yield page
            first, last = (first, page[-1].seq - 1) if newest_first else (page[-1].seq + 1, last)

    async def pages_of(self, seqs: Sequence[int], wanted: Filter) -> AsyncIterator[list[Change]]:
        """Those of some changes that pass a filter, a page at a time. Both are newest first."""
        condition = f"change_seq IN (SELECT value FROM json_each(?)) AND {await self._admitted(wanted)}"
        for start in range(0, len(seqs), _PAGE_ROWS):
            listed = json.dumps(seqs[start : start + _PAGE_ROWS])
            yield await self._journal.changes_where(f"{condition} ORDER BY change_seq DESC", [listed])

    async def changes(self, after: int = 0, until: int = END, wanted: Filter = _NO_FILTER) -> list[Change]:
        return [change async for page in self.pages(after, until, wanted) for change in page]

    async def files(self) -> AsyncIterator[list[list[Change]]]:
        """The session's changes as `by_file` gives them, but a few files at a time, so that few are in memory."""
        for seqs in await self.by_few_files():
            if changes := [change for change in await self._journal.numbered(seqs) if change.visible]:
                yield by_file(changes)

    async def by_few_files(self, after: int = 0) -> list[Sequence[int]]:
        """The numbers of the rows after some change, in sorted parts. Files that had the same name are in one part."""
        query = """SELECT path, rename_from, json_group_array(change_seq) FROM file_changes WHERE change_seq > ?
                   GROUP BY +path, +rename_from"""
        parts: list[Sequence[int]] = []
        seqs: list[int] = []
        for linked in _linked_by_renames(await self._rows(query, (min(after, END),))):
            seqs += (seq for listed in linked for seq in json.loads(listed))
            if len(seqs) >= _PART_ROWS:
                parts.append(array("q", sorted(seqs)))
                seqs = []
        return [*parts, sorted(seqs)] if seqs else parts

    async def batch_of(self, change: Change) -> list[Change]:
        return await self._journal.changes_where("batch_id = ? AND visible ORDER BY change_seq", [change.batch.id])

    async def of_call(self, call_id: str) -> list[Change]:
        """The changes that one tool call made."""
        condition = "tool_call_id = ? AND visible ORDER BY change_seq"
        return await self._journal.changes_where(condition, [storable(call_id)])

    async def batch_edge(self, until: int | None, later: bool) -> int | None:
        """The end of the batch after or before the one that ends at `until`. 0 is the baseline and None the present."""
        until = END if until is None else until
        if later:
            following = "SELECT batch_id FROM file_changes WHERE change_seq > ? ORDER BY change_seq LIMIT 1"
            end = await self._number(f"SELECT max(change_seq) FROM file_changes WHERE batch_id = ({following})", until)
            return None if end == await self.last_seq() else end
        own = "SELECT batch_id FROM file_changes WHERE change_seq <= ? ORDER BY change_seq DESC LIMIT 1"
        start = f"SELECT min(change_seq) FROM file_changes WHERE batch_id = ({own})"
        return await self._number(f"SELECT max(change_seq) FROM file_changes WHERE change_seq < ({start})", until) or 0

    async def neighbour(self, change: Change, newer: bool) -> Change | None:
        """The file's next change or the one before, followed through renames."""
        path = change.path if newer else change.rename_from or change.path
        which, side = ("min", ">") if newer else ("max", "<")
        query = f"""SELECT {which}(change_seq) FROM file_changes
                    WHERE (path = ?1 OR rename_from = ?1) AND +change_seq {side} ?2 AND visible"""
        return await self.find(await self._number(query, storable(path), change.seq))

    async def version_number(self, change: Change) -> tuple[int, int]:
        """Which of its path's changes this is, and how many there are."""
        ((number, total),) = await self._rows(
            """SELECT count(*) FILTER (WHERE change_seq <= ?2), count(*) FROM file_changes
               WHERE (path = ?1 OR rename_from = ?1) AND visible""",
            (storable(change.path), change.seq),
        )
        return number, total

    async def versions(self, path: str, at: int = END) -> list[Change]:
        """All changes of the file that had this path at change `at`: oldest first, and followed through renames."""
        earlier: list[Change] = []
        name, last = path, at
        while True:
            changes = await self._of_path(name, 1, last)
            # Whatever had the name before the last rename to or from it was another file.
            renames = [index for index, change in enumerate(changes) if change.rename_from]
            if not renames or changes[renames[-1]].path != name:
                earlier = changes[renames[-1] + 1 if renames else 0 :] + earlier
                break
            earlier = changes[renames[-1] :] + earlier
            name, last = str(earlier[0].rename_from), earlier[0].seq - 1
        later: list[Change] = []
        name, first = path, at + 1
        while changes := await self._of_path(name, first, END):
            end = next((index for index, change in enumerate(changes) if change.rename_from == name), None)
            later += changes if end is None else changes[: end + 1]
            if end is None:
                break
            name, first = later[-1].path, later[-1].seq + 1
        return earlier + later

    async def lineage(self, path: str, at: int = END) -> list[Change]:
        """`versions`, and before them those of a file that git deleted as it made this one in its likeness.

        That is how a rebase looks that meets a rename. The change that made the file is given as that rename.
        """
        changes = await self.versions(path, at)
        if not (changes and (made := changes[0]).attribution.is_git and made.similar_to):
            return changes
        before = await self.versions(made.similar_to, made.seq)
        if not (earlier := [each for each in before if each.batch.id < made.batch.id]):
            return changes
        return [*earlier, made._replace(rename_from=made.similar_to, before=earlier[-1].after), *changes[1:]]

    async def turn(self, number: int | None) -> Turn | None:
        return await self._turn("turn = ?", number) if number is not None else None

    async def turn_beside(self, number: int, later: bool) -> Turn | None:
        """The nearest turn after or before this one that changed anything."""
        return await self._turn("turn > ? ORDER BY turn" if later else "turn < ? ORDER BY turn DESC", number)

    async def last_turn(self) -> Turn | None:
        return await self.turn_beside(END, later=False)

    async def net(self, span: Span, wanted: Filter = _NO_FILTER) -> list[Delta]:
        """What a span left different: a delta for each file, in order of path."""
        changes = await self._deciding_changes(span)
        marks = {}
        if span.unreviewed:
            rows = await self._rows("SELECT path, change_seq FROM reviewed_marks")
            marks = {restored(path): seq for path, seq in rows}
        deltas = net(changes, marks, await self._journal.ignored_paths())
        if not wanted:
            return deltas
        query = f"SELECT DISTINCT path FROM file_changes c WHERE {_within(span)} AND {await self._admitted(wanted)}"
        touched = {restored(path) for (path,) in await self._rows(query)}
        return [delta for delta in deltas if touched & delta.marks.keys()]

    async def read_ahead(self) -> None:
        """Read what the changeset of a session that is not too long needs, so that it opens at once."""
        if await self.last_seq() <= _READ_AHEAD_CHANGES:
            await self._deciding_changes(Span())

    async def tree_at(self, seq: int | None = None) -> dict[str, Version | None]:
        """Every file as it stood after a change, or by default now. A skipped file has no version."""
        files = await self._journal.baseline()
        for change in await self._deciding_changes(Span(until=seq)):
            files.pop(change.rename_from or change.path, None)
            if change.kind != "deleted":
                files[change.path] = change.after
        return files

    async def first_version(self, path: str) -> Version | None:
        """A file as the session found it, unless it has changed or was renamed since."""
        rows = await self._rows(
            """SELECT version_id, mode, class, body, permissions FROM baseline_files WHERE path = ?1
               AND NOT EXISTS (SELECT 1 FROM file_changes WHERE path = ?1 OR rename_from = ?1)""",
            (storable(path),),
        )
        return decode_version(*rows[0]) if rows else None

    async def latest_version(self, path: str) -> Version | None:
        """A file as it was last recorded, if it is there."""
        changes = await self.versions(path)
        return changes[-1].after if changes else await self.first_version(path)

    async def ignored_paths(self) -> set[str]:
        """The files that were followed until an ignore rule came to cover them."""
        return await self._journal.ignored_paths()

    async def feed_around(self, seq: int, reach: int, wanted: Filter, opened: frozenset[int]) -> FeedPage:
        """About `reach` entries of the feed on each side of a change. `opened` has the first change of open groups."""
        batches, last_seq = reach, await self.last_seq()
        seq = min(seq, last_seq)
        while True:
            older, newer = [await self._batches(seq, last_seq, wanted, later, batches) for later in (False, True)]
            # A group can take in many batches, and leave too few entries on a side that has more.
            sides = (older[::-1], newer)
            if all(len(side) < batches or sum(s.entries for s in fold(side)) >= reach // 2 for side in sides):
                break
            batches *= 4
        stretches = fold([*reversed(older), *newer], opened)
        below, more_below = await self._entries(stretches[::-1], wanted, reach, range(seq + 1), newest_first=True)
        above, more_above = await self._entries(stretches, wanted, reach, range(seq + 1, END), newest_first=False)
        has_newer, has_older = more_above or len(newer) == batches, more_below or len(older) == batches
        groups = [stretch.group for stretch in stretches if stretch.group]
        return FeedPage([*reversed(above), *below], groups, has_newer, has_older, last_seq)

    async def _entries(
        self, stretches: Sequence[Stretch], wanted: Filter, most: int, seqs: range, newest_first: bool
    ) -> tuple[list[Change | Group], bool]:
        """Up to `most` entries within `seqs`, in the stretches' order, and whether there are more."""
        entries: list[Change | Group] = []
        for stretch in stretches:
            first, last = max(stretch.first, seqs.start), min(stretch.last, seqs[-1])
            if first > last:
                continue
            if len(entries) >= most:
                return entries, True
            # A heading stands above its newest change.
            heading = [stretch.group] if stretch.group and stretch.last in seqs else []
            if stretch.group and not stretch.group.is_open:
                entries += heading
                continue
            limit = most - len(entries)
            changes = await self._range(first, last, wanted, newest_first, limit + 1)
            entries += heading if newest_first else []
            entries += changes[:limit]
            if len(changes) > limit:
                return entries, True
            entries += [] if newest_first else heading
        return entries, False

    async def _batches(self, seq: int, last_seq: int, wanted: Filter, later: bool, most: int) -> list[BatchSummary]:
        """The batches after that of a change, or else that one and those before it. The nearest comes first."""
        own = "SELECT batch_id FROM file_changes WHERE change_seq <= ? ORDER BY change_seq DESC LIMIT 1"
        side, order = (">", "ASC") if later else ("<=", "DESC")
        rows = await self._rows(
            f"""SELECT batch_id, opened_at, closed_at, source, head_move, first, last, changes, added, removed,
                       unsettled, attribution, agent, call, turn, (SELECT title FROM turns WHERE turn = s.turn),
                       (SELECT name FROM agents a WHERE a.agent = s.agent AND instr(name, ':'))
                FROM (SELECT batch_id, min(change_seq) first, max(change_seq) last, count(*) changes,
                             total(lines_added) added, total(lines_removed) removed, max(unsettled) unsettled,
                             CASE WHEN max(attribution_kind = 'inferred') THEN 'inferred'
                                  WHEN min(attribution_kind) = max(attribution_kind) THEN max(attribution_kind)
                                  WHEN {_OF_ONE_AGENT} THEN 'hook' ELSE 'none' END attribution,
                             CASE WHEN {_OF_ONE_AGENT} THEN max(attributed_to) END agent,
                             max(turn) turn, max(tool_call_id) call
                      FROM file_changes c INDEXED BY idx_file_changes_batch
                      WHERE batch_id {side} coalesce(({own}), 0) AND +change_seq <= ? AND {await self._admitted(wanted)}
                      GROUP BY batch_id ORDER BY batch_id {order} LIMIT ?) s
                JOIN change_batches USING (batch_id) ORDER BY batch_id {order}""",
            (seq, last_seq, most),
        )
        return [_summary(*row) for row in rows]

    async def _deciding_changes(self, span: Span) -> list[Change]:
        """Each path's first and last change in a span, and its renames. The others leave no trace in the result."""
        within = _within(span)
        unmarked = "change_seq > coalesce((SELECT change_seq FROM reviewed_marks WHERE path = c.path), 0)"
        rows = await self._rows(
            f"""SELECT min(change_seq), max(change_seq) FROM file_changes c
                WHERE {within} AND {unmarked if span.unreviewed else 1} GROUP BY path
                UNION ALL SELECT change_seq, change_seq FROM file_changes WHERE rename_from NOT NULL AND {within}"""
        )
        self._deciding = seqs = {seq for row in rows for seq in row}
        return await self._numbered(sorted(seqs))

    async def _numbered(self, seqs: Sequence[int]) -> list[Change]:
        """The changes with these numbers. Making records of rows is slow, so the latest read are remembered."""
        async with self._remembering:
            revision = await self._journal.revision()
            if revision != self._remembered_revision and self._remembered:
                query = "SELECT change_seq FROM file_changes WHERE revision > ?"
                for (seq,) in await self._rows(query, (self._remembered_revision,)):
                    self._remembered.pop(seq, None)
            self._remembered_revision = revision
            missing = [seq for seq in seqs if seq not in self._remembered]
            self._remembered.update((change.seq, change) for change in await self._journal.numbered(missing))
            changes = [self._remembered[seq] for seq in seqs if seq in self._remembered]  # Old ones may be dropped.
            if len(self._remembered) > _REMEMBERED_CHANGES + len(self._deciding):
                kept = self._deciding.union(seqs[-_REMEMBERED_CHANGES:])
                self._remembered = {seq: change for seq, change in self._remembered.items() if seq in kept}
            return changes

    async def _range(self, first: int, last: int, wanted: Filter, newest_first: bool, most: int) -> list[Change]:
        order = f"ORDER BY change_seq {'DESC' if newest_first else 'ASC'} LIMIT ?"
        condition = f"change_seq BETWEEN ? AND ? AND {await self._admitted(wanted)} {order}"
        return await self._journal.changes_where(condition, [first, last, most])

    async def _of_path(self, path: str, first: int, last: int) -> list[Change]:
        rows = await self._rows(
            """SELECT change_seq FROM file_changes
               WHERE (path = ?1 OR rename_from = ?1) AND +change_seq BETWEEN ?2 AND ?3 AND visible ORDER BY 1""",
            (storable(path), first, last),
        )
        return await self._numbered([seq for (seq,) in rows])

    async def _turn(self, condition: str, number: int) -> Turn | None:
        rows = await self._rows(
            f"""SELECT turn_key, agent, title, turn FROM turns t
                WHERE EXISTS (SELECT 1 FROM file_changes WHERE turn = t.turn) AND {condition} LIMIT 1""",
            (max(-END, min(number, END)),),
        )
        for key, agent, title, found in rows:
            return Turn(key, agent and restored(agent), restored(title), found)
        return None

    async def _admitted(self, wanted: Filter) -> str:
        """An SQL condition for the visible changes that pass a filter."""
        if wanted.hidden_turns:
            numbers = ", ".join(f"{number:d}" for number in wanted.hidden_turns)
            others = await self._admitted(wanted._replace(hidden_turns=frozenset()))
            return f"{others} AND coalesce(c.turn, 0) NOT IN ({numbers})"
        if wanted not in self._filters:
            name, define = f"filter_{len(self._filters)}", self._journal.define
            await define(f"{name}_path", lambda path: wanted.admits_path(restored(path)))
            await define(f"{name}_agent", lambda agent: wanted.admits_agent(agent and restored(agent)))
            # Asking once for each path is far quicker than once for each change.
            paths = f"(SELECT path FROM path_heads WHERE {name}_path(path))"
            condition = f"visible AND (+c.path IN {paths} OR +c.rename_from IN {paths})"
            self._filters[wanted] = f"{condition} AND {name}_agent(c.attributed_to)" if wanted.agent else condition
        return self._filters[wanted]

    async def _number(self, query: str, *parameters: Any) -> int | None:
        ((number,),) = await self._rows(query, parameters)
        return None if number is None else int(number)


def _within(span: Span) -> str:
    """An SQL condition for a span. Those that hold anyway are left out, so that SQLite picks the right index."""
    conditions = ["1"]
    if span.since:
        conditions.append(f"change_seq > {min(span.since, END):d}")
    if span.until is not None:
        conditions.append(f"change_seq <= {min(span.until, END):d}")
    if span.turn is not None:
        conditions.append(f"turn = {span.turn:d}")
    return " AND ".join(conditions)


def _linked_by_renames(rows: Sequence[Sequence[Any]]) -> list[list[str]]:
    """From rows of a path, its former path if any, and a value: the values of each set of paths that renames link."""
    towards: dict[object, object] = {}  # Following these from any path of a set ends at the same one.

    def end_of(path: object) -> object:
        while towards.get(path, path) != path:
            path = towards[path]
        return path

    for path, old_path, _ in rows:
        if old_path is not None:
            towards[end_of(path)] = end_of(old_path)
    sets: dict[object, list[str]] = {}
    for path, _, value in rows:
        sets.setdefault(end_of(path), []).append(value)
    return list(sets.values())


def _summary(batch_id: int, opened_at: str, closed_at: str, source: Any, move: str | None, *rest: Any) -> BatchSummary:
    first, last, changes, added, removed, unsettled, kind, agent, call, number, title, name = rest
    batch = Batch(batch_id, from_iso(opened_at), from_iso(closed_at), source, move)
    turn = None if number is None else Turn("", agent and restored(agent), restored(title), number)
    author = Attribution(kind, agent and restored(agent), call and restored(call), turn, name and restored(name))
    totals = (int(added), int(removed))
    return BatchSummary(batch, first, last, changes, totals, bool(unsettled), author, restored(title or ""))
