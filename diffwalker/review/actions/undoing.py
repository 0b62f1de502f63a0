"""Actions that take changes back, always after a preview, and that show or correct who wrote which line."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from diffwalker.base.errors import WalkError
from diffwalker.base.text import count, some_of
from diffwalker.history.selection import Guessed, Selection
from diffwalker.model.changes import is_person, same_state
from diffwalker.operations import undo
from diffwalker.operations.credit import credit
from diffwalker.review.action import LISTS, Palette, Section, choice
from diffwalker.review.controller import ReviewController
from diffwalker.review.diff_cursor import DiffRows, LinePosition
from diffwalker.review.diff_loader import PREVIEWED_FILES, preview_diffs
from diffwalker.review.state import Offer, Preview
from diffwalker.review.targets import (
    files_of_row,
    selected_file,
    selection_at_cursor,
    selection_of,
    selection_of_view,
)

if TYPE_CHECKING:
    from diffwalker.undo.apply import Outcome
    from diffwalker.undo.plan import Plan, Step

    Apply = Callable[..., Awaitable[Outcome]]
    Offers = Callable[[Plan], Sequence[Offer]]

UNDO = Section("Undo")


@UNDO.action(
    "restore",
    ["U"],
    "Preview undoing these lines, hunk or row; again to undo",
    LISTS,
    irreversible=True,
    title="undo",
    synonyms="revert",
)
async def preview_undo(review: ReviewController) -> None:
    if review.state.overlay is None:
        await _plan_undo(review, _lost_work_selection(review) or await selection_at_cursor(review))


@UNDO.action(
    "restore_all",
    ["ctrl u"],
    "Preview undoing this row's whole turn, or all the listed files",
    of_the_list=True,
    title="undo all",
    synonyms="revert",
)
async def undo_everything_here(review: ReviewController) -> None:
    await _plan_undo(review, await selection_of_view(review))


@UNDO.action("redo", ["ctrl y"], "Preview taking back the last undo", of_the_list=True)
async def redo(review: ReviewController) -> None:
    await _preview(review, await undo.preview_redo(review.session), partial(undo.redo, review.session))


@UNDO.action("guesses", ["i"], "In a preview: include the guesses, or leave them out", ("list",), passive=True)
async def toggle_guesses(review: ReviewController) -> None:
    """A preview that has guesses takes this key itself."""
    review.say("There is no guess here.")


@UNDO.action(
    "credit", ["E"], "Say who really made this change: you, or an agent", title="correct author", synonyms="me"
)
async def correct_author(review: ReviewController) -> None:
    selection = await selection_of(review, await files_of_row(review))

    async def give_to(author: str) -> None:
        review.say((await credit(review.session, selection, author)).message)

    agents = sorted({name for agent, name in review.state.agent_names.items() if not is_person(agent)})
    choices = [choice("me", "That was me", partial(give_to, "me"))]
    choices += [choice(name, f"That was {name}", partial(give_to, name)) for name in agents]
    review.set_overlay(Palette(choices, title=f"Who made {selection.words}?"))


@UNDO.action("blame", ["B"], "Show or hide who wrote each line")
async def toggle_blame(review: ReviewController) -> None:
    review.state.blame = not review.state.blame
    await review.unless_stopped(review.diffs.annotate())
    if review.state.blame:
        review.say(f"{review.keymap.label('blame_jump')} goes to the change that wrote a line.")


@UNDO.action("blame_jump", ["J"], "Go to the change that wrote this line, or show its earlier prompt")
async def jump_to_author(review: ReviewController) -> None:
    file, diff = selected_file(review), review.state.diff
    position, document = diff.position() if diff else None, file.loaded.document
    if position is None or document is None:
        raise WalkError("There is no line under the cursor.")
    await review.unless_stopped(review.diffs.load_origins(file))
    origin = file.origin_of(position.side, position.line)
    if origin is None:
        raise WalkError("This line is as the session found it.")
    history = await review.session.line_history(file.delta.last.path, review.state.seq_shown(file, "after"))
    if origin.seq is None or history is None:
        when = time.strftime("%Y-%m-%d %H:%M", time.localtime(origin.at))
        review.set_overlay(Preview(f"Written {origin.label} in an earlier session, {when}", origin.prompt, [], []))
        return
    line = document.file_line(position.side, position.line)
    at = review.state.seq_shown(file, position.side)
    found = await asyncio.to_thread(history.follow, range(line, line + 1), at, origin.seq)
    await review.go_to_change(origin.seq, LinePosition("after", found.lines.start))
    review.state.in_diff = True


async def _plan_undo(review: ReviewController, selection: Selection, with_guesses: bool = False) -> None:
    guessed: Guessed = "include" if with_guesses else "skip"
    words = "leave guesses out" if with_guesses else "include guesses"
    other_way = Offer("guesses", words, partial(_plan_undo, review, selection, not with_guesses))
    await _preview(
        review,
        await review.unless_stopped(undo.preview_undo(review.session, selection, guessed)),
        partial(undo.undo, review.session, selection, guessed=guessed),
        lambda plan: [other_way] if plan.guessed or with_guesses else [],
    )


def _lost_work_selection(review: ReviewController) -> Selection | None:
    """The change that erased somebody's lines, while the operator is still at its flag."""
    state, current = review.state, review.state.flag
    if current is None or current.seq is None or current.flag.kind != "lost-work":
        return None
    if state.file is None or state.diff is None or state.diff.marked or not state.in_diff:
        return None
    flag = next((each.flag for each in state.flags_of(state.file.delta) if each.is_same(current)), None)
    if flag is None:
        return None
    line = state.file.position_of(flag)
    if line and state.diff.row(state.diff.cursor).line(line.side) != line.line:
        return None
    return Selection.of_changes([current.seq])


async def _preview(
    review: ReviewController, plan: "Plan", apply: "Apply", offers: "Offers" = lambda _: (), news: str = ""
) -> None:
    """Show a plan. `apply` is the operation that carries it out, given its id."""
    if not (plan.steps or plan.guessed):
        raise WalkError("There is nothing to undo: the files are already as they would be.", " ".join(plan.warnings))
    # A file that only moves has no lines to check, so it comes last.
    steps = sorted(plan.possible, key=lambda step: same_state(step.delta.before, step.delta.after))
    warnings = [news, *plan.warnings, *(f"Left alone: {step.words}." for step in plan.blocked)]
    if plan.unblocking_command:
        warnings.append(f"`{plan.unblocking_command}` takes out what blocks it too.")
    if plan.guessed:
        warnings.append(
            f"Left out, since the author is only a guess: {some_of([each.words for each in plan.guessed])}."
        )
    own = []
    if not review.session.is_writer:
        warnings.insert(0, "Only the pane that records can undo. The command is copied, to run in a shell.")
        review.frontend.copy(plan.command)
    elif steps:
        confirm = partial(_apply, review, plan.id, plan.command, apply, offers)
        own = [Offer("restore", f"apply to {count(len(steps), 'file')}", confirm)]
    preview = Preview(plan.title, plan.command, list(filter(None, warnings)), await _diffs(review, plan, steps))
    preview.rest = [f"{step.action} {step.words}" for step in steps[PREVIEWED_FILES:]]
    preview.left_out = await _diffs(review, plan, [step for step in plan.guessed if not step.is_blocked])
    preview.offers = [*own, *offers(plan)]
    review.set_overlay(preview)


async def _diffs(review: ReviewController, plan: "Plan", steps: Sequence["Step"]) -> list[DiffRows]:
    captioned = [(step.delta, step.words if step.words != step.path else "") for step in steps]
    return await preview_diffs(review.session, plan.bodies, captioned)


async def _apply(review: ReviewController, plan_id: str, command: str, apply: "Apply", offers: "Offers") -> None:
    """It takes no `Plan`, which an open preview would then keep in memory with all its changes."""
    from diffwalker.undo.plan import RefusedError  # Late, since most panes never undo.

    if not review.session.is_writer:
        raise WalkError("This pane no longer records, so nothing was undone.", f"Run `{command}`.")
    try:
        # The preview named the files that are left alone, so confirming it accepts that.
        outcome = await apply(plan_id=plan_id, partial=True)
    except RefusedError as refusal:
        await _preview(review, refusal.plan, apply, offers, refusal.cause)
        return
    if review.state.diff:
        review.state.diff.unmark()
    if review.state.in_feed:
        await review.go_live()
    review.say(f"{outcome.message} {review.keymap.label('redo')} takes it back.")
