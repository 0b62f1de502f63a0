"""The words that an agent receives for a note or a review, and fitting them into a room's size limit."""

import re
import shlex
from collections.abc import Sequence
from typing import NamedTuple

from diffwalker.base.text import count, visible, without_ending
from diffwalker.base.truncate import byte_length, clipped, first_part
from diffwalker.model.notes import Note, Position
from diffwalker.notes.markdown import fenced

_QUOTE_BYTES = 4000
_QUOTE_BYTES_IN_PARTS = 800
_NAME_BYTES = 1000
_EARLIER_BYTES = 600  # For each earlier message of a thread.
_EARLIER_REPLIES = 3
_WIDEST_PART_LABEL = " (part 9999 of 9999)"
_SUGGESTION = re.compile(r"^ {0,3}(```+|~~~+)suggestion\s*$", re.MULTILINE)


class NoteInContext(NamedTuple):
    """A note with what its reader needs besides: where its code is now, and the thread that it answers, if any."""

    note: Note
    position: Position | None = None
    thread: Note | None = None


def suggestion_block(lines: Sequence[str]) -> str:
    """The text with which a note proposes to replace its lines by these."""
    return fenced("\n".join(map(without_ending, lines)), "suggestion")


def format_message(
    entries: Sequence[NoteInContext], message_id: str, session_id: str, limit: int | None = None
) -> tuple[str, ...]:
    """The message for some notes that go together. With a `limit` in bytes it is for Talking Stick, in parts."""
    if len(entries) > 1 or entries[0].note.summary:
        return _review(entries, message_id, session_id, limit)
    if limit is None:
        return (_whole_note(entries[0], session_id),)
    return format_parts(entries[0], session_id, limit)


def format_note(note: Note, session_id: str) -> str:
    """One whole note, which makes sense with nothing else at hand."""
    return _whole_note(NoteInContext(note), session_id)


def _whole_note(entry: NoteInContext, session_id: str) -> str:
    quotation = _quotation(entry.note, _QUOTE_BYTES)
    return f"[diff-walker] {_subject(entry.note)}\n{quotation}{_words(entry)}\n{_footer(entry, session_id)}"


def format_parts(entry: NoteInContext, session_id: str, limit: int) -> tuple[str, ...]:
    """One note as Talking Stick messages of at most `limit` bytes. The quotation is shortened, never the words."""
    note = entry.note
    heading, words = f"[diff-walker] {_subject(note)}", _words(entry)
    footer = f"{_footer(entry, session_id)} {_answer_by_tt(note.id)}"
    space = limit - byte_length(f"{heading}\n\n{footer}")
    if byte_length(words) <= space:
        quotation = _quotation(note, min(space - byte_length(words), _QUOTE_BYTES))
        return (f"{heading}\n{quotation}{words}\n{footer}",)
    return _in_parts(heading, _quotation(note, min(_QUOTE_BYTES_IN_PARTS, space // 3)), words, footer, limit)


def note_fields(entries: Sequence[NoteInContext], session_id: str) -> list[dict[str, object]]:
    """Each note as `inbox --json` shows it. The first one's `message` begins with the review's summary."""
    records = []
    for entry in entries:
        message = _whole_note(entry, session_id)
        if entry is entries[0] and entry.note.summary:
            message = f"{_safe(entry.note.summary)}\n\n{message}"
        position = entry.position.as_json() if entry.position else {}
        records.append(entry.note.as_json() | position | {"session_id": session_id, "message": message})
    return records


def _review(entries: Sequence[NoteInContext], message_id: str, session_id: str, limit: int | None) -> tuple[str, ...]:
    heading = f"[diff-walker] The operator's review, with {count(len(entries), 'note')}"
    summary = entries[0].note.summary
    sections = [_safe(summary)] if summary else []
    for number, entry in enumerate(entries, 1):
        note = entry.note
        quotation = _quotation(note, _QUOTE_BYTES if limit is None else _QUOTE_BYTES_IN_PARTS)
        about = " ".join([f"-- Note {note.id}.", *_remarks(entry)])
        sections.append(f"{number}. {_subject(note)}\n{quotation}{_words(entry)}\n{about}")
    text = "\n\n".join(sections) + "\n"
    footer = (
        f"-- Message {message_id}, session {session_id}.\n"
        "-- To answer, once for each note: diffwalker reply NOTE_ID 'your answer'"
    )
    if limit is not None:
        footer += f" {_answer_by_tt('NOTE_ID')}"
    whole = f"{heading}\n{text}\n{footer}"
    if limit is None or byte_length(whole) <= limit:
        return (whole,)
    return _in_parts(heading, "", text, footer, limit)


def _in_parts(heading: str, opening: str, text: str, footer: str, limit: int) -> tuple[str, ...]:
    """Numbered messages that each have the heading and the footer. `opening` comes before the text in the first."""
    space = limit - byte_length(f"{heading}{_WIDEST_PART_LABEL}\n\n{footer}")
    parts = []
    while text:
        part = first_part(text, space - byte_length(opening))
        parts.append(opening + part)
        opening, text = "", text[len(part) :]
    return tuple(f"{heading} (part {number} of {len(parts)})\n{part}\n{footer}" for number, part in enumerate(parts, 1))


def _subject(note: Note) -> str:
    target = note.target
    place = _name(target.place, _NAME_BYTES)
    return f"{place} (change #{target.seq}, batch #{target.batch})" if target.seq else place


def _words(entry: NoteInContext) -> str:
    """The note's text. A reply comes after the thread's first note and its latest replies."""
    note, thread = entry.note, entry.thread
    if thread is None:
        return _safe(note.body)
    earlier = [reply for reply in thread.replies if reply.id != note.id and reply.at <= note.created_at]
    lines = [f"{_speaker(thread.author, not thread.from_agent)} wrote: {_excerpt(thread.body)}"]
    if len(earlier) > _EARLIER_REPLIES:
        lines.append(f"… {count(len(earlier) - _EARLIER_REPLIES, 'more message')}")
    for reply in earlier[-_EARLIER_REPLIES:]:
        lines.append(f"{_speaker(reply.author, reply.from_operator)} replied: {_excerpt(reply.body)}")
    return "\n".join([*lines, "The operator now replies:", _safe(note.body)])


def _speaker(author: str, is_operator: bool) -> str:
    return "The operator" if is_operator else _name(author, _NAME_BYTES // 4)


def _excerpt(text: str) -> str:
    return _shortened(_safe(text), _EARLIER_BYTES).replace("\n", "\n  ")


def _footer(entry: NoteInContext, session_id: str) -> str:
    note_id = entry.note.id
    about = " ".join([f"-- The operator's note {note_id}, session {session_id}.", *_remarks(entry)])
    return f"{about}\n-- To answer: diffwalker reply {shlex.quote(note_id)} 'your answer'"


def _remarks(entry: NoteInContext) -> list[str]:
    """Sentences that tell the reader how to take a note."""
    target, position = entry.note.target, entry.position
    remarks = []
    if target.scope:
        remarks.append(f"Written while viewing: {_shortened(visible(target.scope), _NAME_BYTES // 4)}.")
    if target.side == "before" and target.lines:
        remarks.append("Line numbers are from before the change.")
    elif position and entry.note.has_moved(position):
        remarks.append(f"That code is now at {_name(position.place, _NAME_BYTES // 4)}.")
    if position and (entry.thread or (target.lines and position.code != "unchanged")):
        state = {"unchanged": "has not changed", "changed": "has changed", "gone": "has been removed"}[position.code]
        remarks.append(f"The code {state} since {f'change #{target.seq}' if target.seq else 'the note'}.")
    if _SUGGESTION.search(entry.note.body):
        replaced = "the noted lines" if target.lines else "the code in question"
        remarks.append(f"The `suggestion` block is the text that the operator proposes in place of {replaced}.")
    return remarks


def _answer_by_tt(note_id: str) -> str:
    return f"(or: tt msg send room {shlex.quote(f're {note_id}: ...')})"


def _safe(text: str) -> str:
    return visible(text.replace("\r\n", "\n"), keep="\n\t")


def _name(name: str, space: int) -> str:
    """A name cut from the front, since the end of a path says the most and has the line numbers."""
    return _shortened(visible(name)[::-1], space)[::-1]


def _quotation(note: Note, space: int) -> str:
    """As many quoted lines as fit, each with its newline, and a count of the rest."""
    quote = note.target.quote.replace("\r\n", "\n").removesuffix("\n")
    lines = ["> " + visible(line[: space + 1], keep="\t") + "\n" for line in quote.split("\n")] if quote else []
    if sum(map(byte_length, lines)) <= space:
        return "".join(lines)
    space -= byte_length(_omission(len(lines)))
    if space < 0:
        return ""
    kept = []
    for line in lines:
        if byte_length(line) > space:
            break
        kept.append(line)
        space -= byte_length(line)
    if not kept and space > len("> + some words"):
        kept.append(_shortened(lines[0], space - 1) + "\n")
    return "".join(kept) + _omission(len(lines) - len(kept))


def _omission(lines: int) -> str:
    return f"> … {count(lines, 'more line')}\n" if lines else ""


def _shortened(text: str, space: int) -> str:
    return text if byte_length(text) <= space else clipped(text, space - byte_length("…")) + "…"
