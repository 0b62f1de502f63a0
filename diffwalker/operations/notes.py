"""Writing, sending and looking after notes, drafts and threads."""

from collections.abc import Sequence
from typing import Generic, NamedTuple, TypeVar

from diffwalker.base.errors import WalkError
from diffwalker.base.text import count
from diffwalker.model.notes import NOBODY_LISTENING, Draft, Note, NoteAnchor, NoteId, Recipients, check_body
from diffwalker.operations.declaration import EVERYWHERE, Done, Record, operation
from diffwalker.operations.pause import pause as pause_agent
from diffwalker.session.session import Session

_Note = TypeVar("_Note", bound=Note | Draft)


class Opened(NamedTuple):
    """A draft for an editor. `seen` is its saved text, which the editor gives back when it saves or sends."""

    draft: Draft
    seen: str = ""
    message: str = ""

    def records(self) -> Sequence[Record]:
        return [{"draft": self.draft.to_json(), "seen": self.seen, "title": self.title}]

    @property
    def title(self) -> str:
        anchor = self.draft.target
        place = "all files" if anchor.path == "./" else anchor.place
        old = " (old lines)" if anchor.side == "before" and anchor.lines else ""
        return f"{'Reply' if self.draft.reply_to else 'Note'} on {place}{old}"


class Audience(NamedTuple):
    """Who would get a note. The message names them."""

    recipients: Recipients
    message: str

    def records(self) -> Sequence[Record]:
        return [self.recipients._asdict()]


class Changed(NamedTuple, Generic[_Note]):
    """Notes or drafts that an operation wrote, as they now stand."""

    notes: Sequence[_Note]
    message: str

    def records(self) -> Sequence[Record]:
        return [note.as_json() for note in self.notes]


@operation(writes="nothing", custom=EVERYWHERE)
async def open_note(session: Session, anchor: NoteAnchor) -> Opened:
    """Begin a note, or go on with the draft that is kept for the same place."""
    return await _kept_or(session, session.notes.new_draft(anchor))


@operation(writes="nothing", custom=EVERYWHERE)
async def open_reply(session: Session, note_id: NoteId) -> Opened:
    """Begin a reply in a thread, or go on with the draft of one."""
    return await _kept_or(session, session.notes.new_reply(await session.notes.thread(note_id)))


@operation(writes="nothing", custom=EVERYWHERE)
async def ask_to_explain(session: Session, anchor: NoteAnchor) -> Opened:
    """Begin a note that asks the agent to explain this. Nothing is sent until the operator sends it."""
    return Opened(session.notes.new_draft(anchor, session.settings.explain_text))


@operation(writes="nothing", custom=EVERYWHERE)
async def ask_to_undo(session: Session, anchor: NoteAnchor) -> Opened:
    """Begin a note that asks the agent to undo this. Nothing is sent until the operator sends it."""
    return Opened(session.notes.new_draft(anchor, session.settings.undo_text))


@operation(writes="nothing", custom=EVERYWHERE)
async def suggest(session: Session, anchor: NoteAnchor) -> Done:
    """Give the noted lines as a `suggestion` block, to be edited into their replacement."""
    return Done(rows=[{"text": await session.notes.suggestion(anchor)}])


@operation(writes="nothing", custom=EVERYWHERE)
async def audience(session: Session, draft: Draft) -> Audience:
    """Say who would get a draft now, and who else could."""
    recipients = await session.notes.recipients(draft.target, draft.reply_to)
    agent = draft.addressed_to or recipients.default
    return Audience(recipients, (await session.story.names())[agent] if agent else "the first agent to look")


@operation(writes="review", custom=EVERYWHERE)
async def save_draft(session: Session, draft: Draft, seen: str | None = None) -> Opened:
    """Keep a draft. Go on with the one returned: if it was changed elsewhere meanwhile, it has a new id."""
    if draft.body.strip():
        check_body(draft.body)
    saved = await session.notes.save_draft(draft, seen)
    message = "" if saved.id == draft.id else "This draft was changed elsewhere, so yours is kept as a second one."
    return Opened(saved, saved.body, message)


@operation(writes="review", custom=EVERYWHERE)
async def discard_draft(session: Session, draft: Draft, seen: str | None = None) -> Done:
    """Throw away the draft in an editor. `recall_draft` brings it back."""
    saved = await session.notes.save_draft(draft if draft.body.strip() else draft._replace(body=seen or ""), seen)
    if any(kept.id == saved.id for kept in await session.notes.drafts()):
        await session.notes.withdraw(saved.id)
    return Done("Draft discarded.")


@operation(writes="review", title="bring back a discarded draft", custom=("command",))
async def recall_draft(session: Session) -> Changed[Draft]:
    """Bring back the draft that was discarded last."""
    draft = await session.notes.recall_draft()
    return Changed([draft], f"The draft on {draft.target.place} is back.")


@operation(writes="review", custom=EVERYWHERE)
async def see_replies(session: Session, note_id: NoteId) -> Changed[Note]:
    """Record that the replies in a thread have been shown."""
    return Changed([await session.notes.see_replies(note_id)], "")


@operation(writes="review", custom=EVERYWHERE)
async def send_note(session: Session, draft: Draft, seen: str | None = None, pause: bool = False) -> Changed[Note]:
    """Send a draft at once. A ready-made request that is still unread is not sent again.

    With `pause`, its recipient makes no further tool call, and is given the note in place of the next one.
    """
    notes, settings = session.notes, session.settings
    if draft.body in (settings.explain_text, settings.undo_text):
        for note in await notes.all():
            if (note.target, note.body, note.read_at) == (draft.target, draft.body, None) and note.id != draft.id:
                await notes.save_draft(draft._replace(body=""), seen)
                return Changed([note], "You have sent that already, and it is not known to have been read.")
    note = await notes.add(draft, seen)
    words = await _delivery_words(session, [note], "Note")
    if pause:
        await notes.deliver()  # First, so that the refusal can carry it.
        try:
            words += f" {(await pause_agent(session, (await notes.find(note.id)).delivered_to or '')).message}"
        except WalkError as error:
            raise WalkError(f"{words} But nobody was paused: {error.cause}", error.remedy) from error
    return Changed([note], words)


@operation(writes="review", custom=EVERYWHERE)
async def send_review(session: Session, summary: str = "") -> Changed[Note]:
    """Send all the drafts as one review: one numbered message for each recipient."""
    sent = await session.notes.send_drafts(summary)
    return Changed(sent, await _delivery_words(session, sent, "Review"))


@operation(writes="review", custom=EVERYWHERE)
async def retry(session: Session, to: str | None = None) -> Changed[Note]:
    """Try again to deliver the notes that are undelivered, and return those that still are.

    `to` gets the failed notes, and the unread ones whose recipient has gone.
    """
    waiting = any(note.undelivered for note in await session.notes.all())
    if left := await session.notes.deliver(retry=True, redirect_to=to):
        return Changed(left, f"Still undelivered: {left[0].error or left[0].status}")
    if not waiting and (drafts := await session.notes.drafts()):
        return Changed([], f"{count(len(drafts), 'draft')} not sent yet.")
    return Changed([], "Delivered." if waiting else "Every note has been delivered.")


@operation(writes="review", custom=EVERYWHERE)
async def withdraw(session: Session, note_id: NoteId) -> Changed[Note | Draft]:
    """Discard a draft, or take back a note that nobody has read yet."""
    gone = await session.notes.withdraw(note_id)
    return Changed([gone], "Draft discarded." if isinstance(gone, Draft) else "Note withdrawn.")


@operation(writes="review", custom=EVERYWHERE)
async def resolve(session: Session, note_id: NoteId) -> Changed[Note]:
    """Close a note's thread."""
    thread = await session.notes.resolve(note_id)
    return Changed([thread], f"Resolved the thread on {thread.target.place}.")


@operation(writes="review", custom=EVERYWHERE)
async def reopen(session: Session, note_id: NoteId) -> Changed[Note]:
    """Open a resolved thread again."""
    thread = await session.notes.reopen(note_id)
    return Changed([thread], f"Reopened the thread on {thread.target.place}.")


@operation(writes="review", custom=EVERYWHERE, for_agents=True, not_in_browser="Only an agent signs a note.")
async def note_to_operator(session: Session, anchor: NoteAnchor, text: str, agent: str) -> Changed[Note]:
    """Leave the user a note that an agent signs."""
    note = await session.notes.add_from_agent(session.notes.new_draft(anchor, text), agent)
    return Changed([note], "Left a note for the user.")


async def why_unheard(session: Session, sent: Sequence[Note], known: Recipients) -> str:
    """A sentence on whom these notes wait for, or nothing if an agent is there to read them."""
    if absent := await session.notes.absent_recipients(sent):
        names = await session.story.names()
        return f"The note waits until {' or '.join(names[agent] for agent in absent)} is listening."
    return "" if known.listening else NOBODY_LISTENING


async def _kept_or(session: Session, fresh: Draft) -> Opened:
    """The latest saved draft for the same place as a new one, or else the new one."""
    place = fresh.target._replace(quote=""), fresh.reply_to
    for kept in reversed(await session.notes.drafts()):
        if (kept.target._replace(quote=""), kept.reply_to) == place:
            return Opened(kept, kept.body)
    return Opened(fresh)


async def _delivery_words(session: Session, sent: Sequence[Note], what: str) -> str:
    if not sent:
        raise WalkError("Those drafts were withdrawn just now.")
    first = sent[0]
    known, name = await audience(session, Draft(first.id, first.target, "", first.addressed_to, first.reply_to))
    if known.problem:
        return f"{what} saved, but it cannot be delivered yet. {known.problem}"
    if why := await why_unheard(session, sent, known):
        return f"{what} saved. {why}"
    return f"Sent {count(len(sent), 'note')} as one review." if what == "Review" else f"Sent to {name}."
