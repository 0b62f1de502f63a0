"""The `web` command."""

from typing import Annotated

import typer

from diffwalker.cli.options import AsJson, Folder, Room, StoreDir

Port = Annotated[
    int | None, typer.Option("--port", metavar="N", min=0, max=65535, help="Serve on this port. Default: a free one.")
]


def web(
    path: Folder = None,
    port: Port = None,
    all_worktrees: Annotated[bool, typer.Option("--all", help="Record every worktree, and open at the board.")] = False,
    room: Room = None,
    store: StoreDir = None,
    as_json: AsJson = False,
) -> None:
    """Review in a browser. It records unless another process does, and never clears a session.

    Example: diffwalker web --port 8420
    """
    import asyncio

    from diffwalker.cli.serving import serve
    from diffwalker.lifecycle.locate import Launch

    asyncio.run(serve(Launch(path, room, store, resume=True), port, all_worktrees, as_json))
