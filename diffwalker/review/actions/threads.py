"""Actions that see a note through: going to it, checking what changed since, replying and resolving."""

from diffwalker.base.errors import WalkError
from diffwalker.history.wording import author_words
from diffwalker.model.notes import Draft, Note, NoteId
from diffwalker.operations import notes
from diffwalker.review.action import LISTS, Section
from diffwalker.review.actions.noting import go_to_note
from diffwalker.review.controller import ReviewController
from diffwalker.review.diff_cursor import DiffRows, Layout
from diffwalker.review.state import Preview
from diffwalker.review.targets import selected_note

THREADS = Section("Threads")


@THREADS.action("next_thread", ["T"], "Go to the next open thread", of_the_list=True)
async def next_thread(review: ReviewController) -> None:
    state = review.state
    threads = [note for note in state.sent_notes if note.is_open]
    if not threads:
        raise WalkError("No thread is open.")
    order = [note.id for note in state.sent_notes]
    passed = order[: order.index(state.thread_id) + 1] if state.thread_id in order else []
    note = next((note for note in threads if note.id not in passed), threads[0])
    state.thread_id = note.id
    if not await _show_in_changeset(review, note):
        await go_to_note(review, note)
    review.say(f"Thread {threads.index(note) + 1} of {len(threads)}.")


async def _show_in_changeset(review: ReviewController, note: Note) -> bool:
    """Put the cursor on a note's line, if the changeset that is listed shows it."""
    state, position = review.state, review.state.positions.get(note.id)
    if state.in_feed or position is None or not state.tree.select(position.path or note.target.path):
        return False
    state.show_selection()
    await review.wait_for_diff()
    lines = [line for each, line in state.file.notes if each.id == note.id] if state.file else []
    if state.diff and lines and lines[0]:
        state.diff.go_to(lines[0])
    state.in_diff = True
    return bool(lines)


@THREADS.action("since_note", ["D"], "Show what changed there since this note", LISTS)
async def show_since(review: ReviewController) -> None:
    if isinstance(review.state.overlay, Preview):
        review.set_overlay(None)
        return
    note = _thread(review)
    since = await review.session.notes.since(note)
    if since is None:
        raise WalkError("The file has not changed since this note.")
    file = DiffRows(since.delta, await review.session.diffs.load(since.delta, expanded=True), Layout(), titled=True)
    file.caption = f"since the note · last #{since.delta.last.seq} {author_words(since.delta.last.attribution)}"
    warnings = []
    if since.lines is not None and not file.keep_hunks_at(since.lines):
        warnings = ["The note's lines are as they were. The file changed only elsewhere:"]
    opening = note.body.strip().partition("\n")[0]
    review.set_overlay(Preview(f"Since the note on {note.target.place}", opening, warnings, [file]))


@THREADS.action("reply", ["c"], "Reply in this thread", LISTS)
async def reply(review: ReviewController) -> None:
    review.edit_note(await notes.open_reply(review.session, NoteId(_thread(review).id)))


@THREADS.action("resolve", ["X"], "Resolve this thread, or reopen it", LISTS)
async def resolve(review: ReviewController) -> None:
    note = _thread(review)
    await (notes.resolve if note.is_open else notes.reopen)(review.session, NoteId(note.id))
    await review.reload_notes()
    left = sum(each.is_open for each in review.state.sent_notes)
    if not note.is_open:
        review.say("Reopened.")
        return
    words = f"Resolved; {left} left." if left else "Resolved. No thread is open."
    if note.read_at is None and not (note.replies or note.from_agent):
        words += f" The agent may still get this note; {review.keymap.label('withdraw')} withdraws it."
    review.say(words)


@THREADS.action("withdraw", ["delete"], "Withdraw this note or draft, if it is unread", LISTS, irreversible=True)
async def withdraw(review: ReviewController) -> None:
    note = selected_note(review)
    # In a thread, what can still be taken back is the operator's last reply.
    last = note.replies[-1] if isinstance(note, Note) and note.replies and note.replies[-1].from_operator else note
    if isinstance(last, Note) and last.read_at is not None:
        keys = review.keymap.label("reply"), review.keymap.label("resolve")
        raise WalkError(
            "That note has been read, so it cannot be withdrawn.",
            f"{keys[0]} replies to it, and {keys[1]} resolves it.",
        )
    await notes.withdraw(review.session, NoteId(last.id))
    await review.reload_notes()
    review.say(f"Withdrew the note on {note.target.place}.")


def _thread(review: ReviewController) -> Note:
    note = selected_note(review)
    if isinstance(note, Draft):
        raise WalkError("That is a draft, which has not been sent.", f"{review.keymap.label('send_review')} sends it.")
    return note
