"""Actions that select lines, and write, send and look after notes."""

from functools import partial

from diffwalker.base.errors import WalkError
from diffwalker.base.text import count
from diffwalker.model.notes import Draft, Note, check_body
from diffwalker.operations import notes
from diffwalker.review.action import EDITOR, LISTS, Palette, Section
from diffwalker.review.actions.moving import fold
from diffwalker.review.controller import ReviewController
from diffwalker.review.diff_cursor import LinePosition
from diffwalker.review.feed_list import Baseline
from diffwalker.review.state import NoteEditor, NoteList, Prompt
from diffwalker.review.targets import note_anchor

NOTES = Section("Notes")


@NOTES.action("mark", ["m"], "Begin or end selecting lines", title="select lines")
async def select_lines(review: ReviewController) -> None:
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
    "annotate_all",
    ["A"],
    "Write one note on all the listed files, or all changed together",
    title="note on all",
    whole_batch=True,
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
        anchor = await note_anchor(review, whole_batch)
        await review.start_and_wait_briefly(review.autosave.save_now())  # So that a draft of a moment ago is found.
        review.edit_note(await notes.open_note(review.session, anchor))


@NOTES.action("explain", ["x"], "Write a note that asks the agent to explain this", title="ask why")
async def ask_to_explain(review: ReviewController) -> None:
    review.edit_note(await notes.ask_to_explain(review.session, await note_anchor(review)))


@NOTES.action("undo", ["u"], "Write a note that asks the agent to undo this", title="ask to undo")
async def ask_to_undo(review: ReviewController) -> None:
    review.edit_note(await notes.ask_to_undo(review.session, await note_anchor(review)))


@NOTES.action("send_review", ["P"], "Send all drafts as one review", LISTS, of_the_list=True)
async def ask_summary(review: ReviewController) -> None:
    drafts = {draft.id: draft for draft in review.state.drafts} | review.autosave.unsaved
    written = sum(bool(draft.body.strip()) for draft in drafts.values())
    if not written:
        keys = review.keymap.label("annotate"), review.keymap.label("live")
        raise WalkError("There is no draft to send.", f"Write a note with {keys[0]}, and keep it with {keys[1]}.")
    review.set_overlay(Prompt(f"send {count(written, 'draft')} · summary, if any: ", partial(_send_drafts, review)))


@NOTES.action("notes", ["@"], "List notes, drafts and replies", LISTS, of_the_list=True)
async def toggle_notes(review: ReviewController) -> None:
    review.set_overlay(None if isinstance(review.state.overlay, NoteList) else NoteList())


@NOTES.action("retry", ["t"], "Retry undelivered notes", LISTS, of_the_list=True)
async def retry(review: ReviewController) -> None:
    async def deliver() -> None:
        message = (await notes.retry(review.session)).message
        is_about_drafts = review.state.drafts and message.endswith("not sent yet.")
        review.say(f"{message} {review.keymap.label('send_review')} sends them." if is_about_drafts else message)

    if not await review.start_and_wait_briefly(deliver()):
        review.say("Retrying…")


@NOTES.action("copy_note", ["Y"], "Copy a note, to paste it by hand", LISTS, of_the_list=True)
async def copy_note(review: ReviewController) -> None:
    """Copy the selected one in the list of notes; else the latest on this change; else the latest."""
    state = review.state
    if isinstance(state.overlay, NoteList):
        found = state.notes[state.overlay.selected :]
    else:
        found = [note for note in state.notes if note.target.seq == state.seq] or state.notes
    if not found:
        raise WalkError("There is no note to copy.")
    note = found[0]
    review.frontend.copy(review.session.notes.as_message(note) if isinstance(note, Note) else note.body)
    review.say(f"Copied the note on {note.target.place}.")


@NOTES.action("send", ["ctrl s", "ctrl d", "meta enter"], "Send the note being written", EDITOR)
async def send(review: ReviewController) -> None:
    """Send the note being written, or act on what was typed at the prompt or in the palette."""
    overlay = review.state.overlay
    if isinstance(overlay, NoteEditor):
        await _send(review, overlay.draft, pause=False)
    elif isinstance(overlay, Palette):
        if action := overlay.chosen:
            review.set_overlay(None)
            await (review.run(action.name) if action.name else action.run(review))
    elif isinstance(overlay, Prompt):
        review.set_overlay(None)
        await overlay.take(overlay.text)


@NOTES.action(
    "send_and_pause", ["ctrl p"], "Send it, and pause its agent, which reads it at its next tool call", EDITOR
)
async def send_and_pause(review: ReviewController) -> None:
    if isinstance(review.state.overlay, NoteEditor):
        await _send(review, review.state.overlay.draft, pause=True)


@NOTES.action("recipient", ["ctrl t", "shift tab"], "Choose its recipient", EDITOR)
async def next_recipient(review: ReviewController) -> None:
    editor = review.state.overlay
    if isinstance(editor, NoteEditor):
        editor.recipients = editor.recipients or (await notes.audience(review.session, editor.draft)).recipients
        choices = [None, *editor.recipients.choices]  # None leaves it to the routing.
        position = choices.index(editor.draft.addressed_to) if editor.draft.addressed_to in choices else -1
        editor.draft = editor.draft._replace(addressed_to=choices[(position + 1) % len(choices)])
        review.autosave.keep(editor.draft)


@NOTES.action("suggest", ["ctrl g"], "Suggest replacement text, starting from the lines", EDITOR)
async def suggest(review: ReviewController) -> None:
    editor = review.state.overlay
    if isinstance(editor, NoteEditor):
        (block,) = (await notes.suggest(review.session, editor.draft.target)).records()
        review.set_text(f"{editor.draft.body.rstrip()}\n{block['text']}".lstrip("\n"))


@NOTES.action("discard", ["ctrl x"], "Throw the draft away", EDITOR)
async def discard(review: ReviewController) -> None:
    async def throw_away(draft: Draft) -> None:
        message = await review.autosave.discard(draft)
        way_back = f"{review.keymap.label('palette')} “bring back” recalls it."
        review.say(f"{message} {way_back}" if draft.body else message)

    if isinstance(editor := review.state.overlay, NoteEditor):
        review.set_overlay(None)
        await review.start_and_wait_briefly(throw_away(editor.draft))


async def go_to_note(review: ReviewController, note: Note | Draft) -> None:
    """Select the change that a note was written on. A draft is opened again."""
    state, target = review.state, note.target
    line = LinePosition(target.side, target.line_end - 1) if target.line_end else None
    await (review.go_to_change(target.seq, line) if target.seq else review.go_to_file(target.path, line))
    if target.is_wide and await review.feed.select(target.seq, opening=False):
        state.show_selection()
    state.in_diff, state.thread_id = target.line_end is not None, note.id
    if isinstance(note, Draft) and not review.session.is_archive:
        review.edit_note(notes.Opened(note, note.body))


async def _send_drafts(review: ReviewController, summary: str) -> None:
    async def send_all() -> None:
        await review.autosave.save_now()
        sent = await notes.send_review(review.session, summary)
        await review.reload_notes()
        review.say(sent.message)

    if not await review.start_and_wait_briefly(send_all()):
        review.say("Sending the review, as soon as the history is free…")


async def _send(review: ReviewController, draft: Draft, pause: bool) -> None:
    """Save a note behind the keys, since an archive or a reset in another process can keep the store for minutes."""
    state = review.state

    async def save() -> None:
        message = await review.autosave.send(draft, pause)
        await review.reload_notes()
        review.say(message)

    check_body(draft.body)
    review.set_overlay(None)
    state.thread_id = draft.reply_to or draft.id  # Where a line has several notes, the next key means this one.
    if state.diff:
        state.diff.unmark()
        if draft.target.line_start is None and not state.in_diff:
            state.diff.top = state.diff.start_of(state.diff.file)  # That is where a note on the whole change appears.
    if not await review.start_and_wait_briefly(save()) and draft.id in review.autosave.unsaved:
        review.say("The note waits while the session is archived or reset. It is sent as soon as that is done.")
