"""The `context` commands: show which worktree, branch and TWS feature this is, and choose the feature."""

from collections.abc import Callable, Coroutine, Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from diffwalker.cli.output import emit, say
from diffwalker.cli.running import on_workspace
from diffwalker.context.records import Choice, Context

if TYPE_CHECKING:
    from diffwalker.context.tracker import ContextTracker

app = typer.Typer(add_completion=False, rich_markup_mode=None, name="context")

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
ExpectedRevision = Annotated[
    int | None,
    typer.Option("--expect-revision", metavar="N", min=0, help="Change nothing unless the context is at revision N."),
]


@app.callback(invoke_without_command=True)
def context(call: typer.Context, as_json: AsJson = False) -> None:
    """Say which worktree and branch this is.

    If you manage worktrees with TWS (Tessera Workspaces) and set `tws = true`, it also names their feature.

    Example: diffwalker context --json
    """
    if call.invoked_subcommand is None:
        show(call, as_json)


@app.command()
def show(call: typer.Context, as_json: AsJson = False) -> None:
    """Print the context. TWS is asked only if it never was on this branch.

    Example: diffwalker context show --json
    """
    _report(call, as_json, lambda tracker: tracker.current())


@app.command()
def refresh(call: typer.Context, as_json: AsJson = False) -> None:
    """Ask TWS again, then print the context.

    Example: diffwalker context refresh
    """
    _report(call, as_json, lambda tracker: tracker.refresh())


@app.command("set")
def set_feature(
    call: typer.Context,
    feature: Annotated[str, typer.Argument(metavar="FEATURE", help="A feature of this TWS workspace.")],
    expected_revision: ExpectedRevision = None,
    as_json: AsJson = False,
) -> None:
    """Tie this checkout to a TWS feature, whatever its branch.

    Example: diffwalker context set billing
    """
    _report(call, as_json, lambda tracker: tracker.choose(Choice("set", feature), expected_revision))


@app.command()
def clear(call: typer.Context, expected_revision: ExpectedRevision = None, as_json: AsJson = False) -> None:
    """Show no TWS feature for this checkout until `auto` or `set`.

    Example: diffwalker context clear
    """
    _report(call, as_json, lambda tracker: tracker.choose(Choice("clear"), expected_revision))


@app.command()
def auto(call: typer.Context, expected_revision: ExpectedRevision = None, as_json: AsJson = False) -> None:
    """Undo `set` or `clear`, and find the feature from the path and branch again.

    Example: diffwalker context auto
    """
    _report(call, as_json, lambda tracker: tracker.choose(Choice("auto"), expected_revision))


def _report(
    call: typer.Context, as_json: bool, action: Callable[["ContextTracker"], Coroutine[None, None, Context]]
) -> None:
    found = on_workspace(lambda handle: action(handle.context_tracker()))[0]
    # `context --json refresh` means the same as `context refresh --json`.
    if as_json or (call.parent is not None and call.parent.params.get("as_json")):
        emit(found.as_json())
    elif found.worktree is None:
        say("This folder is not in a git checkout, so it has no branch or feature.")
    else:
        say("\n".join(f"{name:<10} {value}" for name, value in _facts(found) if value))


def _facts(found: Context) -> Iterator[tuple[str, str | None]]:
    yield "worktree", found.worktree
    yield "branch", found.head
    yield "tws", f"{found.state}: {found.detail}" if found.detail else found.state
    yield "workspace", found.workspace
    yield "feature", f"{found.feature} (chosen)" if found.choice == "set" else found.feature
    yield "node", found.node
    for candidate in found.candidates:
        yield "candidate", str(candidate)
    yield "confirmed", found.confirmed_at
    yield "revision", str(found.revision)
