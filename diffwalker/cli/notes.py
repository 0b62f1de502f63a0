"""The commands that write, send, list, answer and resolve notes."""

import sys
from collections.abc import Sequence
from textwrap import indent
from typing import TYPE_CHECKING, Annotated

import typer

from diffwalker.base.errors import UsageError, WalkError
from diffwalker.base.text import count, visible
from diffwalker.base.times import clock_time
from diffwalker.cli.options import AsJson, NotedLines, NotedSide, NoteIdArgument, Place
from diffwalker.cli.output import emit, say, warn
from diffwalker.cli.running import on_session
from diffwalker.model.notes import MAX_NOTE_BYTES, Draft, Note, NoteId, Position, check_body, delivery_word

if TYPE_CHECKING:
    from diffwalker.operations.inbox import Received
    from diffwalker.session.session import Session

Recipient = Annotated[str | None, typer.Option("--to", metavar="AGENT", help="An agent's id, or its name if unique.")]
Caller = Annotated[str | None, typer.Option("--agent", metavar="ID", help="The agent's id, if it has no hooks.")]
AsDraft = Annotated[bool, typer.Option("--draft", help="Keep it until `diffwalker send`.")]


def annotate(
    place: Place,
    message: Annotated[str, typer.Option("--message", "-m", metavar="TEXT", help="The note; - reads standard input.")],
    lines: NotedLines = None,
    side: NotedSide = None,
    to: Recipient = None,
    draft: AsDraft = False,
    pause: Annotated[bool, typer.Option("--pause", help="Also pause the agent, so that it reads this first.")] = False,
    as_json: AsJson = False,
) -> None:
    """Send a note about some lines or a change to the agent who wrote them. From an agent, it goes to you.

    Example: diffwalker annotate shop/pricing.py:8 -m 'What if it is negative?'
    """
    if pause and draft:
        raise UsageError("A draft is not sent yet, so it cannot pause an agent.", "Leave out --draft.")
    body = _text(message, "note")
    from diffwalker.cli.operations import anchor_of
    from diffwalker.operations.notes import note_to_operator

    async def work(session: "Session") -> None:
        anchor, agent = await anchor_of(session, place, lines, side), await session.notes.calling_agent()
        if not agent or draft or pause:
            await _save(session, session.notes.new_draft(anchor, body, to or None), draft, as_json, pause)
            return
        if to:
            raise WalkError("An agent's note goes to the user.", "Leave out the recipient.")
        left = await note_to_operator(session, anchor, body, agent)
        await _print_notes(session, left.notes, as_json)
        warn(left.message)

    on_session(work)


def send(
    message: Annotated[
        str, typer.Option("--message", "-m", metavar="SUMMARY", help="About the whole review; - reads standard input.")
    ] = "",
    as_json: AsJson = False,
) -> None:
    """Send all the drafts as one review: one numbered message for each recipient.

    Example: diffwalker send -m 'Nearly there.'
    """
    summary = _text(message, "summary") if message.strip() else ""
    from diffwalker.operations.notes import send_review

    async def work(session: "Session") -> None:
        await session.notes.check_caller_is_operator()
        await _deliver(session, (await send_review(session, summary)).notes, as_json)

    on_session(work)


def annotations(
    retry: Annotated[bool, typer.Option("--retry", help="First try again to deliver what is undelivered.")] = False,
    to: Annotated[str | None, typer.Option("--to", metavar="AGENT", help="Redirect stranded notes to it.")] = None,
    drafts: Annotated[bool, typer.Option("--drafts", help="List the unsent drafts instead.")] = False,
    as_json: AsJson = False,
) -> None:
    """List the session's notes, with their state, their replies and what became of their code.

    Example: diffwalker annotations --retry
    """
    if to and not retry:
        raise UsageError(
            "--to redirects notes that failed or whose agent has gone, so it needs --retry.", "Add --retry."
        )
    from diffwalker.operations import notes as operations

    async def work(session: "Session") -> None:
        notes = session.notes
        undelivered = (await operations.retry(session, to)).notes if retry else []
        await notes.collect()
        unsent = await notes.drafts()
        listed = unsent if drafts else await notes.all()
        await _print_notes(session, listed, as_json, with_text=True)
        if not listed and not as_json:
            warn("This session has no drafts." if drafts else "This session has no notes.")
        if unsent and not drafts:
            warn(f"{count(len(unsent), 'draft')} unsent. See --drafts, and `diffwalker send`.")
        if undelivered:
            reason = undelivered[0].error or "Another diffwalker is still sending; try again in a moment."
            raise WalkError(f"{count(len(undelivered), 'note')} could not be delivered.", reason)

    on_session(work)


def withdraw(note_id: NoteIdArgument, as_json: AsJson = False) -> None:
    """Discard a draft, or take back a note that nobody has read yet.

    Example: diffwalker withdraw 3f9c2a1b
    """
    from diffwalker.operations import notes as operations

    async def work(session: "Session") -> Sequence[Note | Draft]:
        await session.notes.check_caller_is_operator()
        return (await operations.withdraw(session, NoteId(note_id))).notes

    (note,) = on_session(work)
    if as_json:
        emit(note.as_json() | {"status": "withdrawn"})
    else:
        say(f"{_title(note)}  withdrawn\n{indent(note.body, '    ')}")


def resolve(note_id: NoteIdArgument, as_json: AsJson = False) -> None:
    """Close a note's thread.

    Example: diffwalker resolve 3f9c2a1b
    """
    from diffwalker.operations import notes as operations

    async def work(session: "Session") -> None:
        await session.notes.check_caller_is_operator()
        await _print_notes(session, (await operations.resolve(session, NoteId(note_id))).notes, as_json)

    on_session(work)


def reopen(note_id: NoteIdArgument, as_json: AsJson = False) -> None:
    """Open a resolved thread again. To tell the agent why, use `reply --operator`.

    Example: diffwalker reopen 3f9c2a1b
    """
    from diffwalker.operations import notes as operations

    async def work(session: "Session") -> None:
        await session.notes.check_caller_is_operator()
        await _print_notes(session, (await operations.reopen(session, NoteId(note_id))).notes, as_json)

    on_session(work)


def inbox(
    agent: Caller = None,
    wait: Annotated[bool, typer.Option("--wait", help="If there is no note yet, wait for one.")] = False,
    as_json: AsJson = False,
) -> None:
    """For agents: print the unread notes, and mark them read.

    Example: diffwalker inbox --agent reviewer
    """
    if sys.stdout is None:  # `print` would succeed, and the notes would count as read.
        raise WalkError("Standard output is closed, so no note was taken.")
    from diffwalker.operations.inbox import read_inbox

    def show(message: "Received") -> None:
        if as_json:
            for record in message.records:
                emit(record)
        else:
            say(message.text + "\n")

    result = read_inbox(agent or None, wait, show)
    if not result.messages and not as_json:
        warn("No unread notes." if result.has_session else f"No unread notes: {result.workspace} has no session.")


def reply(
    note_id: NoteIdArgument,
    text: Annotated[str, typer.Argument(metavar="TEXT", help="The answer; - reads standard input.")],
    agent: Caller = None,
    operator: Annotated[bool, typer.Option("--operator", help="Reply as yourself, to the agent.")] = False,
    draft: AsDraft = False,
    as_json: AsJson = False,
) -> None:
    """Answer a note as an agent, or answer an agent yourself.

    Example: diffwalker reply 3f9c2a1b 'It cannot be.'
    """
    if operator and agent:
        raise UsageError("--operator and --agent exclude each other.", "Give one of them.")
    if draft and not operator:
        raise UsageError("An agent cannot keep drafts.", "Add --operator.")
    body = _text(text, "reply")

    async def as_operator(session: "Session") -> None:
        notes = session.notes
        await notes.collect()
        await _save(session, notes.new_reply(await notes.thread(note_id), body), draft, as_json)

    if operator:
        on_session(as_operator)
        return
    from diffwalker.operations.inbox import answer_note

    answered = answer_note(note_id, body, agent or None)
    if as_json:
        emit({"id": answered.note_id, "author": answered.author, "body": body})
    else:
        say(f"Replied to note {answered.note_id} as {answered.author}.")
    if answered.cleared:
        warn("That note's session has been reset since, so the user's screen no longer shows it or your reply.")


async def _save(session: "Session", draft: Draft, keep: bool, as_json: bool, pause: bool = False) -> None:
    """Send a draft at once, or `keep` it for the review."""
    from diffwalker.operations.notes import save_draft, send_note

    await session.notes.check_caller_is_operator()
    if keep:
        await _print_notes(session, [(await save_draft(session, draft)).draft], as_json)
    else:
        sent = await send_note(session, draft, pause=pause)
        await _deliver(session, sent.notes, as_json)
        if pause:
            warn(sent.message)


async def _deliver(session: "Session", saved: Sequence[Note], as_json: bool) -> None:
    """Try to deliver notes that were just saved, and say how that went."""
    from diffwalker.operations.notes import why_unheard

    notes = session.notes
    await notes.deliver()
    sent = [await notes.find(note.id) for note in saved]
    await _print_notes(session, sent, as_json)
    failed = [note for note in sent if note.status == "failed"]
    if failed:
        raise WalkError(f"{count(len(failed), 'note')} saved, but not delivered.", failed[0].error or "")
    if any(note.status == "pending" for note in sent):
        warn("Saved. A running pane or recorder keeps trying; so does `diffwalker annotations --retry`.")
    elif why := await why_unheard(session, sent, await notes.recipients(sent[0].target, sent[0].reply_to)):
        warn(why)


async def _print_notes(
    session: "Session", listed: Sequence[Note | Draft], as_json: bool, with_text: bool = False
) -> None:
    notes = session.notes
    positions = await notes.positions(listed)
    if as_json:
        for note in listed:
            emit(note.as_json() | positions[note.id].as_json())
        return
    reasons = await notes.wait_reasons(note for note in listed if isinstance(note, Note))
    for note in listed:
        state = "draft" if isinstance(note, Draft) else _state(note, positions[note.id], reasons.get(note.id))
        say(f"{_title(note)}  {visible(state)}")
        if with_text:
            _print_text(note)


def _print_text(note: Note | Draft) -> None:
    say(indent(note.body, "    "))
    if isinstance(note, Draft):
        return
    for each in note.replies:
        heading = f"{clock_time(each.at)} {each.author} replied"
        if each.from_operator:
            heading += f" ({each.id}, {each.error or delivery_word(each.state or '')})"
        say(f"    {visible(heading)}:\n{indent(each.body, '        ')}")


def _title(note: Note | Draft) -> str:
    change = f"#{note.target.seq} " if note.target.seq else ""
    return visible(f"{note.id}  {change}{note.target.place}")


def _state(note: Note, position: Position, wait_reason: str | None) -> str:
    delivery = delivery_word(note.state)
    if note.from_agent:
        delivery = f"from {note.author}"
    elif note.delivered_to:
        delivery += f" {'by' if note.state == 'read' else 'to'} {note.delivered_to}"
    if note.error or wait_reason:
        delivery += f" ({note.error or wait_reason})"
    moved = f", now at {position.place}" if note.has_moved(position) else ""
    return f"{delivery} · {note.outcome(position)}{moved}"


def _text(argument: str, what: str) -> str:
    """An argument's text, or for `-` that of standard input, of which no more is read than a note can hold."""
    text = argument
    if argument == "-":
        longest = MAX_NOTE_BYTES + len("\r\n")
        data = sys.stdin.buffer.read(longest + 1) if sys.stdin else b""
        if len(data) > longest:
            raise WalkError(
                f"The {what} on standard input is over the limit of {MAX_NOTE_BYTES:,} bytes.",
                "Shorten it, or put the text in a file and name that file.",
            )
        text = data.decode(errors="surrogateescape").rstrip("\r\n")
    if not text.strip():
        raise UsageError(f"The {what} is empty.", "Write something for the other side to read.")
    check_body(text, what)
    return text
