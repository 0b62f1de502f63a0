"""What a browser can read: each page, and the diffs and images that pages load."""

import asyncio
from collections.abc import Sequence
from typing import Any

from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response

from diffwalker.base.errors import UsageError, WalkError
from diffwalker.history.changeset import Delta
from diffwalker.history.diff_cache import DiffCache
from diffwalker.history.search import pattern_for
from diffwalker.history.selection import Selection, parse_lines, parse_seqs
from diffwalker.model.notes import Draft, Mark, Note
from diffwalker.review.diff_cursor import DiffRows, Layout
from diffwalker.review.state import VIEWS, Scope
from diffwalker.undo.service import plan_undo
from diffwalker.web.address import Address, number
from diffwalker.web.diff import SIDES, DrawnDiff, draw, image_of
from diffwalker.web.findings import Finding
from diffwalker.web.keys import key_table
from diffwalker.web.listing import Listing, Section, list_scope, scope_of, sections_of
from diffwalker.web.next_flag import next_flag
from diffwalker.web.rendering import render
from diffwalker.web.rows import ROWS_AT_ONCE, LineKey, View
from diffwalker.web.site import SessionView, Site, flag_key

_FINDINGS_SECONDS = 0.15
_FLAG_REPORT_SECONDS = 1.0
_DIFFS_IN_PAGE = 3  # The browser asks for the others as they come into view.
_MOST_OPENED = 200
_MOST_PREVIEWS = 20
_MOST_FLAGS = 500
# An image that is opened by itself is saved, and could run no script if it were not.
_IMAGE_HEADERS = {"Content-Security-Policy": "sandbox; default-src 'none'", "Content-Disposition": "attachment"}


class Visit:
    """One request for a page."""

    def __init__(self, request: Request, site: Site, served: SessionView) -> None:
        self.request = request
        self.served = served
        self.session = served.session
        self.address = Address.parse(request.url.path.rstrip("/") or "/changes", request.query_params)
        # A page that is bringing itself up to date wants the changes now, and can have their flags next time.
        self.is_refresh = "x-refresh" in request.headers
        self.patience = 0 if self.is_refresh else _FINDINGS_SECONDS
        self._keymap = site.keymap
        self._revision = site.news.revision

    async def page(self, template: str, **context: object) -> Response:
        """A template inside the frame that every page has."""
        findings = self.served.findings
        await findings.catch_up()
        frame = {
            "address": self.address,
            "status": self.served.status,
            "revision": self._revision,
            "views": VIEWS,
            "keys": key_table(self._keymap),
            "agents": await self.session.story.agents(),
            "last_test": await self.session.story.last_test(),
            "flag_count": len(findings.index.open),
            "needing": self.served.needing,
        }
        notes = await self.notes()
        return HTMLResponse(await asyncio.to_thread(render, template, **frame | notes | context))

    async def notes(self) -> dict[str, Any]:
        """What a template needs to draw any thread or draft."""
        notes = self.session.notes
        threads, drafts = await notes.all(), await notes.drafts()
        everything: list[Note | Draft] = [*threads, *drafts]
        positions, waits = await notes.positions(everything), await notes.wait_reasons(threads)
        return {
            "threads": threads,
            "drafts": drafts,
            "positions": positions,
            "waits": waits,
            "names": await self.session.story.names(),
            "is_live": True,
        }

    async def diffs(self, sections: Sequence[Section]) -> dict[str, DrawnDiff]:
        """The diffs that come with a page, by key. The first is the one that the address may name a line of."""
        drawn: dict[str, DrawnDiff] = {}
        for section in sections:
            needed = [] if drawn else _needed_lines(self.address)
            drawn[section.key] = await self.diff(section.key, self._view(), needed)
        return drawn

    async def diff(self, key: str, view: View, needed: Sequence[LineKey], expanded: bool = False) -> DrawnDiff:
        session, address = self.session, self.address
        delta, scope = self.served.shown(key)
        loaded = await session.diffs.load(delta, expanded, address.ignore_whitespace)
        await session.diffs.start_colouring(delta, loaded)
        # A thread that is resolved stays on the change that it was about, and leaves the later ones clear.
        threads = [note for note in await session.notes.all() if note.is_open or delta.first_seq <= note.target.seq]
        notes: list[Note | Draft] = [*threads, *await session.notes.drafts()]
        finding = self.served.findings.of(delta, scope.view == "changes")
        pattern = pattern_for(address.search) if address.search else None
        drawn = await draw(delta, loaded, view, finding, await session.notes.placed(delta, notes), pattern, needed)
        drawn.images = {side: f"/image/{key}/{side}" for side in SIDES if image_of(delta, side)}
        if marked := (await session.marks.all()).get(delta.path, Mark()).parts:
            drawn.reviewed = await asyncio.to_thread(_reviewed_lines, drawn, marked)
        if address.blame and (history := await session.line_history(delta.last.path, delta.last.seq)):
            drawn.authors = await asyncio.to_thread(history.authors, delta.last.seq)
        return drawn

    def _view(self) -> View:
        if self.address.blame:
            return View(context=None)
        return View(self.address.context, self.address.split)

    def asked_view(self) -> View:
        """The page's view, with what the reader has opened in one diff."""
        query, view = self.request.query_params, self._view()
        opened = [parse_lines(lines) for lines in query.getlist("open")[-_MOST_OPENED:]]
        most_rows = number("rows", query.get("rows", "0")) or ROWS_AT_ONCE
        return View(None if "whole" in query else view.context, view.split, opened, most_rows)


async def start(visit: Visit) -> Response:
    """The board if this process keeps one, and otherwise the feed."""
    if visit.served.live_board and not visit.is_refresh:
        return RedirectResponse("/board", status_code=303)
    return await scope(visit)


async def scope(visit: Visit) -> Response:
    served, address = visit.served, visit.address
    timeline, problem = visit.session.timeline, None
    last_seq = await timeline.last_seq()
    try:
        listing = await list_scope(served, address, visit.patience, visit.request.headers.get("x-order"))
    except WalkError as error:
        if not address.search:
            raise
        # The page stays, so that the pattern can be mended in its field.
        listing, problem = Listing(await scope_of(served, address)), error
    sections = listing.sections
    first = sections.index(listing.opens_at) if listing.opens_at else 0
    in_page = sections[first : first + _DIFFS_IN_PAGE]
    if visit.is_refresh:
        in_page = in_page[:1] if listing.scope.view == "changes" and address.at is None else []
    diffs = await visit.diffs(in_page)
    return await visit.page("scope.html", listing=listing, diffs=diffs, problem=problem, last_seq=last_seq)


async def file(visit: Visit) -> Response:
    """One change among all the versions of its file."""
    timeline = visit.session.timeline
    change = await timeline.change(number("change", visit.request.path_params["seq"]))
    if step := visit.request.query_params.get("step"):
        beside = await timeline.neighbour(change, newer=step == "later") or change
        return RedirectResponse(visit.address.link(f"/file/{beside.seq}"), status_code=303)
    versions = await timeline.versions(change.path, change.seq)
    if change.seq not in (version.seq for version in versions):
        raise WalkError(f"Change {change.seq} is to a file that is not followed.", "`diffwalker log` lists the others.")
    sections = await sections_of(visit.served, [Delta.of(change)], Scope(), visit.patience)
    seqs = [version.seq for version in versions]
    return await visit.page("file.html", section=sections[0], seqs=seqs, diffs=await visit.diffs(sections))


async def notes(visit: Visit) -> Response:
    return await visit.page("notes.html")


async def since_note(visit: Visit) -> Response:
    """A thread, and what has happened to its file since."""
    note = await visit.session.notes.thread(visit.request.path_params["id"])
    since = None if note.target.is_wide else await visit.session.notes.since(note)
    sections = await sections_of(visit.served, [since.delta] if since else [], Scope("session"), visit.patience)
    return await visit.page("since.html", note=note, sections=sections, diffs=await visit.diffs(sections))


async def flags(visit: Visit) -> Response:
    findings = visit.served.findings
    await findings.catch_up()
    if not visit.is_refresh:
        await findings.reporting.finished(_FLAG_REPORT_SECONDS)
    return await visit.page("flags.html", findings=findings, flag_key=flag_key, most=_MOST_FLAGS)


async def flag_after(visit: Visit) -> Response:
    """The next flag for a page of some view, as JSON."""
    request = visit.request
    address = visit.address._replace(path=f"/{request.path_params['view']}")
    return JSONResponse((await next_flag(visit.served, address, request.query_params.get("after", "")))._asdict())


async def board(visit: Visit) -> Response:
    rows = await visit.served.board()
    names, needing = {row.workspace: row.name for row in rows}, sum(row.needs_you for row in rows)
    return await visit.page("board.html", rows=rows, row_names=names, needing=needing)


async def undo(visit: Visit) -> Response:
    """What an undo would do, and the command that does it."""
    plan = await plan_undo(visit.session, await _undo_target(visit))
    cache = DiffCache(plan.bodies, visit.session.settings.max_render_bytes)
    previews = {}
    for step in plan.possible[:_MOST_PREVIEWS]:
        loaded = await cache.load(step.delta)
        await cache.start_colouring(step.delta, loaded)
        previews[step.path] = await draw(step.delta, loaded, View(split=visit.address.split), Finding())
    return await visit.page("undo.html", plan=plan, previews=previews, is_live=False)


async def diff(visit: Visit) -> Response:
    """The inside of one section."""
    request = visit.request
    needed = _needed_lines(visit.address)
    drawn = await visit.diff(request.path_params["key"], visit.asked_view(), needed, "expanded" in request.query_params)
    context = await visit.notes()
    return HTMLResponse(await asyncio.to_thread(render, "body.html", diff=drawn, address=visit.address, **context))


async def image(visit: Visit) -> Response:
    names = visit.request.path_params
    found = image_of(visit.served.shown(names["key"]).delta, names["side"]) if names["side"] in SIDES else None
    if found is None:
        raise UsageError("There is no such image.")
    version, media_type = found
    return Response(await visit.session.read(version), media_type=media_type, headers=_IMAGE_HEADERS)


async def _undo_target(visit: Visit) -> Selection:
    """A turn; or some `changes`, perhaps narrowed to the file that the last of them is `of`, and to lines of it."""
    query = visit.request.query_params
    target = Selection(turn=visit.address.turn)
    if "changes" in query:
        target = Selection(parse_seqs(query["changes"]))
    elif target.turn is None:
        raise UsageError("The address names nothing to undo.", "Choose Undo on a change, a file or a turn.")
    if "of" in query:
        change = await visit.session.timeline.change(number("of", query["of"]))
        target = target._replace(path=change.path)
    lines, old_lines = (parse_lines(query[name]) if name in query else None for name in ("lines", "old_lines"))
    return target._replace(lines=lines, old_lines=old_lines)


def _needed_lines(address: Address) -> list[LineKey]:
    return [(side, line - 1) for side, line in zip(SIDES, (address.old_line, address.line), strict=True) if line]


def _reviewed_lines(drawn: DrawnDiff, marked: frozenset[str]) -> set[LineKey]:
    """The lines of the edits that have a reviewed mark of their own."""
    file = DiffRows(drawn.delta, drawn.loaded, Layout(context=0))
    return {line for edit in file.edits if file.edit_key(edit) in marked for line in file.lines_of(edit)}
