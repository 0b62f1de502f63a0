"""The action that commits: a preview with the message under it, and then the user's own git."""

from collections.abc import Sequence
from functools import partial

from diffwalker.base.errors import WalkError
from diffwalker.base.text import count, some_of
from diffwalker.history.selection import Selection
from diffwalker.model.changes import is_person
from diffwalker.operations import commit
from diffwalker.review.action import LISTS, Section
from diffwalker.review.controller import ReviewController
from diffwalker.review.diff_loader import PREVIEWED_FILES, preview_diffs
from diffwalker.review.state import CommitEditor, Offer, Preview
from diffwalker.review.targets import selection_at_cursor, selection_of_view

COMMIT = Section("Commit")

_MOST_NAMED = 5


@COMMIT.action(
    "commit", ["ctrl k"], "Preview committing these lines, hunk or row; in Unreviewed, all that is reviewed", LISTS
)
async def preview_commit(review: ReviewController) -> None:
    if review.state.overlay:
        return
    if not review.session.is_writer:
        raise WalkError("Only the pane that records can commit.", "`diffwalker commit` does it from a shell.")
    if review.state.is_committing:
        raise WalkError("The last commit is still under way.")
    await _preview(review, await _selections(review))


@COMMIT.action(
    "commit_more", ["ctrl r"], "In a commit: take the whole turn, the agent's work, or all instead", ("editor", "list")
)
async def widen_commit(review: ReviewController) -> None:
    """A commit's preview takes this key itself."""


async def _selections(review: ReviewController) -> list[Selection]:
    """What is at the cursor, and then what else the operator may mean."""
    state = review.state
    if state.scope.view == "unreviewed":
        return [Selection(reviewed=True)]
    found = [await selection_at_cursor(review)] if state.seq or (state.item and not state.in_feed) else []
    if state.item and not state.in_feed:
        found.append(await selection_of_view(review))
    seqs = state.file.delta.seqs if state.file else ()
    if change := await review.session.timeline.find(seqs[-1] if seqs else state.seq):
        agent, turn = change.attribution.agent, change.attribution.turn
        found += [Selection(turn=turn.number)] if turn else []
        found += [Selection(agent=state.name_of(agent))] if agent and not is_person(agent) else []
    return list(dict.fromkeys([*found, Selection(since=0)]))


async def _preview(
    review: ReviewController, selections: Sequence[Selection], with_guesses: bool = False, news: str = ""
) -> None:
    """Show the commit of the first selection. A key goes on to the next."""
    planning = commit.preview_commit(review.session, selections[0], guessed="include" if with_guesses else None)
    shown = await review.unless_stopped(planning)
    plan = shown.plan
    again = partial(_preview, review, selections)
    others = [*selections[1:], selections[0]]
    warnings = [*filter(None, [news]), *_warnings(shown, with_guesses)]
    offers = []
    if plan.guesses:
        words = "leave guesses out" if with_guesses else "include guesses"
        offers.append(Offer("suggest" if plan.steps else "guesses", words, partial(again, not with_guesses)))
    if plan.refusal and (needed := plan.refusal.instead):
        offers.append(Offer("commit", needed.words, partial(_preview, review, [needed, *selections[1:]])))
    if len(others) > 1:
        offers.append(Offer("commit_more", others[0].words, partial(_preview, review, others)))
    if not plan.steps:
        review.set_overlay(Preview(shown.title, shown.message, warnings, [], offers=offers))
        return
    deltas = plan.steps[0].deltas
    files = await preview_diffs(review.session, plan.bodies, [(delta, "") for delta in deltas])
    place, paths = plan.repository.branch or "a detached HEAD", some_of([delta.path for delta in deltas])
    about = f"On {place}: {paths}. The files on disk stay as they are."
    preview = Preview(shown.title, about, warnings, files, [delta.path for delta in deltas[PREVIEWED_FILES:]])
    preview.offers = offers
    _ask_for_message(review, selections, with_guesses, shown, preview)


def _ask_for_message(
    review: ReviewController,
    selections: Sequence[Selection],
    with_guesses: bool,
    shown: commit.CommitPreview,
    preview: Preview,
) -> None:
    """Open the editor under a preview. What is typed there is kept for the next time, until it is committed."""
    state = review.state
    editor = CommitEditor(preview, state.commit_messages.get(selections[0], shown.drafts[0]), state.check, shown.check)

    def keep() -> None:
        state.check = editor.check.strip()
        if editor.message != shown.drafts[0]:
            state.commit_messages[selections[0]] = editor.message

    async def confirm() -> None:
        if not editor.message.strip():
            review.set_overlay(editor)
            raise WalkError("Write a message first.")
        state.check, state.is_committing = editor.check.strip(), True
        review.say("Committing…")
        await review.start_and_wait_briefly(_commit(review, selections, with_guesses, shown.id, editor.message))

    editor.on_edit, preview.offers = keep, [Offer("send", "commit", confirm), *preview.offers]
    review.set_overlay(editor)


def _warnings(shown: commit.CommitPreview, with_guesses: bool) -> list[str]:
    warnings = list(shown.plan.warnings)
    if guesses := [f"{change.path} (change {change.seq}, {change.attribution.label})" for change in shown.plan.guesses]:
        warnings.append(f"{'With' if with_guesses else 'Without'} what is only a guess: {some_of(guesses)}.")
    flags = [f"⚑ {each.flag.path}: {each.flag.detail}" for each in shown.flags]
    threads = [f"Open thread on {note.target.place}: {note.body.strip().splitlines()[0]}" for note in shown.threads]
    for lines, what in ((flags, "flag"), (threads, "thread")):
        warnings += lines[:_MOST_NAMED]
        warnings += [f"and {count(len(lines) - _MOST_NAMED, f'more {what}')}"] if lines[_MOST_NAMED:] else []
    return warnings


async def _commit(
    review: ReviewController, selections: Sequence[Selection], with_guesses: bool, plan_id: str, message: str
) -> None:
    """Commit, and show how that went. Keys go on working, since a check or a hook can take minutes."""
    state, again = review.state, partial(_preview, review, selections, with_guesses)
    guessed: commit.Guessed = "include" if with_guesses else "skip"
    try:
        done = await commit.commit(
            review.session, selections[0], plan_id, [message], guessed=guessed, check=state.check
        )
    except WalkError as error:
        if state.overlay:  # The operator has gone on to something else, which a dialog must not interrupt.
            raise
        review.say("")
        if isinstance(error, commit.PlanChangedError):
            await again(error.cause)
        else:
            offers = [Offer("commit", "back to the message", again)]
            review.set_overlay(
                Preview("Nothing was committed", f"{error.cause}\n{error.remedy}", [], [], offers=offers)
            )
    else:
        state.commit_messages.pop(selections[0], None)
        if state.diff:
            state.diff.unmark()
        review.say(done.message)
    finally:
        state.is_committing = False
        review.changed()
