"""The web server: its socket, its addresses and its limits. It runs on the caller's loop."""

import asyncio
import errno
import io
import ipaddress
import socket
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import cast
from urllib.parse import urlsplit

import segno
import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol

from diffwalker.base.errors import WalkError
from diffwalker.base.settings import Settings
from diffwalker.board.live import LiveBoard
from diffwalker.session.session import Session
from diffwalker.web.app import build_app
from diffwalker.web.guards import LOOPBACK_NAMES, Access, Guards
from diffwalker.web.rendering import opening_page
from diffwalker.web.site import Site

MOST_CONNECTIONS = 64

_LAST_WRITES_SECONDS = 2.0
_USUAL_PORTS = {"http": 80, "https": 443}


class WebServer:
    """A server that is listening. It has pages to give for as long as `show` runs."""

    def __init__(self, site: Site, access: Access, origin: str, public_origin: str | None, is_loopback: bool) -> None:
        self._site = site
        self._is_loopback = is_loopback
        self.url = f"{origin}/?token={access.token}"
        self.public_url = f"{public_origin}/?token={access.token}" if public_origin else None

    async def show(self, session: Session, start_board: Callable[[], LiveBoard], starts_at_board: bool = False) -> None:
        """Serve a session until cancelled. `start_board` gives this process's board, when a page first needs it."""
        await self._site.show(session, start_board, starts_at_board)

    @property
    def warning(self) -> str | None:
        if self._is_loopback:
            return None
        return "web_host is not a loopback address, so your code and the token cross the network unencrypted."

    def invitation(self) -> str:
        """The address to open. With a public name, that one too, and as a QR code for a phone."""
        lines = [
            f"The review is at {self.url}",
            "Whoever has that address can instruct your agents and change your files.",
        ]
        if self.warning:
            lines.append(self.warning)
        if self.public_url:
            code = io.StringIO()
            segno.make_qr(self.public_url, error="l").terminal(code, compact=True)
            lines += [f"Through your tunnel: {self.public_url}", code.getvalue()]
        return "\n".join(lines)


@asynccontextmanager
async def serving(settings: Settings, port: int | None = None) -> AsyncIterator[WebServer]:
    """Listen for the length of a block, by default on any free port. Bad settings and a port in use raise at once."""
    public_origin = _public_origin(settings.web_public_url)
    await asyncio.to_thread(opening_page)  # Read now, since the guards answer with it on the loop.
    with await asyncio.to_thread(_listen, settings.web_host, port or 0) as listener:
        host, port = listener.getsockname()[:2]
        address = ipaddress.ip_address(host)
        names = list(LOOPBACK_NAMES)
        if not address.is_unspecified:
            names = [host, settings.web_host, *names]
        origins = [_origin("http", name, port) for name in names]
        access = Access([*origins, public_origin] if public_origin else origins)
        site = Site(settings, access)
        config = uvicorn.Config(
            Guards(build_app(site), access),
            http=_Connection,
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,  # It would hold the token.
            proxy_headers=False,
            server_header=False,
            backlog=MOST_CONNECTIONS,
        )
        # `Server.serve` would take over the signals, and wake the loop ten times a second.
        server = uvicorn.Server(config)
        config.load()
        server.lifespan = config.lifespan_class(config)
        await server.startup([listener])
        try:
            yield WebServer(site, access, origins[0], public_origin, address.is_loopback)
        finally:
            site.close()
            await _stop(server)


async def _stop(server: uvicorn.Server) -> None:
    for listening in server.servers:
        listening.close()
    state = server.server_state
    if state.tasks:
        await asyncio.wait(state.tasks, timeout=_LAST_WRITES_SECONDS)
    for connection in list(state.connections):
        connection.transport.abort()
    for task in list(state.tasks):
        task.cancel()


class _Connection(H11Protocol):
    """A connection that makes room for itself, so that stalled clients can neither pile up nor keep others out."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self._answered_at = time.monotonic()
        if len(self.connections) >= MOST_CONNECTIONS:
            stalest = min(cast(set[_Connection], self.connections), key=lambda each: each._answered_at)
            self.connections.discard(stalest)
            stalest.transport.abort()
        super().connection_made(transport)

    def on_response_complete(self) -> None:
        self._answered_at = time.monotonic()
        super().on_response_complete()


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise WalkError(f"Port {port} is in use.", "Name another with --port, or leave that out.") from error
        if error.errno == errno.EACCES:
            raise WalkError(f"Port {port} is not open to this user.", "Name one above 1023.") from error
        cause = f"Cannot listen on {host}: {error.strerror}."
        raise WalkError(cause, "Set web_host in watch.toml to an address of this machine.") from error
    # Asyncio sets this only on sockets that it made. Without it, each response's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _public_origin(url: str | None) -> str | None:
    if url is None:
        return None
    error = WalkError(
        f"web_public_url is `{url}`, which is not the address of a site.",
        'Give a scheme and a name with no path, such as "https://name.example".',
    )
    try:
        parts = urlsplit(url)
        port = parts.port
    except ValueError:
        raise error from None
    if parts.scheme not in _USUAL_PORTS or not parts.hostname or parts.path.strip("/") or parts.query:
        raise error
    return _origin(parts.scheme, parts.hostname, port)


def _origin(scheme: str, host: str, port: int | None) -> str:
    """An origin, as a browser writes it."""
    name = f"[{host}]" if ":" in host else host.lower()
    return f"{scheme}://{name}" if port in (None, _USUAL_PORTS[scheme]) else f"{scheme}://{name}:{port}"
