"""Commands that mark lines, and write, send and look after notes."""

import time

from diffwalker.errors import WalkError
from diffwalker.history.quoting import target_for, wide_target
from diffwalker.model.changes import agent_name
from diffwalker.model.notes import NOBODY_LISTENING, Draft, Note, Recipients, Target
from diffwalker.notes.message import format_note
from diffwalker.notes.sender import NoteSender
from diffwalker.review.actions.moving import fold
from diffwalker.review.buffer import Buffer
from diffwalker.review.controller import ReviewController
from diffwalker.review.diff_cursor import LinePosition
from diffwalker.review.feed_list import Baseline
from diffwalker.review.layers import NoteEditor, NoteList
from diffwalker.review.state import Scope
from diffwalker.rooms.room import operator_id
from diffwalker.store.notes import new_note_id
from diffwalker.text import count


def _courier(pane: ReviewController) -> NoteSender:
    if pane.books._sender is None:
        raise WalkError("An archive is read-only, so it takes no notes.")
    return pane.books._sender


async def mark(pane: ReviewController) -> None:
    state = pane.state
    if state.reading and state.reading.rows:
        state.in_diff = True
        state.reading.press_mark()
    else:
        pane.host.say("There are no lines to mark here.")


async def switch_side(pane: ReviewController) -> None:
    if (reading := pane.state.reading) and (selection := reading.selection()):
        pane.state.in_diff = True
        reading.side = "before" if (reading.side or selection.side) == "after" else "after"
        pane.host.say(f"pointing at the {'old' if reading.side == 'before' else 'new'} side")


def _target(pane: ReviewController, wide: bool = False) -> Target:
    """The marked lines; else the cursor's line, with the diff in focus; else all that the selected row stands for."""
    _courier(pane)
    state, reading = pane.state, pane.state.reading
    if (wide or state.wanted is None) and (deltas := state.spanned(whole_list=wide)):
        first, last = min(delta.first_seq for delta in deltas), max(delta.last.seq for delta in deltas)
        return wide_target(deltas, state.scope.name or f"changes #{first} to #{last}")
    if reading is None or not reading.delta.last.seq:
        raise WalkError("A note is about a change.", "Select a changed file first.")
    delta, document = reading.delta, reading.loaded.document
    if (reading.marked or state.in_diff) and (chosen := reading.selection()):
        return target_for(delta, document, chosen.side, (chosen.first, chosen.last), state.scope.name, chosen.rows)
    return target_for(delta, document, scope=state.scope.name)


async def annotate(pane: ReviewController, wide: bool = False) -> None:
    state = pane.state
    if isinstance(state.layer, NoteList):
        await _go_to_note(pane, state.layer)
    elif state.layer:
        state.set_layer(None, time.monotonic())
    elif isinstance(state.item, Baseline):
        await fold(pane)
    else:
        target = _target(pane, wide)
        await pane.notes_changed()
        drafts = [*state.drafts, *pane.host.unsaved.values()]
        kept = [draft for draft in drafts if draft.target._replace(quote=target.quote) == target and draft.body]
        compose(pane, kept[-1] if kept else Draft(new_note_id(), target))


def compose(pane: ReviewController, draft: Draft) -> None:
    composer = NoteEditor(draft, Buffer(draft.body), draft.addressed_to)
    pane.state.set_layer(composer, time.monotonic())

    async def ask_the_room() -> None:
        composer.recipients = await _recipients(pane, draft.target)
        pane.changed()

    pane.tasks.create_task(pane.guard(ask_the_room()))


async def _recipients(pane: ReviewController, target: Target) -> Recipients:
    change = pane.state.feed.find(target.seq)
    assert change is not None
    return await _courier(pane).recipients(change.attribution.agent, change.batch.closed_at)


async def next_recipient(pane: ReviewController) -> None:
    if isinstance(composer := pane.state.layer, NoteEditor):
        composer.recipients = composer.recipients or await _recipients(pane, composer.opened.target)
        composer.next_recipient()
        pane.memory.keep(composer.draft)


async def send(pane: ReviewController) -> None:
    if isinstance(composer := pane.state.layer, NoteEditor):
        await _save(pane, composer.draft)
        pane.state.set_layer(None, time.monotonic())


async def send_ready_made(pane: ReviewController, text: str) -> None:
    target = _target(pane)
    if any(note.target == target and note.body == text and note.read_at is None for note in pane.state.annotations):
        pane.host.say("You have sent that already, and it is not known to have been read.")
    else:
        await _save(pane, Draft(new_note_id(), target, text))


async def _save(pane: ReviewController, draft: Draft) -> None:
    async with pane.memory.turn:
        await pane.books.note_store.annotate(draft, operator_id())
        pane.host.unsaved.pop(draft.id, None)
    _courier(pane).wake()
    if pane.state.reading:
        pane.state.reading.unmark()
        if draft.target.line_start is None and not pane.state.in_diff:
            pane.state.reading.top = 0  # That is where a note on the whole change appears.
    await pane.notes_changed()
    known = await _recipients(pane, draft.target)
    recipient = draft.addressed_to or known.default
    saved = f"Note saved for {agent_name(recipient) if recipient else 'the first agent to look'}."
    pane.host.say(saved if known.listening else f"Note saved. {NOBODY_LISTENING}")


async def discard(pane: ReviewController) -> None:
    if isinstance(composer := pane.state.layer, NoteEditor):
        pane.memory.keep(composer.draft._replace(body=""))
        pane.state.set_layer(None, time.monotonic())
        pane.host.say("draft discarded")


async def toggle_notes(pane: ReviewController) -> None:
    pane.state.set_layer(None if isinstance(pane.state.layer, NoteList) else NoteList(), time.monotonic())


async def _go_to_note(pane: ReviewController, layer: NoteList) -> None:
    state = pane.state
    state.set_layer(None, time.monotonic())
    if state.notes:
        note = state.notes[min(layer.selected, len(state.notes) - 1)]
        target = note.target
        await pane.set_scope(Scope(whole_workspace=state.scope.whole_workspace))
        state.go_to_change(target.seq, LinePosition(target.side, target.line_end - 1) if target.line_end else None)
        if target.is_wide and state.feed_list.select(target.seq, opening=False):
            state.show_selection()
        state.in_diff = target.line_end is not None
        if isinstance(note, Draft) and pane.books._sender:
            compose(pane, note)


async def retry(pane: ReviewController) -> None:
    courier = _courier(pane)
    if not (waiting := sum(note.undelivered for note in pane.state.annotations)):
        pane.host.say("Every note has been delivered.")
        return

    async def flush() -> None:
        left = await courier.flush(retry=True)
        pane.host.say(f"Still undelivered: {left[0].error or left[0].status}" if left else "Delivered.")

    pane.host.say(f"Retrying {count(waiting, 'note')}…")
    pane.tasks.create_task(pane.guard(flush()))


async def copy_note(pane: ReviewController) -> None:
    """The selected one in the list of notes; else the latest on this change; else the latest."""
    state, change = pane.state, pane.state.change
    if isinstance(state.layer, NoteList):
        notes = state.notes[state.layer.selected :]
    else:
        notes = [note for note in state.notes if change and note.target.seq == change.seq] or state.notes
    if not notes:
        raise WalkError("There is no note to copy.")
    note = notes[0]
    pane.host.terminal.copy(format_note(note, pane.books.id) if isinstance(note, Note) else note.body)
    pane.host.say(f"Copied the note on {note.target.place}.")
