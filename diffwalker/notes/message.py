"""The words that an agent receives for an annotation, and fitting them into a room's size limit."""

import shlex

from diffwalker.model.notes import Note
from diffwalker.splitting import byte_length, clipped, first_part
from diffwalker.text import count, visible
from diffwalker.times import to_iso

_QUOTE_BYTES = 4000
_QUOTE_BYTES_IN_PARTS = 800
_NAME_BYTES = 1000
_WIDEST_PART_LABEL = " (part 9999 of 9999)"


def format_note(annotation: Note, session_id: str) -> str:
    """The whole note, which makes sense with nothing else at hand."""
    quotation = _quotation(annotation, _QUOTE_BYTES)
    return f"{_heading(annotation)}\n{quotation}{_words(annotation)}\n{_footing(annotation, session_id)}"


def format_parts(annotation: Note, session_id: str, limit: int) -> tuple[str, ...]:
    """The note as Talking Stick messages of at most `limit` bytes. The quotation gives way; the words never do."""
    heading, words = _heading(annotation), _words(annotation)
    footing = f"{_footing(annotation, session_id)} (or: tt msg send room {shlex.quote(f're {annotation.id}: ...')})"
    space = limit - byte_length(f"{heading}\n\n{footing}")
    if byte_length(words) <= space:
        return (
            f"{heading}\n{_quotation(annotation, min(space - byte_length(words), _QUOTE_BYTES))}{words}\n{footing}",
        )
    space -= len(_WIDEST_PART_LABEL)
    quotation = _quotation(annotation, min(_QUOTE_BYTES_IN_PARTS, space // 2))
    pieces: list[str] = []
    while words:
        lead = "" if pieces else quotation
        piece = first_part(words, space - byte_length(lead))
        pieces.append(lead + piece)
        words = words[len(piece) :]
    return tuple(
        f"{heading} (part {number} of {len(pieces)})\n{piece}\n{footing}" for number, piece in enumerate(pieces, 1)
    )


def record(annotation: Note) -> dict[str, object]:
    """An annotation as `--json` shows it."""
    target = annotation.target
    return {
        "id": annotation.id,
        "seq": target.seq,
        "batch": target.batch,
        "path": target.path,
        "side": target.side,
        "line_start": target.line_start,
        "line_end": target.line_end,
        "quote": target.quote,
        "body": annotation.body,
        "author": annotation.author,
        "created_at": to_iso(annotation.created_at),
        "status": annotation.state,
        "delivered_to": annotation.delivered_to,
        "error": annotation.error,
        "read_at": annotation.read_at and to_iso(annotation.read_at),
        "replies": [
            {"author": reply.author, "body": reply.body, "at": to_iso(reply.at)} for reply in annotation.replies
        ],
    }


def _heading(annotation: Note) -> str:
    target = annotation.target
    # The end of a path says the most, and the line numbers are there too.
    place = _shortened(visible(target.place)[::-1], _NAME_BYTES)[::-1]
    return f"[diff-walker] {place} (change #{target.seq}, batch #{target.batch})"


def _words(annotation: Note) -> str:
    return visible(annotation.body.replace("\r\n", "\n"), keep="\n\t")


def _footing(annotation: Note, session_id: str) -> str:
    target = annotation.target
    about = f"The operator's note {annotation.id}, session {session_id}."
    if target.scope:
        about += f" Written while viewing: {_shortened(visible(target.scope), _NAME_BYTES // 4)}."
    if target.side == "before" and target.line_start is not None:
        about += " Line numbers are from before the change."
    return f"-- {about}\n-- To answer: diffwalker reply {shlex.quote(annotation.id)} 'your answer'"


def _quotation(annotation: Note, space: int) -> str:
    """As many quoted lines as fit, each with its newline, and a count of the rest."""
    quote = annotation.target.quote.replace("\r\n", "\n").removesuffix("\n")
    lines = ["> " + visible(line[: space + 1], keep="\t") + "\n" for line in quote.split("\n")] if quote else []
    if sum(map(byte_length, lines)) <= space:
        return "".join(lines)
    space -= byte_length(_omission(len(lines)))
    kept = []
    for line in lines:
        if byte_length(line) > space:
            break
        kept.append(line)
        space -= byte_length(line)
    if not kept and space > len("> + some words"):
        kept.append(_shortened(lines[0], space - 1) + "\n")
    return "".join(kept) + _omission(len(lines) - len(kept)) if space >= 0 else ""


def _omission(lines: int) -> str:
    return f"> … {count(lines, 'more line')}\n" if lines else ""


def _shortened(text: str, space: int) -> str:
    return text if byte_length(text) <= space else clipped(text, space - byte_length("…")) + "…"
