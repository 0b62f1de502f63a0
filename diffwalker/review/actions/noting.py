"""Actions that select lines, and write, send and look after notes."""

from diffwalker.base.errors import WalkError
from diffwalker.base.text import count
from diffwalker.history.filters import Filter
from diffwalker.model.notes import NOBODY_LISTENING, Draft, Note, check_body
from diffwalker.review.action import EDITOR, LISTS, Section
from diffwalker.review.actions.moving import fold
from diffwalker.review.actions.searching import begin_search
from diffwalker.review.controller import ReviewController
from diffwalker.review.diff_cursor import LinePosition
from diffwalker.review.feed_list import Baseline
from diffwalker.review.palette import Palette
from diffwalker.review.state import NoteEditor, NoteList, Prompt
from diffwalker.review.targets import note_target

NOTES = Section("Notes")


@NOTES.action("mark", ["m"], "Begin or end selecting lines", title="select lines")
async def mark(review: ReviewController) -> None:
    state = review.state
    if state.diff and state.file and state.file.loaded.document and state.diff.length:
        state.in_diff = True
        state.diff.press_mark()
    else:
        review.say("There are no lines to select here.")


@NOTES.action("side", ["b"], "Point at the old or the new side")
async def switch_side(review: ReviewController) -> None:
    diff = review.state.diff
    if diff and (selection := diff.selection()):
        review.state.in_diff = True
        diff.side = "before" if (diff.side or selection.side) == "after" else "after"
        review.say(f"Pointing at the {'old' if diff.side == 'before' else 'new'} side.")


@NOTES.action(
    "annotate", ["enter"], "Write a note; in the list of notes, go to one", LISTS, title="note", synonyms="comment"
)
@NOTES.action(
    "annotate_all", ["A"], "Write a note on the whole batch or changeset", title="note on all", whole_batch=True
)
async def annotate(review: ReviewController, whole_batch: bool = False) -> None:
    state, overlay = review.state, review.state.overlay
    if overlay:
        review.set_overlay(None)
        if isinstance(overlay, NoteList) and state.notes:
            await go_to_note(review, state.notes[overlay.selected])
    elif isinstance(state.item, Baseline):
        await fold(review)
    else:
        fresh = review.session.notes.new_draft(await note_target(review, whole_batch))
        await review.reload_notes()
        drafts = [draft for draft in (*state.drafts, *review.autosave.unsaved.values()) if draft.reply_to is None]
        kept = [draft for draft in drafts if draft.target._replace(quote=fresh.target.quote) == fresh.target]
        review.edit_note(kept[-1] if kept and kept[-1].body else fresh)


@NOTES.action(
    "explain", ["x"], "Ask the agent to explain this", irreversible=True, title="ask why", setting="explain_text"
)
@NOTES.action("undo", ["u"], "Ask the agent to undo this", irreversible=True, title="ask to undo", setting="undo_text")
async def send_ready_made(review: ReviewController, setting: str) -> None:
    draft = review.session.notes.new_draft(await note_target(review), getattr(review.session.settings, setting))
    unread: list[Note | Draft] = [note for note in review.state.sent_notes if note.read_at is None]
    unread += review.state.being_sent
    if any((note.target, note.body) == (draft.target, draft.body) for note in unread):
        review.say("You have sent that already, and it is not known to have been read.")
    else:
        await _send(review, draft)


@NOTES.action("send_review", ["P"], "Send all drafts as one review", LISTS, of_the_list=True)
async def ask_summary(review: ReviewController) -> None:
    drafts = {draft.id: draft for draft in review.state.drafts} | review.autosave.unsaved
    written = sum(bool(draft.body.strip()) for draft in drafts.values())
    if not written:
        keys = review.keymap.label("annotate"), review.keymap.label("live")
        raise WalkError("There is no draft to send.", f"Write a note with {keys[0]}, and keep it with {keys[1]}.")
    review.set_overlay(Prompt("summary", about=count(written, "draft")))


@NOTES.action("notes", ["@"], "List notes, drafts and replies", LISTS, of_the_list=True)
async def toggle_notes(review: ReviewController) -> None:
    review.set_overlay(None if isinstance(review.state.overlay, NoteList) else NoteList())


@NOTES.action("retry", ["t"], "Retry undelivered notes", LISTS, of_the_list=True)
async def retry(review: ReviewController) -> None:
    state = review.state
    waiting = sum(note.undelivered for note in state.sent_notes)

    async def deliver() -> None:
        left = await review.session.notes.deliver(retry=True)
        review.say(f"Still undelivered: {left[0].error or left[0].status}" if left else "Delivered.")

    if waiting:
        review.say(f"Retrying {count(waiting, 'note')}…")
        review.start(review.guard(deliver()))
    elif state.drafts:
        review.say(
            f"{count(len(state.drafts), 'draft')} not sent yet; {review.keymap.label('send_review')} sends them."
        )
    else:
        review.say("Every note has been delivered.")


@NOTES.action("copy_note", ["Y"], "Copy a note, to paste it by hand", LISTS, of_the_list=True)
async def copy_note(review: ReviewController) -> None:
    """Copy the selected one in the list of notes; else the latest on this change; else the latest."""
    state = review.state
    if isinstance(state.overlay, NoteList):
        notes = state.notes[state.overlay.selected :]
    else:
        notes = [note for note in state.notes if note.target.seq == state.seq] or state.notes
    if not notes:
        raise WalkError("There is no note to copy.")
    note = notes[0]
    review.frontend.copy(review.session.notes.as_message(note) if isinstance(note, Note) else note.body)
    review.say(f"Copied the note on {note.target.place}.")


@NOTES.action("send", ["ctrl s", "ctrl d", "meta enter"], "Send the note being written", EDITOR)
async def send(review: ReviewController) -> None:
    """Send the note being written, or act on what was typed at the prompt or in the palette."""
    overlay = review.state.overlay
    if isinstance(overlay, NoteEditor):
        check_body(overlay.draft.body)
        review.set_overlay(None)
        await _send(review, overlay.draft)
    elif isinstance(overlay, Palette):
        if action := overlay.chosen:
            review.set_overlay(None)
            await review.run(action.name)
    elif isinstance(overlay, Prompt):
        review.set_overlay(None)
        if overlay.purpose == "search":
            await begin_search(review, overlay.text)
        elif overlay.purpose == "summary":
            await _send_drafts(review, overlay.text)
        else:
            await review.set_filter(Filter.typed(overlay.text))


@NOTES.action("recipient", ["ctrl t", "shift tab"], "Choose its recipient", EDITOR)
async def next_recipient(review: ReviewController) -> None:
    editor = review.state.overlay
    if isinstance(editor, NoteEditor):
        editor.recipients = editor.recipients or await review.session.notes.recipients(
            editor.draft.target, editor.draft.reply_to
        )
        choices = [None, *editor.recipients.choices]  # None leaves it to the routing.
        position = choices.index(editor.draft.addressed_to) if editor.draft.addressed_to in choices else -1
        editor.draft = editor.draft._replace(addressed_to=choices[(position + 1) % len(choices)])
        review.autosave.keep(editor.draft)


@NOTES.action("suggest", ["ctrl g"], "Suggest replacement text, starting from the lines", EDITOR)
async def suggest(review: ReviewController) -> None:
    editor = review.state.overlay
    if isinstance(editor, NoteEditor):
        block = await review.session.notes.suggestion(editor.draft.target)
        review.set_text(f"{editor.draft.body.rstrip()}\n{block}".lstrip("\n"))


@NOTES.action("discard", ["ctrl x"], "Throw the draft away", EDITOR)
async def discard(review: ReviewController) -> None:
    if isinstance(review.state.overlay, NoteEditor):
        review.set_text("")
        review.set_overlay(None)
        review.say("Draft discarded.")


async def go_to_note(review: ReviewController, note: Note | Draft) -> None:
    """Select the change that a note was written on. A draft is opened again."""
    state, target = review.state, note.target
    await review.go_to_change(target.seq, LinePosition(target.side, target.line_end - 1) if target.line_end else None)
    if target.is_wide and await review.feed.select(target.seq, opening=False):
        state.show_selection()
    state.in_diff, state.thread_id = target.line_end is not None, note.id
    if isinstance(note, Draft) and not review.session.is_archive:
        review.edit_note(note)


async def _send_drafts(review: ReviewController, summary: str) -> None:
    async def send_all() -> None:
        await review.autosave.save_now()
        sent = await review.session.notes.send_drafts(summary)
        await review.reload_notes()
        review.say(f"Sent {count(len(sent), 'note')} as one review.")

    if not await review.start_and_wait_briefly(send_all()):
        review.say("Sending the review, as soon as the store is free…")


async def _send(review: ReviewController, draft: Draft) -> None:
    """Save a note behind the keys, since an archive or a reset in another process can keep the store for minutes."""
    state = review.state

    async def save() -> None:
        try:
            await review.autosave.add_note(draft)
            await review.reload_notes()
        finally:
            state.being_sent.remove(draft)
        known = await review.session.notes.recipients(draft.target, draft.reply_to)
        recipient = draft.addressed_to or known.default
        if known.problem:
            review.say(f"Note saved, but it cannot be delivered yet. {known.problem}")
        elif not known.listening:
            review.say(f"Note saved. {NOBODY_LISTENING}")
        else:
            review.say(f"Sent to {state.name_of(recipient) if recipient else 'the first agent to look'}.")

    state.being_sent.append(draft)
    state.thread_id = draft.reply_to or draft.id  # Where a line has several notes, the next key means this one.
    if state.diff:
        state.diff.unmark()
        if draft.target.line_start is None and not state.in_diff:
            state.diff.top = state.diff.start_of(state.diff.file)  # That is where a note on the whole change appears.
    if not await review.start_and_wait_briefly(save()) and draft.id in review.autosave.unsaved:
        review.say(
            "The note waits for the store, which is being archived or reset. It is sent as soon as that is done."
        )
