"""What a browser can read: each page, and the diffs and images that pages load."""

from starlette.responses import JSONResponse, RedirectResponse, Response

from diffwalker.base.errors import UsageError, WalkError
from diffwalker.history.changeset import Delta
from diffwalker.history.selection import parse_lines
from diffwalker.history.timeline import END
from diffwalker.review.file_tree import tree_order
from diffwalker.review.state import Scope
from diffwalker.web.address import number
from diffwalker.web.diff import SIDES, image_of
from diffwalker.web.listing import Listing, deltas_of, list_scope, scope_of, sections_of
from diffwalker.web.site import page_for
from diffwalker.web.visit import Visit

_FLAG_REPORT_SECONDS = 1.0
_BOARD_SECONDS = 1.5
_DIFFS_IN_PAGE = 3  # The browser asks for the others as they come into view.
_MOST_OPENED = 200
_MOST_FLAGS = 500
_MOST_FILES = 500
# An image that is opened by itself is saved, and could run no script if it were not.
_IMAGE_HEADERS = {"Content-Security-Policy": "sandbox; default-src 'none'", "Content-Disposition": "attachment"}


async def start(visit: Visit) -> Response:
    """The board if the server was started for all worktrees, and otherwise the feed."""
    if visit.site.starts_at_board and not (visit.is_refresh or visit.address.base):
        return RedirectResponse("/board", status_code=303)
    return await scope(visit)


async def scope(visit: Visit) -> Response:
    view, address = visit.view, visit.address
    timeline, problem = visit.session.timeline, None
    last_seq = await timeline.last_seq()
    try:
        listing = await list_scope(view, address, visit.patience, visit.held.order)
    except WalkError as error:
        if not address.search:
            raise
        # The page stays, so that the pattern can be mended in its field.
        listing, problem = Listing(await scope_of(view, address)), error
    sections = listing.sections
    first = sections.index(listing.opens_at) if listing.opens_at else 0
    in_page = sections[first : first + _DIFFS_IN_PAGE]
    if visit.is_refresh:
        in_page = in_page[:1] if listing.scope.view == "changes" and address.at is None else []
    diffs = await visit.diffs(in_page)
    unseen = 0 if visit.held.seen is None else await timeline.count(address.wanted, visit.held.seen, END)
    facts = {"last_seq": last_seq, "unseen": unseen, "folded_steps": visit.held.steps}
    return await visit.page("scope.html", listing=listing, diffs=diffs, problem=problem, **facts)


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
    sections = await sections_of(visit.view, [Delta.of(change)], Scope(), visit.patience)
    seqs = [version.seq for version in versions]
    return await visit.page("file.html", section=sections[0], seqs=seqs, diffs=await visit.diffs(sections))


async def files(visit: Visit) -> Response:
    timeline, wanted = visit.session.timeline, visit.address.wanted
    tree, ignored = await timeline.tree_at(), await timeline.ignored_paths()
    paths = sorted(
        (path for path in tree if tree[path] and path not in ignored and wanted.admits_path(path)), key=tree_order
    )
    return await visit.page("files.html", paths=paths, most=_MOST_FILES)


async def source(visit: Visit) -> Response:
    """All of a file as it is now, changed or not."""
    timeline, path = visit.session.timeline, await visit.view.path_named(visit.request.path_params["name"])
    if changes := await timeline.versions(path):
        delta = Delta.of(changes[-1])
    elif version := await timeline.first_version(path):
        delta = Delta.unchanged(path, version)
    else:
        raise WalkError(f"{path} has been renamed, or is too large to be recorded.")
    visit.address = visit.address._replace(whole=True)
    sections = await sections_of(visit.view, [delta], Scope(), 0)
    return await visit.page("source.html", section=sections[0], diffs=await visit.diffs(sections))


async def notes(visit: Visit) -> Response:
    return await visit.page("notes.html")


async def since_note(visit: Visit) -> Response:
    """A thread, and what has happened to its file since."""
    note = await visit.session.notes.thread(visit.request.path_params["id"])
    since = None if note.target.is_wide else await visit.session.notes.since(note)
    sections = await sections_of(visit.view, [since.delta] if since else [], Scope("session"), visit.patience)
    return await visit.page("since.html", note=note, sections=sections, diffs=await visit.diffs(sections))


async def flags(visit: Visit) -> Response:
    await visit.view.catch_up()
    if not visit.is_refresh:
        await visit.view.flags.reporting.finished(_FLAG_REPORT_SECONDS)
    return await visit.page("flags.html", findings=visit.view.flags, most=_MOST_FLAGS)


async def flag_after(visit: Visit) -> Response:
    """Where the key for the next flag leads from a page of some view, as JSON. A flag with no diff has no `url`."""
    view, address = visit.view, visit.address._replace(path=f"/{visit.request.path_params['view']}")
    await view.catch_up()
    listed = await scope_of(view, address)
    deltas = None if listed.view == "changes" else await deltas_of(view, address, listed)
    message, found, delta = await view.flags.next_flag(deltas, visit.request.query_params.get("after", ""))
    url = None
    if found:
        line = {"line": None, "old_line": None, "old_line" if found.flag.side == "before" else "line": found.flag.line}
        url = address.url(at=delta.last.seq, search="", **line) if delta else None
        url = url or (address.link(f"/file/{found.seq}", **line) if found.seq else None)
    return JSONResponse({"message": message, "id": found and found.id, "url": url})


async def board(visit: Visit) -> Response:
    site = visit.site
    rows = await site.rows(0 if visit.is_refresh else _BOARD_SECONDS)
    names = {row.workspace: row.name for row in rows}
    limit = site.board().limit_words
    return await visit.page(
        "board.html", rows=rows, row_names=names, base_of=site.base_of, page_for=page_for, limit=limit
    )


async def diff(visit: Visit) -> Response:
    """The inside of one section, with what the reader has opened in it."""
    query, key = visit.request.query_params, visit.request.path_params["key"]
    side, _, line = query.get("near", "").partition("-")
    options = visit.row_options._replace(
        opened=[parse_lines(lines) for lines in query.getlist("open")[-_MOST_OPENED:]],
        more=[number("more", row) for row in query.getlist("more")[-_MOST_OPENED:]],
        places=[(each, number("near", line) - 1) for each in SIDES if each == side],
    )
    expanded = "expanded" in query or bool(options.places)
    return await visit.part("body.html", diff=await visit.diff(key, options, visit.address.lines, expanded))


async def image(visit: Visit) -> Response:
    names = visit.request.path_params
    found = image_of(visit.view.shown(names["key"]).delta, names["side"]) if names["side"] in SIDES else None
    if found is None:
        raise UsageError("There is no such image.")
    version, media_type = found
    return Response(await visit.session.read(version), media_type=media_type, headers=_IMAGE_HEADERS)
