"""The `commit` command."""

import os
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from diffwalker.base.errors import UsageError, WalkError
from diffwalker.cli.guesses import Guessed, ask_about_guesses, can_ask
from diffwalker.cli.options import AsJson
from diffwalker.cli.output import print_result, say, warn
from diffwalker.cli.running import on_session
from diffwalker.cli.selecting import takes_selection

if TYPE_CHECKING:
    from pathlib import Path

    from diffwalker.commit.plan import Plan, Request, Step
    from diffwalker.history.selection import Selection
    from diffwalker.session.session import Session

_SCISSORS = "# ------------------------ >8 ------------------------"
_DRAFT_FILE = "DIFFWALKER_EDITMSG"


@takes_selection
def commit(
    typed: "Selection",
    each_turn: Annotated[bool, typer.Option("--each-turn", help="One commit for each turn, in order.")] = False,
    message: Annotated[
        list[str] | None, typer.Option("-m", "--message", metavar="TEXT", help="The message. Default: edit a draft.")
    ] = None,
    no_edit: Annotated[bool, typer.Option("--no-edit", help="Take the drafted message, prompts and all.")] = False,
    stage: Annotated[bool, typer.Option("--stage", help="Only add the selection to git's index.")] = False,
    check: Annotated[
        str | None,
        typer.Option("--check", metavar="COMMAND", help="Commit only if this passes on HEAD with the selection alone."),
    ] = None,
    guessed: Guessed = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the patch, and write nothing.")] = False,
    as_json: AsJson = False,
) -> None:
    """Commit what is reviewed, a turn, an agent's work or some lines, and leave the rest uncommitted.

    Example: diffwalker commit --by claude -m 'Support coupons'
    """
    if not (typed.names_changes or each_turn):
        raise UsageError(
            "Say what to commit.", "Give --reviewed, --turn N, --by AGENT, --each-turn, SEQS, or --since 0 for all."
        )
    if check is not None and not check.strip():
        raise UsageError("--check is empty.", "Give a command, as in --check 'make test'.")
    text = None if message is None else "\n\n".join(message)
    repeated = [*(["-m", text] if text else []), *(["--check", check] if check else [])]
    repeated += ["--no-edit"] * no_edit + ["--dry-run"] * dry_run

    async def work(session: "Session") -> None:
        from diffwalker.commit.plan import Request

        request = Request(typed.typed_in(os.getcwd(), session.handle.workspace), each_turn, stage, guessed)
        plan = await _plan(session, request, dry_run, repeated)
        if dry_run:
            await _print_plan(session, plan, text, as_json)
        else:
            await _commit(session, plan, text, no_edit, check, as_json)

    on_session(work, warn)


async def _plan(session: "Session", request: "Request", dry_run: bool, repeated: list[str]) -> "Plan":
    """A plan that can be carried out, once any question about guesses is answered. A refusal repeats some options."""
    from diffwalker.lifecycle.control import catch_up
    from diffwalker.lifecycle.requests import EDITS_MAY_BE_MISSING
    from diffwalker.operations.commit import plan_commit, refuse_unless_possible

    await catch_up(session.handle, EDITS_MAY_BE_MISSING)
    plan = await plan_commit(session, *request)
    if plan.asks:
        _list_guesses(plan)
        if dry_run or can_ask():
            choice = "skip" if dry_run else ask_about_guesses(len(plan.guesses), "Commit")
            plan = await plan_commit(session, *request._replace(guessed=choice))
    refuse_unless_possible(plan, *repeated)
    for warning in plan.warnings:
        warn(warning)
    return plan


async def _commit(
    session: "Session", plan: "Plan", message: str | None, no_edit: bool, check: str | None, as_json: bool
) -> None:
    from diffwalker.operations.commit import PartlyCommittedError, carry_out, drafted

    messages, editor = [message or ""] * len(plan.steps), None
    if message is None and not plan.request.stage:
        messages = (await drafted(session, plan)).drafts
        editor = None if no_edit else _editor(plan, required=not plan.request.each_turn)
    if editor:
        messages = [_edited(plan, step, draft, editor) for step, draft in zip(plan.steps, messages, strict=True)]
    try:
        done = await carry_out(session, plan, messages, check, attended=can_ask())
    except WalkError as error:
        if isinstance(error, PartlyCommittedError):
            print_result(error.done, as_json)
        if editor:
            _draft_file(plan).write_text(f"\n{_SCISSORS}\n".join(messages), errors="surrogateescape")
            warn(f"Your message is kept in {_draft_file(plan)}")
        raise
    for output in filter(None, (each.output for each in done.made)):
        warn(output)
    print_result(done, as_json)


def _list_guesses(plan: "Plan") -> None:
    from diffwalker.cli.log_output import change_line

    warn("Left out until you include them, since their author is only a guess:")
    for change in plan.guesses:
        warn(change_line(change))


async def _print_plan(session: "Session", plan: "Plan", message: str | None, as_json: bool) -> None:
    from diffwalker.cli.history_output import print_patch
    from diffwalker.operations.changes import PatchOf
    from diffwalker.operations.commit import drafted

    preview = await drafted(session, plan)
    if as_json:
        print_result(preview._replace(drafts=[message] * len(plan.steps)) if message else preview, as_json)
        return
    for step, draft in zip(plan.steps, preview.drafts, strict=True):
        if step.turn:
            say(f"# Turn {step.turn}: {draft.splitlines()[0]}")
        await print_patch(PatchOf(step.deltas, plan.bodies, hash_name=plan.repository.hash_name))


def _editor(plan: "Plan", required: bool) -> str | None:
    """The editor that git would open. With no terminal, only one that the operator has named."""
    from diffwalker.git.runner import GitError, users_git

    try:
        variables = {} if can_ask() else {"TERM": "dumb"}
        return os.fsdecode(users_git(plan.repository.root, "var", "GIT_EDITOR", variables=variables)).strip()
    except GitError:
        if not required:
            return None
        raise WalkError(
            "There is no editor to show the drafted message in, so nothing was committed.",
            "Give the message with -m, or take the draft, which quotes your prompts, with --no-edit.",
        ) from None


def _edited(plan: "Plan", step: "Step", draft: str, editor: str) -> str:
    import subprocess

    from diffwalker.base.text import visible
    from diffwalker.history.changeset import LETTERS

    file = _draft_file(plan)
    files = "".join(f"#   {LETTERS[delta.kind]} {visible(delta.path)}\n" for delta in step.deltas)
    advice = "# All from that line on is left out. An empty message commits nothing."
    file.write_text(f"{draft}\n{_SCISSORS}\n{advice}\n#\n{files}", encoding="utf-8", errors="surrogateescape")
    command = ["sh", "-c", f'{editor} "$@"', editor, str(file)]
    if subprocess.run(command, cwd=plan.repository.root, stdout=sys.stderr, check=False).returncode:
        raise WalkError(f"The editor `{editor}` failed, so nothing was committed.", "Give the message with -m.")
    text = file.read_text(encoding="utf-8-sig", errors="surrogateescape").partition(_SCISSORS)[0]
    file.unlink()
    if not text.strip():
        raise WalkError("The message is empty, so nothing was committed.")
    return text


def _draft_file(plan: "Plan") -> "Path":
    return plan.repository.git_dir / _DRAFT_FILE
