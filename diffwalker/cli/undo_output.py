"""Running the commands of `cli/undo.py` on a session, and printing what they did."""

import os
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path

from diffwalker.base.errors import WalkError
from diffwalker.base.text import count, some_of, visible
from diffwalker.cli.history_output import origin_json, path_in_workspace
from diffwalker.cli.output import emit, say, warn
from diffwalker.lifecycle.control import EDITS_MAY_BE_MISSING, catch_up, catch_up_if_recording, recording
from diffwalker.operations.bisect import Command, bisect
from diffwalker.operations.export import export
from diffwalker.session.session import Session
from diffwalker.undo.apply import Outcome
from diffwalker.undo.plan import Plan, Step
from diffwalker.undo.service import apply_plan, blocked_error, plan_restore


async def run_plan(
    session: Session, make_plan: Callable[[], Awaitable[Plan]], dry_run: bool, partial: bool, as_json: bool
) -> None:
    """Make the plan of an undo or a redo, apply it unless this is a dry run, and print what happened."""
    async with recording(session.handle):
        plan = await make_plan()
        refused = bool(plan.blocked) and not partial
        outcome = None if dry_run or refused else await apply_plan(session, plan, partial)
    _print_steps([*outcome.done, *outcome.left_alone] if outcome else plan.steps, outcome, as_json)
    for warning in plan.warnings:
        warn(warning)
    if refused:
        raise blocked_error(plan)
    tell = warn if as_json else say
    if outcome is None:
        tell(f"{plan.title}: {count(len(plan.possible), 'file')} would change. Nothing was written.")
        return
    for path, copy in outcome.saved.items():
        tell(f"Kept a copy of {path} at {copy}")
    tell(f"{outcome.summary} `diffwalker redo` takes it back." if outcome.done and not plan.redoes else outcome.summary)
    _check_complete(plan, outcome)


async def run_restore(session: Session, seq: int, after: bool, force: bool) -> None:
    plan = await plan_restore(session, seq, after, force)
    if plan.blocked:
        raise blocked_error(plan)
    async with recording(session.handle, catch_up_first=False):
        outcome = await apply_plan(session, plan)
        for path, copy in outcome.saved.items():
            say(f"Kept a copy of {path} at {copy}")
        _print_steps([*outcome.done, *outcome.left_alone], outcome, as_json=False)
        for line in (outcome.summary, *plan.warnings):
            say(line)
    _check_complete(plan, outcome)


def _print_steps(steps: Sequence[Step], outcome: Outcome | None, as_json: bool) -> None:
    for step in steps:
        if not as_json:
            say(visible(f"{step.action:<11} {step.words}"))
            continue
        copy = outcome.saved.get(step.source or step.path) if outcome else None
        emit(
            {
                "path": step.path,
                "action": step.action,
                "from": step.source,
                "reason": step.reason,
                "changes": [change.seq for change in step.changes],
                "applied": outcome is not None and not step.is_blocked,
                "saved": copy and str(copy),
            }
        )


def _check_complete(plan: Plan, outcome: Outcome) -> None:
    if surprises := len(outcome.left_alone) - len(plan.blocked):
        raise WalkError(f"{count(surprises, 'file')} could not be done after all.", "Run the command again.")


async def run_export(session: Session, folder: Path, at: int | None, as_json: bool) -> None:
    if at is None:
        await catch_up_if_recording(session, EDITS_MAY_BE_MISSING)
    done = await export(session, folder, at)
    if as_json:
        emit({"folder": os.path.abspath(folder), "seq": done.seq, "files": done.files, "missing": list(done.missing)})
    else:
        when = f"after change {done.seq}" if done.seq else "at the baseline"
        say(f"Wrote {count(done.files, 'file')} to {folder}, as they were {when}.")
    for path, reason in done.missing.items():
        warn(f"{path} is missing: {reason}")
    if done.missing:
        raise WalkError(
            f"The copy lacks {count(len(done.missing), 'file')}.",
            "`max_blob_bytes` and `keep_binary_bytes` decide what is kept.",
        )


async def run_bisect(session: Session, command: Command, good: int, bad: int | None, as_json: bool) -> None:
    if bad is None:
        await catch_up(session.handle, EDITS_MAY_BE_MISSING)
    command = command._replace(folder=path_in_workspace(session, Path.cwd()) or "")
    suspects, batch, runs = await bisect(session, command, good, bad, warn)
    change, seqs = suspects[-1], [each.seq for each in suspects]
    if as_json:
        details = {"path": change.path, "runs": runs, "suspects": seqs, "batch": [each.seq for each in batch]}
        emit(origin_json(change) | details)
        return
    turn = change.attribution.turn
    prompt = f" in turn {turn.number}: {turn.title}".removesuffix(": ") if turn else ""
    say(f"Change {change.seq} is the first bad one: {change.path} {change.kind}, {change.attribution.label}{prompt}")
    if len(suspects) > 1:
        say(f"The command could not judge the states before it, so it may be any of {some_of(list(map(str, seqs)))}.")
    if len(batch) > 1:
        say(f"It was made together with changes {batch[0].seq}-{batch[-1].seq}, and may only work with those.")
    say(f"That took {count(runs, 'run')}.")
    say(f"`diffwalker show {change.seq}` prints the change, and `diffwalker undo {change.seq}` takes it out.")
