"""Actions on flags: going to the next, turning one into a note, and dismissing one."""

from diffwalker.base.errors import WalkError
from diffwalker.flags.flag import RecordedFlag
from diffwalker.history.quoting import target_for
from diffwalker.operations.notes import Opened
from diffwalker.review.action import Section
from diffwalker.review.actions.marking import saved
from diffwalker.review.controller import ReviewController
from diffwalker.review.diff_cursor import DiffRows, LinePosition
from diffwalker.review.flag_loader import MOST_CHANGES, MOST_FILES
from diffwalker.review.targets import selected_file

FLAGS = Section("Flags")

_PATIENCE_SECONDS = 0.3


@FLAGS.action("next_flag", ["!"], "Go to the next flag", of_the_list=True)
async def next_flag(review: ReviewController) -> None:
    state, index = review.state, review.state.flags
    is_searching = not await review.flags.reporting.finished(_PATIENCE_SECONDS)
    if review.flags.problem:
        raise review.flags.problem
    onward = index.next_open(index.listed(None if state.in_feed else state.tree.outline.in_order), index.current)
    if onward is None:
        elsewhere = f"{review.keymap.label('changes')} has the session's {len(index.open):,}." if index.open else ""
        review.say(" ".join(filter(None, ["No flags here.", elsewhere, _limit(review, is_searching)])))
        return
    (delta, found), number, total = onward
    index.current, index.named_at = found, None
    said = f"Flag {number} of {total}."
    if delta:
        state.tree.select(delta.path)
        state.show_selection()
    elif found.seq is not None:
        await review.go_to_change(found.seq)
    else:
        index.named_at = state.seq or 0
        review.say(f"{said} {found.flag.path}: {found.flag.detail} {found.attribution.label}. It has no diff.")
        return
    await review.wait_for_diff()
    state.in_diff = True
    if state.diff and state.file and (position := state.file.position_of(found.flag)):
        state.diff.go_to(position)
    review.say(" ".join(filter(None, [said, _limit(review, is_searching)])))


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
    index.current = found
    await saved(review, await review.session.flags.dismiss(found.flag, dismissing))
    review.say(f"Dismissed; {len(index.open)} left." if dismissing else "The flag is back.")


def selected_flag(review: ReviewController, with_no_diff: bool = False) -> RecordedFlag:
    """The flag on the cursor's line, or else the one gone to last, or else the file's first on screen."""
    state, current = review.state, review.state.flags.current
    if with_no_diff and current and state.in_feed and state.flags.named_at == (state.seq or 0):
        return current
    flags = state.flags_of(state.file.delta) if state.file else []
    if state.file is None or state.diff is None or not flags:
        raise WalkError("There is no flag here.", f"Press {review.keymap.label('next_flag')} to go to the next.")
    review.fit()
    file, diff = state.file, state.diff
    rows = {each: diff.start_of(file) + _row_of(file, file.position_of(each.flag)) for each in flags}
    in_view = [each for each in flags if diff.top <= rows[each] <= diff.bottom or each.flag.line is None]
    if not in_view:
        raise WalkError("No flag is in view.", f"Press {review.keymap.label('next_flag')} to go to the next.")

    def rank(each: RecordedFlag) -> tuple[bool, bool, bool]:
        is_current = current is not None and each.is_same(current)
        is_under_cursor = state.in_diff and (rows[each] == diff.cursor or (is_current and each.flag.line is None))
        return is_under_cursor, is_current, state.flags.is_open(each)

    return max(in_view, key=rank)


def _row_of(file: DiffRows, position: LinePosition | None) -> int:
    return (file.row_of(position.side, position.line) if position else 0) or 0


def _limit(review: ReviewController, is_searching: bool) -> str:
    index = review.state.flags
    if is_searching:
        return "The search is still running."
    if index.files_left_out and not review.state.in_feed:
        return f"Only the {MOST_FILES:,} files changed last were searched; `diffwalker flags` searches all."
    if index.since and review.state.in_feed:
        return f"Only the last {MOST_CHANGES:,} changes were searched; `diffwalker flags` searches all."
    return ""
