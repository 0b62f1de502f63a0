"""The routes, and what all of them share: the session, a limit on their number, and errors put into words."""

import asyncio
import logging
import posixpath
from collections.abc import Awaitable, Callable
from typing import Any

from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from diffwalker.base.errors import UsageError, WalkError
from diffwalker.base.explain_errors import explained
from diffwalker.model.notes import MAX_NOTE_BYTES
from diffwalker.review.state import VIEWS
from diffwalker.web import actions, pages
from diffwalker.web.address import number
from diffwalker.web.rendering import render, static_files
from diffwalker.web.site import NotOpenError, OutOfDateError, SessionView, Site

log = logging.getLogger(__name__)

MAX_BODY_BYTES = 8 * MAX_NOTE_BYTES  # JSON can take six bytes for one.

_NEWS_SECONDS = 20.0
_STATIC_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}

_Endpoint = Callable[[Request], Awaitable[Response]]

_PAGES: dict[str, Callable[[pages.Visit], Awaitable[Response]]] = {
    "/": pages.start,
    **{f"/{view}": pages.scope for view in VIEWS},
    "/file/{seq}": pages.file,
    "/notes": pages.notes,
    "/notes/{id}": pages.since_note,
    "/flags": pages.flags,
    "/next-flag/{view}": pages.flag_after,
    "/board": pages.board,
    "/undo": pages.undo,
    "/diff/{key}": pages.diff,
    "/image/{key}/{side}": pages.image,
}


def build_app(site: Site) -> Starlette:
    """The application, without its guards."""

    def reading(page: Callable[[pages.Visit], Awaitable[Response]]) -> _Endpoint:
        async def answer(request: Request, served: SessionView) -> Response:
            async with site.paced():
                if await request.is_disconnected():  # The reader has gone on while this waited.
                    return Response(status_code=400)
                return await page(pages.Visit(request, site, served))

        return _endpoint(site, answer)

    def writing(action: Callable[[SessionView, actions.Fields], Awaitable[dict[str, Any]]]) -> _Endpoint:
        async def answer(request: Request, served: SessionView) -> Response:
            result = await action(served, actions.Fields(await request.body()))
            site.news.announce()
            return JSONResponse(result)

        return _endpoint(site, answer)

    async def news(request: Request, _: SessionView) -> Response:
        await site.news.wait(number("after", request.query_params.get("after", "0")), _NEWS_SECONDS)
        return JSONResponse({"revision": site.news.revision, "session": (await site.served()).session.id})

    routes = [
        *(Route(path, reading(page)) for path, page in _PAGES.items()),
        *(Route(path, writing(action), methods=["POST"]) for path, action in actions.ACTIONS.items()),
        Route("/news", _endpoint(site, news)),
        Route("/static/{name}", _static),
    ]
    app = Starlette(routes=routes, max_body_size=MAX_BODY_BYTES)
    app.router.redirect_slashes = False
    return app


def _endpoint(site: Site, answer: Callable[[Request, SessionView], Awaitable[Response]]) -> _Endpoint:
    async def endpoint(request: Request) -> Response:
        served = None
        try:
            if request.method == "POST":
                await request.body()  # A body that is too large is Starlette's to refuse, so it is read out here.
        except ClientDisconnect:
            log.info("A browser left in the middle of a request")
            return Response(status_code=400)
        try:
            served = await site.served()
            return await answer(request, served)
        except Exception as failure:
            # A reset closes the session under the requests that are using it.
            error = explained(failure) if served is site.current else NotOpenError()
            if error is None:
                log.exception("A bug in the web view")
                return PlainTextResponse("That failed with a bug in diffwalker. The log has the details.", 500)
            return await _refusal(request, error)

    return endpoint


async def _refusal(request: Request, error: WalkError) -> Response:
    """An error as a response: a page if the browser asked for one, and otherwise a sentence for our script."""
    status = {UsageError: 400, OutOfDateError: 410, NotOpenError: 503}.get(type(error), 409)
    if "text/html" in request.headers.get("accept", ""):
        return HTMLResponse(await asyncio.to_thread(render, "error.html", error=error), status)
    return PlainTextResponse(str(error).encode(errors="backslashreplace"), status)


async def _static(request: Request) -> Response:
    name = request.path_params["name"]
    content = (await asyncio.to_thread(static_files)).get(name)
    if content is None:
        return PlainTextResponse("Not Found", 404)
    return Response(content, media_type=_STATIC_TYPES[posixpath.splitext(name)[1]])
