"""The `watch` commands: running and tending a session with no screen."""

from pathlib import Path
from typing import Annotated

import typer

from diffwalker.cli.options import Archive, AsJson, Folder, Force, Resume, Room, StoreDir

app = typer.Typer(
    help="Record without a screen, and tend sessions.\n\nExample: diffwalker watch start --background",
    no_args_is_help=True,
)


@app.command()
def start(
    path: Folder = None,
    room: Room = None,
    store: StoreDir = None,
    resume: Resume = False,
    archive: Archive = None,
    force: Force = False,
    background: Annotated[bool, typer.Option("--background", help="Detach once the baseline is captured.")] = False,
) -> None:
    """Record a folder until stopped. This clears its previous session, unless you resume it.

    Example: diffwalker watch start --resume --background
    """
    from diffwalker.cli.headless import start_watching
    from diffwalker.cli.launch import Launch

    start_watching(Launch(path, room, store, resume, archive, force), background)


@app.command()
def stop(room: Room = None, store: StoreDir = None) -> None:
    """Record what is pending, and stop the writer. The session is kept.

    Example: diffwalker watch stop
    """
    from diffwalker.cli import tending
    from diffwalker.cli.running import on_workspace

    on_workspace(tending.stop, room, store)


@app.command()
def restart(room: Room = None, store: StoreDir = None) -> None:
    """Start the writer again with the current settings, resuming its session.

    Example: diffwalker watch restart
    """
    from diffwalker.cli import tending
    from diffwalker.cli.headless import start_watching
    from diffwalker.cli.running import on_workspace

    if launch := on_workspace(tending.restart, room, store):
        start_watching(launch, background=True)


@app.command()
def reset(archive: Archive = None, force: Force = False, room: Room = None, store: StoreDir = None) -> None:
    """Clear the session and make this moment the baseline. A running writer goes on.

    Example: diffwalker watch reset --archive morning.tar.gz
    """
    from diffwalker.cli import tending
    from diffwalker.cli.running import on_workspace

    on_workspace(lambda handle: tending.reset(handle, archive, force), room, store)


@app.command()
def status(
    everywhere: Annotated[bool, typer.Option("--all", help="Every workspace that has a session.")] = False,
    room: Room = None,
    store: StoreDir = None,
    as_json: AsJson = False,
) -> None:
    """Say whether this folder is being recorded, by whom and into what.

    Example: diffwalker watch status --all --json
    """
    from diffwalker.cli.running import on_workspace
    from diffwalker.cli.status import print_status

    on_workspace(lambda handle: print_status(handle, everywhere, as_json), room, store)


@app.command()
def gc(
    stores: Annotated[bool, typer.Option("--stores", help="Remove what resets and dead writers left behind.")] = False,
    room: Room = None,
    store: StoreDir = None,
    as_json: AsJson = False,
) -> None:
    """Remove stored file bodies that no change refers to.

    Example: diffwalker watch gc --stores
    """
    from diffwalker.cli import tending
    from diffwalker.cli.running import on_workspace

    on_workspace(
        lambda handle: (tending.collect_stores if stores else tending.collect_blobs)(handle, as_json), room, store
    )


@app.command()
def archive(
    to: Annotated[Path, typer.Option("--to", metavar="FILE", help="The .tar.gz to write. It is never overwritten.")],
    room: Room = None,
    store: StoreDir = None,
    as_json: AsJson = False,
) -> None:
    """Save the session as one file that `walk --open` reviews anywhere. Recording goes on.

    Example: diffwalker watch archive --to session.tar.gz
    """
    from diffwalker.cli import tending
    from diffwalker.cli.running import on_workspace

    on_workspace(lambda handle: tending.archive(handle, to, as_json), room, store)
