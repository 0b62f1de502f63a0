"""The commands that go back to earlier states: `undo`, `redo`, `restore`, `export` and `bisect`."""

from pathlib import Path
from typing import Annotated

import typer

from diffwalker.base.errors import UsageError
from diffwalker.cli.options import AsJson, Seq
from diffwalker.cli.output import say, warn
from diffwalker.cli.running import on_session

DryRun = Annotated[bool, typer.Option("--dry-run", help="Print the plan, and write nothing.")]
Partial = Annotated[bool, typer.Option("--partial", help="Do the files that can be done, and leave the others.")]


def undo(
    seqs: Annotated[str | None, typer.Argument(metavar="[SEQ]", help="A change, or several: 12-20 or 3,12.")] = None,
    lines: Annotated[
        str | None, typer.Option("--lines", metavar="A-B", help="Only these lines, as the change left them.")
    ] = None,
    old_lines: Annotated[
        str | None, typer.Option("--old-lines", metavar="A-B", help="Bring back only these lines that it removed.")
    ] = None,
    turn: Annotated[int | None, typer.Option("--turn", metavar="N", help="All that this turn changed.")] = None,
    by: Annotated[str | None, typer.Option("--by", metavar="AGENT", help="All that this agent changed.")] = None,
    since: Annotated[
        int | None, typer.Option("--since", metavar="SEQ", min=0, help="All after this change; 0 for the session.")
    ] = None,
    path: Annotated[str | None, typer.Option("--path", metavar="GLOB", help="Only files that match.")] = None,
    dry_run: DryRun = False,
    partial: Partial = False,
    as_json: AsJson = False,
) -> None:
    """Take out some lines, a change, a turn or an agent's work, and keep every other edit.

    Example: diffwalker undo --turn 3 --dry-run
    """
    if sum(choice is not None for choice in (seqs, turn, by, since)) != 1 or "" in (by, path):
        raise UsageError("Say what to undo.", "Give exactly one of SEQ, --turn N, --by AGENT and --since SEQ.")
    from diffwalker.cli.undo_output import run_plan
    from diffwalker.history.selection import Selection, parse_lines, parse_seqs
    from diffwalker.undo.service import plan_undo

    new, old = (None if text is None else parse_lines(text) for text in (lines, old_lines))
    target = Selection(() if seqs is None else parse_seqs(seqs), turn, by, since, path, new, old)
    on_session(lambda session: run_plan(session, lambda: plan_undo(session, target), dry_run, partial, as_json), warn)


def redo(dry_run: DryRun = False, partial: Partial = False, as_json: AsJson = False) -> None:
    """Take back the latest undo or restore. Run it again for the one before.

    Example: diffwalker redo
    """
    from diffwalker.cli.undo_output import run_plan
    from diffwalker.undo.service import plan_redo

    on_session(lambda session: run_plan(session, lambda: plan_redo(session), dry_run, partial, as_json), warn)


def restore(
    seq: Seq,
    after: Annotated[bool, typer.Option("--after", help="As it was after the change, not before.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Overwrite unrecorded content, keeping a copy.")] = False,
) -> None:
    """Put a whole file back as it was before a change, dropping its later changes.

    Example: diffwalker restore 12
    """
    from diffwalker.cli.undo_output import run_restore

    on_session(lambda session: run_restore(session, seq, after, force), say)


def export(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder outside the workspace.")],
    at: Annotated[
        int | None, typer.Option("--at", metavar="SEQ", min=0, help="Just after this change; 0 for the baseline.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Write the workspace, as it stood after a change, to another folder.

    Example: diffwalker export ../before --at 40
    """
    from diffwalker.cli.undo_output import run_export

    on_session(lambda session: run_export(session, folder, at, as_json), warn)


def bisect(
    command: Annotated[list[str], typer.Argument(metavar="-- COMMAND…", help="Exits 0 if good, 125 if it cannot say.")],
    good: Annotated[int, typer.Option("--good", metavar="SEQ", min=0, help="It passed after this change.")] = 0,
    bad: Annotated[int | None, typer.Option("--bad", metavar="SEQ", min=0, help="It failed after this one.")] = None,
    timeout: Annotated[
        float, typer.Option("--timeout", metavar="SECONDS", min=0.01, help="A longer run counts as a failure.")
    ] = 300,
    link_ignored: Annotated[
        bool, typer.Option("--link-ignored", help="Link to ignored folders instead of copying them.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Find the change that broke a command, by running it on copies of the workspace.

    Example: diffwalker bisect -- pytest -x tests/test_cart.py
    """
    from diffwalker.cli.undo_output import run_bisect
    from diffwalker.operations.bisect import Command

    wanted = Command(command, timeout, link_ignored=link_ignored)
    on_session(lambda session: run_bisect(session, wanted, good, bad, as_json), warn)
