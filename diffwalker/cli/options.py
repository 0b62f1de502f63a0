"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

import typer

Folder = Annotated[Path | None, typer.Argument(metavar="PATH", help="The folder to watch. Default: this one.")]
Room = Annotated[str | None, typer.Option("--room", metavar="ID", help="A Talking Stick room.")]
StoreDir = Annotated[Path | None, typer.Option("--store", metavar="DIR", help="Keep the session's history here.")]
Resume = Annotated[bool, typer.Option("--resume", help="Go on with the previous session instead of clearing it.")]
Archive = Annotated[Path | None, typer.Option("--archive", metavar="FILE", help="First save the session as a .tar.gz.")]
Force = Annotated[bool, typer.Option("--force", help="Reset even if that drops notes not yet delivered.")]
Base = Annotated[
    str | None,
    typer.Option("--base", metavar="REV", help="Start with the commits and edits made since the merge base with REV."),
]
AllWorktrees = Annotated[bool, typer.Option("--all", help="Every worktree of this repository. Nothing is reset.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, one object a line.")]
Seq = Annotated[int, typer.Argument(metavar="SEQ", min=1, help="A change's number, as `diffwalker log` shows it.")]
NoteIdArgument = Annotated[str, typer.Argument(metavar="ID", help="The note's id, or the start of it.")]

# The parts of a selection.
Seqs = Annotated[str | None, typer.Argument(metavar="SEQS", help="A change, or several: 12-20 or 3,12.")]
Lines = Annotated[str | None, typer.Option("--lines", metavar="A-B", help="Only these lines, as the change left them.")]
OldLines = Annotated[str | None, typer.Option("--old-lines", metavar="A-B", help="Only these lines that it removed.")]
OfTurn = Annotated[int | None, typer.Option("--turn", metavar="N", help="All that this turn changed.")]
ByAgent = Annotated[str | None, typer.Option("--by", "--agent", metavar="AGENT", help="All that this agent changed.")]
Since = Annotated[int | None, typer.Option("--since", metavar="SEQ", min=0, help="All after this change; 0 for all.")]
Reviewed = Annotated[bool, typer.Option("--reviewed", help="All that you have marked reviewed.")]
PathGlob = Annotated[str | None, typer.Option("--path", metavar="GLOB", help="Only files that match.")]
Definition = Annotated[str | None, typer.Option("--definition", metavar="NAME", help="Only this function or class.")]

# The parts of what a note is about.
Place = Annotated[str, typer.Argument(metavar="SEQ|PATH[:LINE[-LINE]]", help="A change, or a file as it is now.")]
NotedLines = Annotated[str | None, typer.Option("--lines", metavar="A-B", help="Default: the whole change.")]
NotedSide = Annotated[
    Literal["before", "after"] | None,
    typer.Option("--side", help="Which side the lines are on. Default: after, unless the file was deleted."),
]


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"diffwalker {version('diffwalker')}")
        raise typer.Exit


ShowVersion = Annotated[
    bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
]
