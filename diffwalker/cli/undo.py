"""The commands that go back to earlier states: `undo`, `redo`, `restore`, `export` and `bisect`."""

import os
import sys
from collections.abc import Awaitable, Callable
from functools import partial as bound
from typing import TYPE_CHECKING, Annotated

import typer

from diffwalker.base.errors import UsageError, WalkError
from diffwalker.base.text import count, visible
from diffwalker.cli.guesses import Guessed, ask_about_guesses, can_ask
from diffwalker.cli.options import AsJson, Seq
from diffwalker.cli.output import emit, print_result, say, warn
from diffwalker.cli.running import on_session
from diffwalker.cli.selecting import takes_selection

if TYPE_CHECKING:
    from diffwalker.history.selection import Selection
    from diffwalker.session.session import Session
    from diffwalker.undo.apply import Outcome
    from diffwalker.undo.plan import Plan

DryRun = Annotated[bool, typer.Option("--dry-run", help="Print the plan, and write nothing.")]
Partial = Annotated[bool, typer.Option("--partial", help="Do the files that can be done, and leave the others.")]


@takes_selection
def undo(
    typed: "Selection",
    guessed: Guessed = None,
    dry_run: DryRun = False,
    partial: Partial = False,
    as_json: AsJson = False,
) -> None:
    """Take out some lines, a change, a turn or an agent's work, and keep every other edit.

    Example: diffwalker undo --turn 2 --dry-run
    """
    if not typed.names_changes:
        raise UsageError("Say what to undo.", "Give SEQS, --turn N, --by AGENT, --since SEQ or --reviewed.")
    from diffwalker.operations import undo as operations

    async def work(session: "Session") -> None:
        selection = typed.typed_in(os.getcwd(), session.handle.workspace)
        preview, apply = bound(operations.preview_undo, session, selection), bound(operations.undo, session, selection)
        choice, plan_id = guessed, None
        if dry_run:
            await _preview(session, bound(preview, guessed), partial, as_json)
            return
        if guessed is None and (typed.turn, typed.agent) != (None, None) and can_ask():
            choice, plan_id = await _ask(session, preview, partial)
        await _apply(session, bound(apply, plan_id, choice, partial), as_json)

    on_session(work, warn)


def redo(dry_run: DryRun = False, partial: Partial = False, as_json: AsJson = False) -> None:
    """Take back the latest undo or restore. Run it again for the one before.

    Example: diffwalker redo
    """
    from diffwalker.operations import undo as operations

    if dry_run:
        on_session(lambda session: _preview(session, bound(operations.preview_redo, session), partial, as_json), warn)
    else:
        on_session(lambda session: _apply(session, bound(operations.redo, session, None, partial), as_json), warn)


def restore(
    seq: Seq,
    after: Annotated[bool, typer.Option("--after", help="As it was after the change, not before.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Overwrite unrecorded content, keeping a copy.")] = False,
) -> None:
    """Put a whole file back as it was before a change, dropping its later changes.

    Example: diffwalker restore 4
    """
    from diffwalker.lifecycle.control import recording
    from diffwalker.operations import undo as operations

    async def work(session: "Session") -> None:
        # Before anything is recorded, so that an edit which the operator has not seen in the history is refused.
        plan = await operations.preview_restore(session, seq, after, force)
        plan.check(partial=False)
        async with recording(session.handle, catch_up_first=False):
            outcome = await operations.restore(session, seq, plan.id, after, force)
            for line in (*outcome.copy_lines(), *map(visible, outcome.lines()), outcome.summary, *plan.warnings):
                say(line)
        _check_complete(outcome)

    on_session(work, say)


def export(
    folder: Annotated[str, typer.Argument(metavar="DIR", help="A new or empty folder outside the workspace.")],
    at: Annotated[
        int | None, typer.Option("--at", metavar="SEQ", min=0, help="Just after this change; 0 for the start.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Write the workspace, as it stood after a change, to another folder.

    Example: diffwalker export ../before --at 3
    """
    from diffwalker.lifecycle.requests import EDITS_MAY_BE_MISSING, catch_up_if_recording
    from diffwalker.operations import export as operations

    async def work(session: "Session") -> operations.Export:
        if at is None:
            await catch_up_if_recording(session, EDITS_MAY_BE_MISSING)
        return await operations.export(session, folder, at)

    done = on_session(work, warn)
    print_result(done, as_json)
    for path, reason in done.missing.items():
        warn(f"{path} is missing: {reason}")
    if done.missing:
        raise WalkError(
            f"The copy lacks {count(len(done.missing), 'file')}.",
            "`max_track_bytes` and `keep_binary_bytes` decide what is kept.",
        )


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

    Example: diffwalker bisect -- grep -q 'return int' shop/pricing.py
    """
    from diffwalker.operations import bisect as operations

    async def work(session: "Session") -> None:
        folder = session.relative_path("", os.getcwd())
        folder = "" if folder.split("/")[0] in (".", "..") else folder
        print_result(await operations.bisect(session, command, good, bad, timeout, folder, link_ignored), as_json)

    on_session(work, warn)


async def _preview(session: "Session", preview: Callable[[], Awaitable["Plan"]], partial: bool, as_json: bool) -> None:
    """Print a plan, and fail as carrying it out would."""
    from diffwalker.lifecycle.control import catch_up
    from diffwalker.lifecycle.requests import EDITS_MAY_BE_MISSING

    await catch_up(session.handle, EDITS_MAY_BE_MISSING)
    plan = await preview()
    _print_steps(plan, plan, as_json)
    plan.check(partial)
    (warn if as_json else say)(f"{plan.message} Nothing was written.")


async def _ask(
    session: "Session", preview: Callable[[Guessed], Awaitable["Plan"]], partial: bool
) -> tuple[Guessed, str | None]:
    """What the operator wants done with the guesses, if there are any, and the id of the plan that they chose."""
    from diffwalker.lifecycle.control import catch_up
    from diffwalker.lifecycle.requests import EDITS_MAY_BE_MISSING

    await catch_up(session.handle, EDITS_MAY_BE_MISSING)
    plan = await preview(None)
    if not plan.asks:
        return None, None
    whole = await preview("include")
    if whole.blocked and not partial and plan.blocked:
        return "skip", None  # Either answer would be refused, so show why.
    for line in plan.lines():
        warn(visible(line))
    choice = ask_about_guesses(len(plan.guesses), "Undo")
    return choice, whole.id if choice == "include" else plan.id


async def _apply(session: "Session", apply: Callable[[], Awaitable["Outcome"]], as_json: bool) -> None:
    """Carry out an undo or a redo, see it recorded, and print what happened."""
    from diffwalker.lifecycle.control import recording
    from diffwalker.undo.plan import RefusedError

    try:
        async with recording(session.handle):
            outcome = await apply()
            _print_steps(outcome, outcome.plan, as_json)
            way_back = " `diffwalker redo` takes it back." if outcome.done and not outcome.plan.redoes else ""
            for line in (*outcome.copy_lines(), outcome.summary + way_back):
                (warn if as_json else say)(line)
    except RefusedError as refusal:
        steps = refusal.plan.steps
        is_said = len(steps) == 1 and steps[0].words in refusal.cause
        if as_json or refusal.plan.warnings or not (is_said and sys.stdout.isatty()):
            _print_steps(refusal.plan, refusal.plan, as_json)
        raise
    _check_complete(outcome)


def _print_steps(steps: "Plan | Outcome", plan: "Plan", as_json: bool) -> None:
    if as_json:
        for record in steps.records():
            emit(record)
    else:
        for line in steps.lines():
            say(visible(line))
    for warning in plan.warnings:
        warn(warning)


def _check_complete(outcome: "Outcome") -> None:
    if outcome.surprises:
        raise WalkError(
            f"{count(outcome.surprises, 'file')} could not be done as planned.",
            "Nothing is lost. Look at the lines above, and run the command again for what was left alone.",
        )
