"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Folder = Annotated[Path | None, typer.Argument(metavar="PATH", help="The folder to watch. Default: this one.")]
Room = Annotated[str | None, typer.Option("--room", metavar="ID", help="A Talking Stick room.")]
StoreDir = Annotated[Path | None, typer.Option("--store", metavar="DIR", help="Keep the session's store here.")]
Resume = Annotated[bool, typer.Option("--resume", help="Go on with the previous session instead of clearing it.")]
Archive = Annotated[Path | None, typer.Option("--archive", metavar="FILE", help="First save the session as a .tar.gz.")]
Force = Annotated[bool, typer.Option("--force", help="Reset even if that drops annotations not yet delivered.")]
Base = Annotated[
    str | None,
    typer.Option("--base", metavar="REV", help="Start with the commits and edits made since the merge base with REV."),
]
AllWorktrees = Annotated[bool, typer.Option("--all", help="Every worktree of this repository. Nothing is reset.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, one object a line.")]
Seq = Annotated[int, typer.Argument(metavar="SEQ", min=1, help="A change's number, as `diffwalker log` shows it.")]


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"diffwalker {version('diffwalker')}")
        raise typer.Exit


ShowVersion = Annotated[
    bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
]
