"""Who may talk to the server. A page can instruct agents and write files, so every request passes through here."""

import hmac
import secrets
from collections.abc import Iterable
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from diffwalker.web.rendering import opening_page

TOKEN_HEADER = "X-Token"
LOOPBACK_NAMES = ("127.0.0.1", "localhost", "::1")

_NO_TOKEN = "Open the address that diffwalker printed. It is new each time the server starts."
_TUNNEL = "Through a tunnel or a proxy, set web_public_url to its address."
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
    """The origins that the server answers under, and its token, which lasts as long as it runs.

    There is no cookie, because a browser sends a host's cookies to all of its ports. Our script keeps the token in
    storage that only our origin can read, and sends it in a header.
    """

    def __init__(self, origins: Iterable[str]) -> None:
        self._origins = set(origins)
        self.token = secrets.token_urlsafe(24)

    def signed(self, path: str) -> str:
        """An address that gives this one path without the token. An `<img>` can send no header."""
        return f"{path}?signature={self.signature(path)}"

    def signature(self, path: str) -> str:
        return hmac.digest(self.token.encode(), path.encode(errors="replace"), "sha256").hex()

    def has_host(self, host: str) -> bool:
        """A loopback name counts with any port, since a forwarded port need not have our number."""
        name = host.rstrip("0123456789").removesuffix(":").strip("[]") if ":" in host else host
        return name in LOOPBACK_NAMES or host in (urlsplit(origin).netloc for origin in self._origins)

    def has_origin(self, origin: str | None, host: str) -> bool:
        is_loopback = host not in (urlsplit(known).netloc for known in self._origins)
        return origin in self._origins or (is_loopback and origin == f"http://{host}")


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
        """A refusal, or the empty page whose script asks again with the token. None for a request that may go on."""
        access, headers, path = self._access, request.headers, request.scope["path"]
        host = headers.get("host", "").lower()
        if not access.has_host(host):
            return _refusal(403, f"This server does not answer to that name. {_TUNNEL}")
        has_token = _same(headers.get(TOKEN_HEADER), access.token)
        if request.method not in ("GET", "HEAD"):
            if not has_token:
                return _refusal(401, _NO_TOKEN)
            if not access.has_origin(headers.get("origin"), host):
                return _refusal(403, f"Only this server's own pages may change anything. {_TUNNEL}")
            return None
        query = request.query_params
        if has_token or path.startswith("/static/") or _same(query.get("signature"), access.signature(path)):
            return None
        if TOKEN_HEADER in headers:
            return _refusal(401, _NO_TOKEN)
        if _same(query.get("token"), access.token):
            return HTMLResponse(opening_page())
        return HTMLResponse(opening_page(), 401, {"WWW-Authenticate": "Token"})


def _same(given: str | None, secret: str) -> bool:
    return given is not None and secrets.compare_digest(given.encode(errors="replace"), secret.encode())


def _refusal(status: int, reason: str) -> Response:
    return PlainTextResponse(reason, status_code=status, headers={"Connection": "close"})
