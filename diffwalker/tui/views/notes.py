"""A note or a draft with its state and replies, as it stands under its lines and in the list of notes."""

from collections.abc import Iterable
from itertools import islice

from diffwalker.model.changes import agent_name
from diffwalker.model.notes import Draft, Note
from diffwalker.review.state import ReviewState
from diffwalker.times import clock_time
from diffwalker.tui.cells import Line, fit, wrapped

# Where one row has several notes, it shows the state that comes first here.
_MARKS = {"failed": "✗", "pending": "◷", "draft": "✎", "replied": "↩", "noted": "◇", "sent": "→", "read": "◉"}
_INSET_ROWS = 6
_ROLES = {"failed": "removed", "pending": "warning", "draft": "warning"}


def state_of(note: Note | Draft) -> str:
    return "draft" if isinstance(note, Draft) else "replied" if note.replies else note.state


def most_pressing(notes: Iterable[Note | Draft], state: ReviewState) -> Note | Draft | None:
    return min(notes, key=lambda note: list(_MARKS).index(state_of(note)), default=None)


def badge(note: Note | Draft, state: ReviewState) -> Line:
    stage = state_of(note)
    return [(_ROLES.get(stage, "note"), f"{_MARKS[stage]} {stage}")]


def status_line(note: Note | Draft, state: ReviewState) -> Line:
    if isinstance(note, Draft):
        return [*badge(note, state), ("dim", " · not sent")]
    stage = note.state
    who = f" {'by' if stage == 'read' else 'to'} {agent_name(note.delivered_to)}" if note.delivered_to else ""
    detail = state.wait_reasons.get(note.id) or clock_time(note.created_at)
    return [(_ROLES.get(stage, "note"), f"{_MARKS[stage]} {stage}{who}"), ("dim", f" · {detail}")]


def inset(note: Note | Draft, state: ReviewState, indent: str, cells: int) -> list[Line]:
    """As it stands among the rows of a diff or a summary."""
    target, heading = note.target, status_line(note, state)
    if target.is_wide:
        heading.append(("dim", f" · on {target.path} ({target.scope})"))
    elif target.line_start:
        span = (
            f"line {target.line_start}"
            if target.line_start == target.line_end
            else f"lines {target.line_start}-{target.line_end}"
        )
        heading.append(("dim", f" · {'old ' * (target.side == 'before')}{span}"))
    lines = (heading, *thread(note, cells - len(indent) - 3, _INSET_ROWS))
    return [fit([("note", indent + "┃ "), *line], cells) for line in lines]


def thread(note: Note | Draft, cells: int, most_rows: int) -> list[Line]:
    """The operator's words and each reply, cut to `most_rows` apiece."""
    lines = _paragraph(note.body, cells, most_rows)
    if isinstance(note, Note) and note.undelivered and note.error:
        lines += _paragraph(note.error, cells, most_rows, "warning")
    for reply in note.replies if isinstance(note, Note) else ():
        lines.append([("accent", f"↩ {agent_name(reply.author)}"), ("dim", f" · {clock_time(reply.at)}")])
        lines += _paragraph(reply.body, cells, most_rows)
    return lines


def _paragraph(text: str, cells: int, most_rows: int, role: str = "text") -> list[Line]:
    lines: list[Line] = [[(role, row)] for row in islice(wrapped(text.rstrip(), cells), most_rows + 1)]
    return lines if len(lines) <= most_rows else [*lines[:most_rows], [("dim", "… more in the list of notes")]]
