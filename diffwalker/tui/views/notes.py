"""A note or a draft with its state and replies, as it stands under its lines and in the list of notes."""

from collections.abc import Iterable
from itertools import islice

from diffwalker.base.times import clock_time
from diffwalker.model.notes import Draft, Note, delivery_word
from diffwalker.review.state import ReviewState
from diffwalker.tui.cells import Line, fit, wrapped

# Where one row has several notes, it shows the stage that comes first here.
_SIGNS = {
    "failed": "✗",
    "replied, code unchanged": "≠",
    "pending": "◷",
    "draft": "✎",
    "replied": "↩",
    "noted": "◇",
    "sent": "→",
    "read": "◉",
    "resolved": "⊘",
}
_ROLES = {"failed": "removed", "replied, code unchanged": "removed!", "pending": "warning", "draft": "warning"}
_ROLES |= {"resolved": "dim"}
_INSET_ROWS = 6


def stage_of(note: Note | Draft, state: ReviewState) -> str:
    """How far a note has come, as one of the keys of `_SIGNS`."""
    if isinstance(note, Draft):
        return "draft"
    if not note.is_open:
        return "resolved"
    if note.is_answered:
        position = state.positions.get(note.id)
        return "replied, code unchanged" if position and position.code == "unchanged" else "replied"
    return (note.replies[-1].state if note.replies else None) or note.state


def most_pressing(notes: Iterable[Note | Draft], state: ReviewState) -> Note | Draft | None:
    return min(notes, key=lambda note: list(_SIGNS).index(stage_of(note, state)), default=None)


def badge(note: Note | Draft, state: ReviewState) -> Line:
    stage = stage_of(note, state)
    return [(_ROLES.get(stage, "note"), f"{_SIGNS[stage]} {delivery_word(stage)}")]


def status_line(note: Note | Draft, state: ReviewState) -> Line:
    """A note's stage, who has it, and what became of its code."""
    line, stage = badge(note, state), stage_of(note, state)
    if isinstance(note, Draft):
        return [*line, ("dim", " · not sent")]
    if note.from_agent:
        line.append(("accent", f" · from {state.name_of(note.author)}"))
    elif note.delivered_to and stage in ("sent", "noted", "read"):
        line.append((line[0][0], f" {'by' if stage == 'read' else 'to'} {state.name_of(note.delivered_to)}"))
    position = state.positions.get(note.id)
    if position and position.code != "unchanged":
        line += [("dim", " · "), ("accent", f"code {position.code}")]
    return [*line, ("dim", f" · {state.wait_reasons.get(note.id) or clock_time(note.created_at)}")]


def inset(note: Note | Draft, state: ReviewState, indent: str, cells: int) -> list[Line]:
    """A note as it stands among the rows of a diff or a summary. One that is resolved takes a single line."""
    target, heading = note.target, status_line(note, state)
    if target.is_wide:
        heading.append(("dim", f" · on {target.path} ({target.scope})"))
    elif target.line_start:
        first, last = target.line_start, target.line_end
        span = f"line {first}" if first == last else f"lines {first}-{last}"
        heading.append(("dim", f" · old {span}" if target.side == "before" else f" · {span}"))
    if isinstance(note, Note) and not note.is_open:
        opening = note.body.strip()[:cells].partition("\n")[0]
        return [fit([("dim", indent + "┃ "), *heading, ("dim", f" · {opening}")], cells)]
    lines = (heading, *thread(note, state, cells - len(indent) - 3, _INSET_ROWS))
    return [fit([("note", indent + "┃ "), *line], cells) for line in lines]


def thread(note: Note | Draft, state: ReviewState, cells: int, most_rows: int) -> list[Line]:
    """The operator's words and each reply, cut to `most_rows` apiece."""
    lines = _paragraph(note.body, cells, most_rows)
    if isinstance(note, Note) and note.undelivered and note.error:
        lines += _paragraph(note.error, cells, most_rows, "warning")
    for reply in note.replies if isinstance(note, Note) else ():
        author = "you" if reply.from_operator else state.name_of(reply.author)
        lines.append([("accent", f"↩ {author}"), ("dim", f" · {clock_time(reply.at)}")])
        lines += _paragraph(reply.body, cells, most_rows)
        if reply.error:
            lines += _paragraph(reply.error, cells, most_rows, "warning")
    return lines


def _paragraph(text: str, cells: int, most_rows: int, role: str = "text") -> list[Line]:
    lines: list[Line] = [[(role, row)] for row in islice(wrapped(text.rstrip(), cells), most_rows + 1)]
    return lines if len(lines) <= most_rows else [*lines[:most_rows], [("dim", "… more in the list of notes")]]
