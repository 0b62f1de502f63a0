"""Who may talk to the server. A note becomes an instruction to an agent, so every request passes through here."""

import secrets
from collections.abc import Iterable
from urllib.parse import urlencode, urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

WRITE_KEY_HEADER = "X-Write-Key"

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Access:
    """The origins that the server answers under, and its secrets, which last as long as it runs.

    The `token` in the printed address is exchanged for a cookie and a write key. A browser sends a cookie to every
    port of a host, so another local server may see it. The write key stays in storage that only our origin can read.
    """

    def __init__(self, origins: Iterable[str], port: int) -> None:
        self.origins = {urlsplit(origin).netloc: origin for origin in origins}
        self.cookie_name = f"diffwalker-{port}"
        self.token = secrets.token_urlsafe(24)
        self.cookie = secrets.token_urlsafe(24)
        self.write_key = secrets.token_urlsafe(24)


class Guards:
    """Middleware that refuses what `Access` does not allow, and puts the security headers on every response."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app = app
        self._access = access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        answer = self._own_answer(Request(scope)) or self._app
        await answer(scope, receive, send_with_headers)

    def _own_answer(self, request: Request) -> Response | None:
        """A refusal, or the redirect that exchanges a token. None for a request that may go on."""
        access, headers = self._access, request.headers
        origin = access.origins.get(headers.get("host", "").lower())
        if origin is None:
            return _refusal(403, "This server does not answer to that name. Through a tunnel, set web_public_url.")
        is_write = request.method not in ("GET", "HEAD")
        if not is_write and _same(request.query_params.get("token"), access.token):
            return self._exchange(request, origin)
        if not _same(request.cookies.get(access.cookie_name), access.cookie):
            return _refusal(401, "Paste in the address that diffwalker printed. It is new each time the server starts.")
        if is_write and headers.get("origin") not in access.origins.values():
            return _refusal(403, "Only this server's own pages may change anything.")
        if is_write and not _same(headers.get(WRITE_KEY_HEADER), access.write_key):
            return _refusal(403, "This page may only read. To write, open the address that diffwalker printed.")
        return None

    def _exchange(self, request: Request, origin: str) -> Response:
        """Send the browser to the same page without the token. The page's script takes the key from the fragment."""
        query = urlencode([pair for pair in request.query_params.multi_items() if pair[0] != "token"])
        # With a second leading slash, the path would name another host.
        location = "/" + request.url.path.lstrip("/\\") + (f"?{query}" if query else "")
        response = RedirectResponse(f"{location}#key={self._access.write_key}", status_code=303)
        response.set_cookie(
            self._access.cookie_name,
            self._access.cookie,
            httponly=True,
            samesite="strict",
            secure=origin.startswith("https:"),
        )
        return response


def _same(given: str | None, secret: str) -> bool:
    return given is not None and secrets.compare_digest(given.encode(errors="replace"), secret.encode())


def _refusal(status: int, reason: str) -> Response:
    return PlainTextResponse(reason, status_code=status, headers={"Connection": "close"})
