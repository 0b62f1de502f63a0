"""The `web` command."""

from typing import Annotated

import typer

from diffwalker.cli.options import AsJson, Folder, Room, StoreDir

Port = Annotated[
    int | None, typer.Option("--port", metavar="N", min=0, max=65535, help="Serve on this port. Default: a free one.")
]


def web(
    path: Folder = None, port: Port = None, room: Room = None, store: StoreDir = None, as_json: AsJson = False
) -> None:
    """Serve the review to a browser. It attaches to the running writer, or else records; it never clears a session.

    Example: diffwalker web --port 8420
    """
    from diffwalker.cli.headless import serve_web
    from diffwalker.lifecycle.locate import Launch

    serve_web(Launch(path, room, store, resume=True), port, as_json)
