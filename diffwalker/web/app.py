"""The routes, and what all of them share: the session, a limit on their number, and errors put into words."""

import asyncio
import logging
import posixpath
from collections.abc import Awaitable, Callable

from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route

from diffwalker.base.errors import UsageError, WalkError
from diffwalker.base.explain_errors import explained
from diffwalker.base.scheduler import awaited
from diffwalker.model.notes import MAX_NOTE_BYTES
from diffwalker.review.state import VIEWS
from diffwalker.web import pages, plans
from diffwalker.web.address import number
from diffwalker.web.calls import call
from diffwalker.web.rendering import render, static_files
from diffwalker.web.session_view import OutOfDateError
from diffwalker.web.site import NoSuchWorkspaceError, NotOpenError, Site
from diffwalker.web.visit import Visit

log = logging.getLogger(__name__)

MAX_BODY_BYTES = 16 * MAX_NOTE_BYTES  # A save holds a draft and its earlier text, and JSON can take six bytes for one.

_NEWS_SECONDS = 20.0
_STATIC_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_STATUSES = {UsageError: 400, NoSuchWorkspaceError: 404, OutOfDateError: 410, NotOpenError: 503}

_Answer = Callable[[Visit], Awaitable[Response]]

_PAGES: dict[str, _Answer] = {
    "/": pages.start,
    **{f"/{view}": pages.scope for view in VIEWS},
    "/file/{seq}": pages.file,
    "/files": pages.files,
    "/source/{name}": pages.source,
    "/notes": pages.notes,
    "/notes/{id}": pages.since_note,
    "/flags": pages.flags,
    "/next-flag/{view}": pages.flag_after,
    "/board": pages.board,
    "/undo": plans.undo,
    "/commit": plans.commit,
    "/redo": plans.redo,
    "/diff/{key}": pages.diff,
    "/image/{key}/{side}": pages.image,
}


def build_app(site: Site) -> Starlette:
    """The application, without its guards."""
    of_a_workspace = [
        *(Route(path, _endpoint(site, _paced(page))) for path, page in _PAGES.items()),
        Route("/do/{name}", _endpoint(site, call), methods=["POST"]),
        Route("/news", _endpoint(site, _news)),
    ]
    routes = [*of_a_workspace, Mount("/w/{workspace}", routes=of_a_workspace), Route("/static/{_}/{name}", _static)]
    app = Starlette(routes=routes, max_body_size=MAX_BODY_BYTES)
    app.router.redirect_slashes = False
    return app


def _paced(page: _Answer) -> _Answer:
    async def answer(visit: Visit) -> Response:
        async with visit.site.turns.take():
            if await visit.request.is_disconnected():  # The reader has gone on while this waited.
                return Response(status_code=400)
            with awaited():
                return await page(visit)

    return answer


async def _news(visit: Visit) -> Response:
    """Answer once the pages of this workspace are no longer at the revision that the browser has."""
    site, request = visit.site, visit.request
    known = number("after", request.query_params.get("after", "0"))
    await site.news.until(lambda: site.news.revision(visit.topics) != known, _NEWS_SECONDS)
    _, view = await site.view(request.path_params.get("workspace"))
    needs = [need._asdict() for need in site.needs()]
    return JSONResponse({"revision": site.news.revision(visit.topics), "session": view.session.id, "needs": needs})


def _endpoint(site: Site, answer: _Answer) -> Callable[[Request], Awaitable[Response]]:
    async def endpoint(request: Request) -> Response:
        base, view = "", None
        try:
            if request.method == "POST":
                await request.body()  # A body that is too large is Starlette's to refuse, so it is read out here.
        except ClientDisconnect:
            log.info("A browser left in the middle of a request")
            return Response(status_code=400)
        try:
            base, view = await site.view(request.path_params.get("workspace"))
            return await answer(Visit(request, site, base, view))
        except Exception as failure:
            # A reset closes the session under the requests that are using it.
            error = explained(failure) if view is None or view is site.views.get(base) else NotOpenError()
            if error is None:
                log.exception("A bug in the web view")
                return PlainTextResponse("That failed with a bug in diffwalker. The log has the details.", 500)
            return await _refusal(request, base, error)

    return endpoint


async def _refusal(request: Request, base: str, error: WalkError) -> Response:
    """An error as a response: a page if the browser asked for one, and otherwise a sentence for our script."""
    status = _STATUSES.get(type(error), 409)
    if "text/html" in request.headers.get("accept", ""):
        return HTMLResponse(await asyncio.to_thread(render, "error.html", error=error, base=base), status)
    return PlainTextResponse(str(error).encode(errors="backslashreplace"), status)


async def _static(request: Request) -> Response:
    """A script, style sheet or icon. Its address holds a digest of them all, so a browser may keep it for good."""
    name = request.path_params["name"]
    if (content := static_files().get(name)) is None:
        return PlainTextResponse("Not Found", 404)
    headers = {"Cache-Control": "max-age=31536000, immutable"}
    return Response(content, headers=headers, media_type=_STATIC_TYPES[posixpath.splitext(name)[1]])
