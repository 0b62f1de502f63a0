"""The `walk` command's options."""

from pathlib import Path
from typing import Annotated

import typer

from diffwalker.base.errors import UsageError
from diffwalker.cli.options import AllWorktrees, Archive, Base, Folder, Force, Resume, Room, ShowVersion, StoreDir
from diffwalker.cli.web import Port

Fresh = Annotated[bool, typer.Option("--fresh", help="Clear the previous session, even with `always_on`.")]


def walk(
    path: Folder = None,
    room: Room = None,
    store: StoreDir = None,
    resume: Resume = False,
    archive: Archive = None,
    force: Force = False,
    base: Base = None,
    all_worktrees: AllWorktrees = False,
    fresh: Fresh = False,
    eager: Annotated[bool, typer.Option("--eager", help="Show a change after a lull at once.")] = False,
    split: Annotated[bool, typer.Option("--split", help="Open in a new tmux pane beside this one.")] = False,
    review: Annotated[Path | None, typer.Option("--open", metavar="ARCHIVE", help="Review an archive.")] = None,
    web: Annotated[bool, typer.Option("--web", help="Also serve the review to a browser.")] = False,
    port: Port = None,
    _version: ShowVersion = False,
) -> None:
    """Show every edit in a folder as it happens.

    This clears the folder's previous session, unless you resume it or set `always_on`.

    Example: walk --resume
    """
    if review and (path or room or store or resume or archive or force or base or all_worktrees or fresh):
        raise UsageError("--open reviews an archive, which has no folder, room or store.", "Give it alone.")
    if port is not None and not web:
        raise UsageError("--port is the port of the web view.", "Add --web.")
    if web and review:
        raise UsageError("--web serves a live session, and --open reviews an archive.", "Leave one out.")
    web_port = (port or 0) if web else None
    from diffwalker.lifecycle.locate import Launch

    launch = Launch(path, room, store, resume, archive, force, base, all_worktrees, fresh)
    if split:
        from diffwalker.cli.split import open_beside

        open_beside(launch, eager, review, web_port)
        return
    from diffwalker.cli.pane import open_pane

    open_pane(launch, eager, review, web_port)
