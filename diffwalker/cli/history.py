"""The commands that read the journal: `log`, `show`, `diff` and `blame`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from diffwalker.base.errors import UsageError
from diffwalker.cli.options import AsJson, Seq
from diffwalker.cli.output import warn
from diffwalker.cli.running import on_session, on_workspace


def log(
    after: Annotated[int, typer.Option("--after", metavar="SEQ", min=0, help="Only changes after this one.")] = 0,
    path: Annotated[str | None, typer.Option("--path", metavar="GLOB", help="Only files that match.")] = None,
    by: Annotated[str | None, typer.Option("--by", metavar="AGENT", help="Only this agent's changes.")] = None,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Keep printing changes as they come.")] = False,
    as_json: AsJson = False,
) -> None:
    """List the session's changes, oldest first.

    Example: diffwalker log --path 'src/*.py' --by codex --follow
    """
    from diffwalker.cli.history_output import print_log
    from diffwalker.history.filters import Filter

    on_workspace(lambda handle: print_log(handle, after, Filter(path, by), follow, as_json), show=warn)


def show(
    seq: Seq,
    before: Annotated[bool, typer.Option("--before", help="Print the file's exact bytes before the change.")] = False,
    after: Annotated[bool, typer.Option("--after", help="Print the file's exact bytes after the change.")] = False,
    as_json: AsJson = False,
) -> None:
    """Print one change as a patch.

    Example: diffwalker show 12 --before > old.py
    """
    if before + after + as_json > 1:
        raise UsageError("--before, --after and --json exclude each other.", "Give one of them.")
    from diffwalker.cli.history_output import print_change

    side: Literal["before", "after"] | None = None
    if before or after:
        side = "before" if before else "after"
    on_session(lambda session: print_change(session, seq, side, as_json))


def diff(
    since: Annotated[int, typer.Option("--since", metavar="SEQ", min=0, help="From just after this change.")] = 0,
    until: Annotated[int | None, typer.Option("--until", metavar="SEQ", min=0, help="Up to and with this one.")] = None,
    turn: Annotated[int | None, typer.Option("--turn", metavar="N", help="Only what this turn changed.")] = None,
    path: Annotated[str | None, typer.Option("--path", metavar="GLOB", help="Only files that match.")] = None,
    name_status: Annotated[bool, typer.Option("--name-status", help="List the files instead.")] = False,
    stat: Annotated[bool, typer.Option("--stat", help="List the files with their line counts instead.")] = False,
    as_json: AsJson = False,
) -> None:
    """Print the session's net change as a patch that `git apply` accepts.

    Example: diffwalker diff --since 40 | git apply -R
    """
    if stat and name_status:
        raise UsageError("--stat and --name-status exclude each other.", "Give one of them.")
    if until is not None and until < since:
        raise UsageError(f"--until {until} is before --since {since}.", "Swap them; `git apply -R` undoes a patch.")
    from diffwalker.cli.history_output import Form, print_net
    from diffwalker.history.timeline import Span

    form: Form = "patch"
    if as_json:
        form = "json"
    elif stat:
        form = "stat"
    elif name_status:
        form = "names"
    on_session(lambda session: print_net(session, Span(since, until, turn), path, form))


def blame(
    path: Annotated[Path, typer.Argument(metavar="PATH", help="A file in the workspace.")],
    agent_trace: Annotated[bool, typer.Option("--agent-trace", help="Print an Agent Trace 0.1.0 record.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show the change, the agent and the prompt behind each line of a file.

    Example: diffwalker blame src/app.py
    """
    from diffwalker.cli.history_output import print_blame

    on_session(lambda session: print_blame(session, path, agent_trace, as_json), warn)
