"""The operator's notes from a shell: saving and sending one, and listing them all."""

import asyncio
from textwrap import indent

from diffwalker.cli.output import emit, say, warn
from diffwalker.diffs.document import Document
from diffwalker.errors import WalkError
from diffwalker.history.changeset import Delta
from diffwalker.history.quoting import target_for
from diffwalker.model.changes import Change, Side, comparable
from diffwalker.model.notes import NOBODY_LISTENING, Draft, Note
from diffwalker.notes.message import record
from diffwalker.notes.sender import NoteSender
from diffwalker.rooms.room import operator_id
from diffwalker.session.session import Session
from diffwalker.store.blobs import Blobs
from diffwalker.store.notes import new_note_id
from diffwalker.text import count, visible
from diffwalker.times import clock_time


async def save_and_send(
    session: Session,
    seq: int,
    side: Side | None,
    lines: tuple[int, int] | None,
    body: str,
    to: str | None,
    as_json: bool,
) -> None:
    change = await session.timeline.change(seq)
    document = await asyncio.to_thread(_document, change, session.journal.blobs)
    target = target_for(Delta.of(change), document, side or ("after" if change.after else "before"), lines)
    draft = Draft(new_note_id(), target, body, to)
    await session.note_store.annotate(draft, operator_id())
    await session.notes.sender.flush()
    annotation = next(saved for saved in await session.notes.all() if saved.id == draft.id)
    if as_json:
        emit(record(annotation))
    else:
        say(await _summary(annotation, session.notes.sender))
    if annotation.status == "failed":
        raise WalkError("The note is saved, but was not delivered.", annotation.error or "")
    if annotation.status == "pending":
        warn("The note is saved. A running `walk` or watcher keeps trying; so does `diffwalker annotations --retry`.")
    elif not (await session.notes.sender.recipients(annotation.changed_by, annotation.changed_at)).listening:
        warn(NOBODY_LISTENING)


async def print_annotations(session: Session, retry: bool, redirect_to: str | None, as_json: bool) -> None:
    if redirect_to:
        await session.note_store.revive_failed(redirect_to)
    undelivered = await session.notes.sender.flush(retry=True) if retry else []
    await session.notes.sender.collect()
    annotations = await session.notes.all()
    for annotation in annotations:
        if as_json:
            emit(record(annotation))
            continue
        say(await _summary(annotation, session.notes.sender))
        say(indent(annotation.body, "    "))
        for reply in annotation.replies:
            say(f"    {clock_time(reply.at)} {visible(reply.author)} replied:\n{indent(reply.body, '        ')}")
    if not annotations and not as_json:
        warn("This session has no annotations.")
    if undelivered:
        reason = undelivered[0].error or "Another diffwalker is still sending; try again in a moment."
        raise WalkError(f"{count(len(undelivered), 'annotation')} could not be delivered.", reason)


def _document(change: Change, blobs: Blobs) -> Document | None:
    if not comparable(change.before, change.after):
        return None
    return Document.compare(blobs.read(change.before), blobs.read(change.after))


async def _summary(annotation: Note, sender: NoteSender) -> str:
    state = annotation.state
    if annotation.delivered_to:
        state += f" {'by' if state == 'read' else 'to'} {annotation.delivered_to}"
    if remark := annotation.error or (await sender.wait_reasons([annotation])).get(annotation.id):
        state += f" ({remark})"
    return visible(f"{annotation.id}  #{annotation.target.seq} {annotation.target.place}  {state}")
