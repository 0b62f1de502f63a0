"""From what a page says that it showed, to the arguments that operations take.

A page names a diff by its `key`, and perhaps lines of it; or all that it lists, by its `url`; or a `flag`.
"""

import json
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar
from urllib.parse import parse_qsl, urlsplit

from diffwalker.base.errors import UsageError, WalkError
from diffwalker.content.document import Document
from diffwalker.flags.flag import Flag
from diffwalker.history import marks
from diffwalker.history.changeset import Delta
from diffwalker.history.quoting import target_for, wide_target
from diffwalker.history.selection import Selection
from diffwalker.model.notes import NoteAnchor
from diffwalker.operations.commit import uncommitted_lines
from diffwalker.review.state import Scope
from diffwalker.web.address import Address
from diffwalker.web.listing import changes_of, deltas_of, scope_of
from diffwalker.web.matches import one_page
from diffwalker.web.session_view import OutOfDateError, SessionView

_Value = TypeVar("_Value")


class Subject:
    """What the reader pointed at, as their page describes it."""

    def __init__(self, view: SessionView, described: object) -> None:
        if not isinstance(described, dict):
            raise UsageError("The request does not say what it is about.")
        self._view = view
        self._described = described

    async def as_argument(self, kind: object) -> object:
        return await _ARGUMENTS[kind](self)

    async def anchor(self) -> NoteAnchor:
        """Its lines, counted from 1 as the diff has them; or else the whole of it."""
        deltas, scope = await self._deltas()
        if self._optional("key", str) is None:
            return wide_target(deltas, scope.name or "all changes")
        first, last, side = self._optional("first", int), self._optional("last", int), self._optional("side", str)
        document = await self._document(deltas[0], expanded=first is not None)
        if first is None and not deltas[0].last.seq:
            raise WalkError("A note is about a change or some lines.", "Select lines of this file.")
        if first is None:
            return target_for(deltas[0], document, scope=scope.name)
        if last is None or not 1 <= first <= last or side not in ("before", "after"):
            raise UsageError("The request names no lines.")
        if not deltas[0].last.seq:
            return await self._view.session.notes.target_in_file(deltas[0].path, (first, last))
        return target_for(deltas[0], document, "before" if side == "before" else "after", (first, last), scope.name)

    async def selection(self) -> Selection:
        """The changes behind it, with the turn or the agent that it is listed for, so that guesses are kept apart."""
        deltas, scope = await self._deltas()
        part = Selection.from_json({name: self._described.get(name) for name in ("lines", "old_lines", "definition")})
        if self._optional("first", int) is not None and not (part.has_lines or part.definition):
            raise WalkError("None of those lines has changed.", "Select added or removed lines.")
        if not all(delta.last.seq for delta in deltas):
            raise WalkError("That has not changed in this session.")
        if scope.view == "uncommitted" and part.has_lines:
            return await uncommitted_lines(self._view.session, deltas[0], part.lines, part.old_lines)
        chosen = Selection.of_delta(deltas[0])
        if len(deltas) > 1:
            behind = await self._view.session.timeline.changes_behind([d for d in deltas if not d.seqs], scope.turn)
            seqs = [seq for changes in behind.values() for seq, is_behind in changes.items() if is_behind]
            chosen = Selection.of_changes([*seqs, *(seq for delta in deltas for seq in delta.seqs)])
        agents = {delta.last.attribution.agent for delta in deltas}
        is_of_one_agent = scope.turn is None and len(agents) == 1 and any(delta.guessed for delta in deltas)
        agent = agents.pop() if is_of_one_agent else None
        return part._replace(seqs=chosen.seqs, path=chosen.path, turn=scope.turn, agent=agent)

    async def shown_diffs(self) -> list[marks.Shown]:
        deltas, scope = await self._deltas()
        return [marks.Shown.of(delta, scope.turn) for delta in deltas]

    async def shown_diff(self) -> marks.Shown:
        delta, scope = self._view.shown(self._required("key", str))
        return marks.Shown.of(delta, scope.turn, await self._document(delta, expanded=True))

    async def flag(self) -> Flag:
        index, key = self._view.flags.index, self._required("flag", str)
        flags = [each.flag for each in index.recorded]
        if diff := self._optional("key", str):
            flags += index.finding(self._view.shown(diff).delta, is_one_change=False).flags
        if (found := next((flag for flag in flags if flag.key == key), None)) is None:
            raise OutOfDateError("That flag is gone.")
        return found

    async def _document(self, delta: Delta, expanded: bool) -> Document | None:
        """A diff as the page has it. One that hides formatting has other lines and edits."""
        layout = Address.parse("", dict(parse_qsl((self._optional("layout", str) or "").removeprefix("?"))))
        return (await self._view.session.diffs.load(delta, expanded, layout.ignore_whitespace)).document

    async def _deltas(self) -> tuple[list[Delta], Scope]:
        if (key := self._optional("key", str)) is None:
            return await self._listed()
        delta, scope = self._view.shown(key)
        return [delta], scope

    async def _listed(self) -> tuple[list[Delta], Scope]:
        """All that a page lists, as it stood at change `last_seq`, with the later diffs whose `keys` it gives."""
        view, url, seen = self._view, urlsplit(self._required("url", str)), self._required("last_seq", int)
        address = Address.parse(url.path, dict(parse_qsl(url.query)))
        address = address._replace(until=seen if address.until is None else min(address.until, seen))
        scope = await scope_of(view, address)
        if scope.view == "changes":
            deltas = [delta async for page in changes_of(view, address) for delta in page if delta.last.seq <= seen]
        else:
            deltas = await deltas_of(view, address, scope)
        if address.search:
            deltas = (await view.matches.find(one_page(deltas), address.search, address.ignore_whitespace)).deltas
        shown = [view.shown(str(key)).delta for key in self._optional("keys", list) or ()]
        later = [delta for delta in shown if delta.last.seq > seen]
        replaced = set() if scope.view == "changes" else {delta.path for delta in later}
        if not (deltas := [each for each in deltas if each.path not in replaced and each.last.seq <= seen] + later):
            raise WalkError("Nothing is listed here.")
        return deltas, scope

    def _optional(self, name: str, kind: type[_Value]) -> _Value | None:
        value = self._described.get(name)
        if value is None or (isinstance(value, kind) and not isinstance(value, bool)):
            return value
        raise UsageError(f"`{name}` in the request is of the wrong type.")

    def _required(self, name: str, kind: type[_Value]) -> _Value:
        if (value := self._optional(name, kind)) is None:
            raise UsageError(f"The request has no `{name}`.")
        return value


_ARGUMENTS: dict[Any, Callable[[Subject], Awaitable[object]]] = {
    NoteAnchor: Subject.anchor,
    Selection: Subject.selection,
    Flag: Subject.flag,
    marks.Shown: Subject.shown_diff,
    list[marks.Shown]: Subject.shown_diffs,
}


def parsed(text: str | bytes) -> dict[str, Any]:
    """A JSON object that a page sent."""
    try:
        values = json.loads(text)
    except (ValueError, RecursionError):
        values = None
    if not isinstance(values, dict):
        raise UsageError("The request is not a JSON object.")
    return values


def is_taken_from_page(kind: object) -> bool:
    """Whether an argument of this type is made from what the reader pointed at."""
    return kind in _ARGUMENTS
