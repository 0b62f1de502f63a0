"""What an agent can ask of diffwalker. Each docstring here is what the model reads about its tool."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, closing, suppress
from typing import Annotated, Any

from pydantic import Field

from diffwalker.base.settings import load_settings
from diffwalker.base.times import to_iso
from diffwalker.base.truncate import shortened
from diffwalker.history.blame import BlamedLine, origin_json
from diffwalker.history.changeset import Delta
from diffwalker.history.filters import Filter
from diffwalker.history.timeline import END
from diffwalker.history.wording import why_no_body
from diffwalker.lifecycle.locate import existing_handle
from diffwalker.lifecycle.requests import catch_up_if_recording
from diffwalker.model.changes import Change, comparable
from diffwalker.model.notes import Note
from diffwalker.operations.blame import blame_file
from diffwalker.operations.changes import PatchOf
from diffwalker.operations.inbox import Received, answer_note, read_inbox
from diffwalker.operations.notes import note_to_operator
from diffwalker.session.session import Session, open_session

Result = dict[str, Any]
Path = Annotated[str, Field(description="A file's path, absolute or relative to the workspace's root.")]
Offset = Annotated[int, Field(ge=0, description="The `next_offset` of the previous page.")]

PAGE_CHARACTERS = 16_000
_LONGEST_LINE = 300
_LONGEST_TEXT = 1000
_REPLIES_SHOWN = 3
_BEHIND = "The latest edits may be missing."
_WITHOUT_HOOKS = "mcp"  # The name of a client that hooks have not told us about.


class _PageFullError(Exception):
    """No further note fits into this result."""


class Tools:
    """The tools for one client. Each call opens the session anew, so that a reset in between does no harm."""

    def __init__(self, agent: str | None) -> None:
        self._agent = agent

    async def list_recent_diffs(
        self,
        limit: Annotated[int, Field(ge=1, le=100)] = 20,
        before: Annotated[int | None, Field(ge=1, description="The `next_before` of the previous page.")] = None,
        path: Annotated[str | None, Field(description="Only files that match this glob.")] = None,
        by: Annotated[str | None, Field(description="Only this agent's changes, such as `codex`.")] = None,
    ) -> Result:
        """List the latest recorded file changes, by any agent or the operator, newest first.

        Where `guess` is true, the agent is only probable.
        """
        async with _session() as session:
            await catch_up_if_recording(session, _BEHIND)
            found: list[Change] = []
            async for page in session.timeline.pages(0, (before or END) - 1, Filter(path, by), newest_first=True):
                found += page[: limit + 1]
                if len(found) > limit:
                    break
        changes = _fitting(map(_change, found[:limit]))
        return {"changes": changes, "next_before": changes[-1]["seq"] if len(changes) < len(found) else None}

    async def show_change(self, seq: Annotated[int, Field(ge=1)], offset: Offset = 0) -> Result:
        """Show one change as a patch. `seq` is its number, as list_recent_diffs and blame give it."""
        async with _session() as session:
            change = await session.timeline.change(seq)
            delta = Delta.of(change)
            if not comparable(change.before, change.after):
                return _change(change) | {"patch": None, "why": " ".join(why_no_body(delta)), "next_offset": None}
            pieces = [piece async for piece in PatchOf([delta], session.bodies).pieces(as_text=True)]
        patch, end = b"".join(pieces).decode(errors="replace"), offset + PAGE_CHARACTERS
        return _change(change) | {"patch": patch[offset:end], "next_offset": end if end < len(patch) else None}

    async def blame(
        self,
        path: Path,
        line: Annotated[int, Field(ge=1, description="The first line to show.")] = 1,
        limit: Annotated[int, Field(ge=1, le=200)] = 100,
    ) -> Result:
        """Say who wrote each line of a file, in which change and for which prompt, whether committed or not.

        A line whose `seq` is null is from before this session. Where `guess` is true, the agent is only probable.
        """
        async with _session() as session:
            await catch_up_if_recording(session, _BEHIND)
            blamed = await blame_file(session, session.relative_path(path, session.handle.workspace))
        lines = _fitting(_line(each) for each in blamed.lines if line <= each.number < line + limit)
        following = lines[-1]["line"] + 1 if lines else line
        return {"lines": lines, "next_line": following if following <= blamed.length else None}

    async def read_notes(self, offset: Offset = 0) -> Result:
        """Take the operator's unread notes for you, and list the open threads, newest first."""
        unread: list[str] = []
        left_out: list[str] = []

        def take(message: Received) -> None:
            if sum(map(len, unread)) + len(message.text) > PAGE_CHARACTERS:
                left_out.append("Call read_notes again." if unread else "Run `diffwalker inbox` for a very long note.")
                raise _PageFullError
            unread.append(message.text)

        async with _session() as session:
            await session.notes.collect()
            notes = [note for note in await session.notes.all() if note.is_open and note.status != "withdrawn"]
            with suppress(_PageFullError):
                await asyncio.to_thread(read_inbox, await self._caller(session), False, take)
        threads = _fitting(map(_thread, notes[::-1][offset:]))
        following = offset + len(threads)
        return {
            "unread": unread,
            "more_unread": left_out[0] if left_out else None,
            "threads": threads,
            "next_offset": following if following < len(notes) else None,
        }

    async def reply(self, note_id: str, text: str) -> Result:
        """Answer one of the operator's notes, for example to say what you changed or why you did not."""
        async with _session() as session:
            agent = self._agent or await session.story.parent_agent()
        answered = await asyncio.to_thread(answer_note, note_id, text, agent)
        return {"id": answered.note_id, "author": answered.author}

    async def explain_line(
        self,
        path: Path,
        line: Annotated[int, Field(ge=1, description="A line of the file as it is now.")],
        text: str,
        last_line: Annotated[int | None, Field(ge=1, description="The end of a range of lines.")] = None,
    ) -> Result:
        """Leave the operator a signed note on some lines: why they are so, or what to look at."""
        async with _session() as session:
            await catch_up_if_recording(session, _BEHIND)
            relative = session.relative_path(path, session.handle.workspace)
            target = await session.notes.target_in_file(relative, (line, max(line, last_line or line)))
            (note,) = (await note_to_operator(session, target, text, await self._caller(session))).notes
        return {"id": note.id, "place": target.place, "author": note.author}

    async def _caller(self, session: Session) -> str:
        return self._agent or await session.story.parent_agent() or _WITHOUT_HOOKS


@asynccontextmanager
async def _session() -> AsyncIterator[Session]:
    with closing(await asyncio.to_thread(lambda: existing_handle(load_settings()))) as handle:
        async with open_session(handle) as session:
            yield session


def _fitting(items: Iterable[Result]) -> list[Result]:
    """The first items that fit a page, and at least one."""
    page: list[Result] = []
    size = 0
    for item in items:
        size += len(str(item))
        if page and size > PAGE_CHARACTERS:
            break
        page.append(item)
    return page


def _line(line: BlamedLine) -> Result:
    origin = origin_json(line.origin) | {"prompt": line.origin.title or None} if line.origin else {"seq": None}
    return {"line": line.number, "text": shortened(line.text, _LONGEST_LINE), **origin}


def _change(change: Change) -> Result:
    turn = change.attribution.turn
    return {
        "seq": change.seq,
        "agent": change.attribution.agent,
        "guess": change.attribution.is_guess,
        "turn": turn and turn.number,
        "possible_turns": [each.number for each in change.attribution.possible_turns],
        "prompt": turn and turn.title,
        "path": change.path,
        "kind": change.kind,
        "rename_from": change.rename_from,
        "added": change.added,
        "removed": change.removed,
        "attribution": change.attribution.kind,
        "at": to_iso(change.batch.closed_at),
    }


def _thread(note: Note) -> Result:
    replies = note.replies[-_REPLIES_SHOWN:]
    return {
        "id": note.id,
        "place": note.target.place,
        "seq": note.target.seq,
        "author": note.author,
        "for": note.delivered_to,
        "body": shortened(note.body, _LONGEST_TEXT),
        "last_replies": [{"author": reply.author, "body": shortened(reply.body, _LONGEST_TEXT)} for reply in replies],
    }
