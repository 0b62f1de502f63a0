"""The commands that read the journal: `log`, `show` and `diff`."""

import os
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from diffwalker.base.errors import UsageError
from diffwalker.cli.options import AsJson, ByAgent, Definition, Lines, OfTurn, OldLines, PathGlob, Reviewed, Seq, Seqs
from diffwalker.cli.output import warn
from diffwalker.cli.running import on_session, on_workspace

if TYPE_CHECKING:
    from diffwalker.workspace.workspace import Workspace


def log(
    after: Annotated[int, typer.Option("--after", metavar="SEQ", min=0, help="Only changes after this one.")] = 0,
    path: PathGlob = None,
    by: Annotated[
        str | None, typer.Option("--by", "--agent", metavar="AGENT", help="Only this agent's changes.")
    ] = None,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Keep printing changes as they come.")] = False,
    as_json: AsJson = False,
) -> None:
    """List the session's changes, oldest first.

    Example: diffwalker log --path 'shop/*.py' --by codex
    """
    from diffwalker.cli.log_output import print_log
    from diffwalker.history.filters import Filter, from_folder

    async def work(handle: "Workspace") -> None:
        wanted = Filter(from_folder(path, os.getcwd(), str(handle.workspace)), by)
        await print_log(handle, after, wanted, follow, as_json)

    on_workspace(work, show=warn)


def show(
    seq: Seq,
    before: Annotated[bool, typer.Option("--before", help="Print the file's exact bytes before the change.")] = False,
    after: Annotated[bool, typer.Option("--after", help="Print the file's exact bytes after the change.")] = False,
    as_json: AsJson = False,
) -> None:
    """Print one change as a patch.

    Example: diffwalker show 2 --before > ../old.py
    """
    if before + after + as_json > 1:
        raise UsageError("--before, --after and --json exclude each other.", "Give one of them.")
    from diffwalker.cli.history_output import print_change

    side: Literal["before", "after"] | None = None
    if before or after:
        side = "before" if before else "after"
    on_session(lambda session: print_change(session, seq, side, as_json))


def diff(
    seqs: Seqs = None,
    since: Annotated[int, typer.Option("--since", metavar="SEQ", min=0, help="From just after this change.")] = 0,
    until: Annotated[int | None, typer.Option("--until", metavar="SEQ", min=0, help="Up to and with this one.")] = None,
    turn: OfTurn = None,
    by: ByAgent = None,
    reviewed: Reviewed = False,
    path: PathGlob = None,
    lines: Lines = None,
    old_lines: OldLines = None,
    definition: Definition = None,
    name_status: Annotated[bool, typer.Option("--name-status", help="List the files instead.")] = False,
    stat: Annotated[bool, typer.Option("--stat", help="List the files with their line counts instead.")] = False,
    as_json: AsJson = False,
) -> None:
    """Print the session's net change, or a turn's or an agent's lines, as a patch that `git apply` accepts.

    Example: diffwalker diff --by claude
    """
    if stat and name_status:
        raise UsageError("--stat and --name-status exclude each other.", "Give one of them.")
    if until is not None and until < since:
        raise UsageError(f"--until {until} is before --since {since}.", "Swap them; `git apply -R` undoes a patch.")
    from diffwalker.cli.history_output import Form, print_selection
    from diffwalker.history.selection import Selection

    narrowed = {"path": path, "lines": lines, "old_lines": old_lines, "definition": definition, "reviewed": reviewed}
    selection = Selection.from_options(seqs=seqs, since=since or None, until=until, turn=turn, by=by, **narrowed)
    form: Form = "patch"
    if as_json:
        form = "json"
    elif stat:
        form = "stat"
    elif name_status:
        form = "names"
    on_session(
        lambda session: print_selection(session, selection.typed_in(os.getcwd(), session.handle.workspace), form)
    )
