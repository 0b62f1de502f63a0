"""One request, and what every page needs to answer it: its address, its frame and its diffs."""

import asyncio
import json
from collections.abc import Sequence
from typing import Any
from urllib.parse import parse_qsl

from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from diffwalker.content.hunks import CONTEXT_LINES
from diffwalker.flags.index import Finding
from diffwalker.history.marks import is_reviewed
from diffwalker.history.search import Progress, pattern_for
from diffwalker.model.notes import MAX_NOTE_BYTES, Draft, Note
from diffwalker.operations.blame import origins_in
from diffwalker.review.state import VIEWS
from diffwalker.web.address import Address, Held
from diffwalker.web.commands import commands
from diffwalker.web.diff import SIDES, DrawnDiff, add_marks, draw, image_of
from diffwalker.web.functions import functions_of
from diffwalker.web.listing import Section
from diffwalker.web.matches import one_page
from diffwalker.web.rendering import render
from diffwalker.web.rows import LineKey, RowOptions
from diffwalker.web.session_view import ListedDiff, SessionView
from diffwalker.web.site import BOARD, Site

_FINDINGS_SECONDS = 0.15
_MOST_MATCHES_SHOWN = 1000  # In one diff, beyond its first rows. "Show more" reaches the rest.


class Visit:
    """One request about the workspace whose pages' addresses start with `base`."""

    def __init__(self, request: Request, site: Site, base: str, view: SessionView) -> None:
        self.request = request
        self.site = site
        self.view = view
        self.session = view.session
        self.address = Address.parse(request.scope["path"], request.query_params)._replace(base=base)
        # A page that is bringing itself up to date wants the changes now, and can have their flags next time.
        self.is_refresh = "x-refresh" in request.headers
        self.held = Held.parse(dict(parse_qsl(request.headers.get("x-refresh", ""))))
        self.patience = 0 if self.is_refresh else _FINDINGS_SECONDS
        self.topics = [base, BOARD] if self.address.path == "/board" or "board" in request.query_params else [base]
        self._revision = site.news.revision(self.topics)

    async def page(self, template: str, **context: object) -> Response:
        """A template inside the frame that every page has."""
        needs = self.site.needs()
        await self.view.catch_up()
        frame = {
            "status": self.view.status,
            "revision": self._revision,
            "views": VIEWS,
            "commands": [] if self.is_refresh else await asyncio.to_thread(commands, self.site.keymap),
            "agents": await self.session.story.agents(),
            "last_test": await self.session.story.last_test(),
            "flag_count": len(self.view.flags.index.open),
            "needs": needs,
            "needs_json": json.dumps([need._asdict() for need in needs]),
            "elsewhere": self.site.elsewhere,
            "progress": self.view.progress,
            "note_limit": MAX_NOTE_BYTES,
        }
        return await self.part(template, **frame | context)

    async def part(self, template: str, **context: object) -> Response:
        """A template, with what it needs to draw any thread or draft."""
        notes = self.session.notes
        threads, drafts = await notes.all(), await notes.drafts()
        everything: list[Note | Draft] = [*threads, *drafts]
        common: dict[str, Any] = {
            "address": self.address,
            "threads": threads,
            "drafts": drafts,
            "positions": await notes.positions(everything),
            "waits": await notes.wait_reasons(threads),
            "names": await self.session.story.names(),
            "is_live": True,
        }
        return HTMLResponse(await asyncio.to_thread(render, template, **common | context))

    @property
    def row_options(self) -> RowOptions:
        """The rows that the address asks for, in every diff of the page."""
        if self.address.blame or self.address.whole:
            return RowOptions(context=None)
        return RowOptions(self.address.context, self.address.split)

    async def diffs(self, sections: Sequence[Section]) -> dict[str, DrawnDiff]:
        """The diffs that come with a page, by key. The first is the one that the address may name a line of."""
        drawn: dict[str, DrawnDiff] = {}
        for section in sections:
            drawn[section.key] = await self.diff(section.key, self.row_options, [] if drawn else self.address.lines)
        return drawn

    async def diff(self, key: str, options: RowOptions, named: Sequence[LineKey], expanded: bool = False) -> DrawnDiff:
        """A diff that a page shows. It has the `named` lines of the file and all matches, however far down they are."""
        session, address = self.session, self.address
        if previewed := self.view.previewed(key):
            delta, cache = previewed
            await cache.start_colouring(delta, loaded := await cache.load(delta, expanded))
            return await draw(delta, loaded, options, Finding())
        listed, query = self.view.shown(key), self.request.query_params
        delta, expanded = listed.delta, expanded or bool(named or address.search)
        has_only_functions = address.outline and not expanded
        drawn = await self._lines(
            listed, options._replace(most_rows=1) if has_only_functions else options, named, expanded
        )
        sign = self.site.access.signed
        drawn.images = {side: sign(f"{address.base}/image/{key}/{side}") for side in SIDES if image_of(delta, side)}
        marks = await session.marks.all()
        is_marked = is_reviewed(delta, marks, alone=listed.scope.view in ("changes", "turn"))
        await asyncio.to_thread(add_marks, drawn, marks.get(delta.path), is_marked, min(address.context, CONTEXT_LINES))
        if (document := drawn.loaded.document) and (address.outline or "functions" in query):
            reviewed = None if is_marked else drawn.reviewed
            drawn.functions = await functions_of(self.view, listed, document, reviewed, query.getlist("uses"))
            drawn.has_only_functions = has_only_functions
        if address.blame:
            drawn.origins = (await origins_in(session, delta))["after"]
        return drawn

    async def _lines(
        self, listed: ListedDiff, options: RowOptions, named: Sequence[LineKey], expanded: bool
    ) -> DrawnDiff:
        """The lines of a diff, with the notes, flags and matches among them."""
        session, address, delta = self.session, self.address, listed.delta
        loaded = await session.diffs.load(delta, expanded, address.ignore_whitespace)
        await session.diffs.start_colouring(delta, loaded)
        # A thread that is resolved stays on the change that it was about, and leaves the later ones clear.
        threads = [note for note in await session.notes.all() if note.is_open or delta.first_seq <= note.target.seq]
        placements = await session.notes.placed(delta, [*threads, *await session.notes.drafts()])
        finding = self.view.flags.index.finding(delta, is_one_change=listed.scope.view == "changes")
        pattern = pattern_for(address.search) if address.search else None
        if pattern:
            searching = session.search(one_page([delta]), pattern, Progress(), address.ignore_whitespace)
            matches = [(hit.side, hit.line) async for hits in searching for hit in hits]
            options = options._replace(matches=frozenset(matches[:_MOST_MATCHES_SHOWN]))
        return await draw(delta, loaded, options, finding, placements, pattern, named)
