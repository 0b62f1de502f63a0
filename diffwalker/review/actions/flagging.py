"""Actions on flags: going to the next, turning one into a note, and dismissing one."""

from diffwalker.base.errors import WalkError
from diffwalker.flags.flag import RecordedFlag
from diffwalker.history.quoting import target_for
from diffwalker.operations import flags
from diffwalker.operations.notes import Opened
from diffwalker.review.action import Section
from diffwalker.review.controller import ReviewController
from diffwalker.review.diff_cursor import DiffRows, LinePosition
from diffwalker.review.targets import selected_file

FLAGS = Section("Flags")


@FLAGS.action("next_flag", ["!"], "Go to the next flag", of_the_list=True)
async def next_flag(review: ReviewController) -> None:
    state = review.state
    deltas = None if state.in_feed else state.tree.outline.in_order
    message, found, delta = await review.flags.next_flag(deltas, state.flag.id if state.flag else "")
    review.say(message)
    if found is None:
        return
    state.flag, state.flag_named_at = found, None
    if delta:
        state.tree.select(delta.path)
        state.show_selection()
    elif found.seq is not None:
        await review.go_to_change(found.seq)
    else:
        state.flag_named_at = state.seq or 0
        return
    await review.wait_for_diff()
    state.in_diff = True
    if state.diff and state.file and (position := state.file.position_of(found.flag)):
        state.diff.go_to(position)
    review.say(message)


@FLAGS.action("note_flag", ["C"], "Write a note from this flag")
async def note_flag(review: ReviewController) -> None:
    file, flag = selected_file(review), selected_flag(review).flag
    position = file.position_of(flag)
    lines = (position.line + 1, position.line + 1) if position else None
    target = target_for(file.delta, file.loaded.document, flag.side, lines, review.state.scope.name)
    draft = review.session.notes.new_draft(target, f"{flag.detail}. ")
    review.edit_note(Opened(draft))
    review.autosave.keep(draft)


@FLAGS.action("dismiss_flag", ["I"], "Dismiss this flag, or bring it back")
async def dismiss_flag(review: ReviewController) -> None:
    index, found = review.state.flags, selected_flag(review, with_no_diff=True)
    dismissing = not index.is_dismissed(found.flag)
    review.state.flag = found
    await flags.dismiss_flag(review.session, found.flag, dismissing)
    await review.reload_marks()
    review.say(f"Dismissed; {len(index.open)} left." if dismissing else "The flag is back.")


def selected_flag(review: ReviewController, with_no_diff: bool = False) -> RecordedFlag:
    """The flag on the cursor's line, or else the one gone to last, or else the file's first on screen."""
    state, current = review.state, review.state.flag
    if with_no_diff and current and state.in_feed and state.flag_named_at == (state.seq or 0):
        return current
    here = state.flags_of(state.file.delta) if state.file else []
    if state.file is None or state.diff is None or not here:
        raise WalkError("There is no flag here.", f"Press {review.keymap.label('next_flag')} to go to the next.")
    review.fit()
    file, diff = state.file, state.diff
    rows = {each: diff.start_of(file) + _row_of(file, file.position_of(each.flag)) for each in here}
    in_view = [each for each in here if diff.top <= rows[each] <= diff.bottom or each.flag.line is None]
    if not in_view:
        raise WalkError("No flag is in view.", f"Press {review.keymap.label('next_flag')} to go to the next.")

    def rank(each: RecordedFlag) -> tuple[bool, bool, bool]:
        is_current = current is not None and each.is_same(current)
        is_under_cursor = state.in_diff and (rows[each] == diff.cursor or (is_current and each.flag.line is None))
        return is_under_cursor, is_current, state.flags.is_open(each)

    return max(in_view, key=rank)


def _row_of(file: DiffRows, position: LinePosition | None) -> int:
    return (file.row_of(position.side, position.line) if position else 0) or 0
