"""The note editor, the prompt, the help and the list of notes."""

from diffwalker.model.notes import Draft, Note, Target
from diffwalker.review.buffer import Buffer
from diffwalker.review.keys import SECTIONS, Keymap
from diffwalker.review.layers import Help, NoteEditor, NoteList, Prompt
from diffwalker.review.state import ReviewState
from diffwalker.tui.cells import Line, fit, fold, line_width, safe, sized, spread, tail, width
from diffwalker.tui.views import notes

Cursor = tuple[int, int]

_HELP_COLUMN_CELLS = 66
_QUOTE_ROLES = {"+": "added", "-": "removed"}


def rule(label: Line, cells: int, role: str = "rule") -> Line:
    return fit([(role, "─"), *label, (role, "─" * cells)], cells, more="")


def composer_lines(composer: NoteEditor, cells: int, most_rows: int) -> tuple[list[Line], Cursor]:
    target = composer.opened.target
    about = tail(target.place, cells - 30) + " (old side)" * (target.side == "before")
    heading = [
        rule(
            [
                ("note!", f" Note on {about} "),
                ("dim", f"{target.scope or 'whole change'} " * (target.line_start is None)),
            ],
            cells,
            "note",
        )
    ]
    heading.append(fit([("dim", " To "), *_recipient(composer)], cells))
    typed, (column, row) = _typed(composer.buffer, cells - 2)
    room = max(most_rows - len(heading), 1)
    quote = _quote(target, cells, min(4, room - min(len(typed) + 1, 4)))
    shown = min(max(len(typed) + 1, 3), max(room - len(quote), 1))
    top = max(0, row - shown + 1)
    body = sized([fit([("text", " "), *line], cells) for line in typed[top : top + shown]], cells, shown)
    return heading + quote + body, (column + 1, len(heading) + len(quote) + row - top)


def _recipient(composer: NoteEditor) -> Line:
    known = composer.recipients
    if composer.addressed_to:
        return [("text!", composer.addressed_to)]
    if known is None:
        return [("dim", "…")]
    if known.default:
        return [("text!", known.default), ("dim", " (automatic)")]
    return [("text!", "the next agent"), ("warning", "" if known.listening else " (no agent is listening)")]


def _quote(target: Target, cells: int, most_rows: int) -> list[Line]:
    rows = target.quote.split("\n") if target.quote else []
    if len(rows) > most_rows:
        rows = (
            [*rows[: most_rows - 1], f"… {len(rows) - most_rows + 1} more"]
            if most_rows > 1
            else rows[: max(most_rows, 0)]
        )
    return [fit([("rule", " │ "), (_QUOTE_ROLES.get(row[:1], "dim"), row.expandtabs(4))], cells) for row in rows]


def _typed(buffer: Buffer, cells: int) -> tuple[list[Line], Cursor]:
    def rows_of(text: str) -> list[Line]:
        return [row for line in text.split("\n") for row in fold([("text", safe(line.expandtabs(4)))], max(cells, 2))]

    before = rows_of(buffer.text[: buffer.cursor])
    return rows_of(buffer.text), (line_width(before[-1]), len(before) - 1)


def prompt_line(prompt: Prompt, cells: int) -> tuple[Line, int]:
    label = " /" if prompt.purpose == "search" else " filter (path, @agent): "
    text, at = prompt.buffer.text, prompt.buffer.cursor
    before = tail(text[:at], cells - len(label) - 2)
    return fit([("accent!", label), ("text", before + text[at:])], cells), len(label) + width(before)


def help_lines(layer: Help, keymap: Keymap, cells: int, room: int) -> list[Line]:
    blocks: list[list[Line]] = []
    for name, bindings in SECTIONS.items():
        rows: list[Line] = [
            [("text!", f" {' '.join(keymap.labels(b.command)):>15}  "), ("text", b.help)] for b in bindings
        ]
        blocks.append([[("accent!", f" {name:>15}")], *rows, []])
    number = max(cells // _HELP_COLUMN_CELLS, 1)
    columns: list[list[Line]] = [[]]
    for block in blocks:
        if len(columns) < number and len(columns[-1]) + len(block) // 2 > sum(map(len, blocks)) / number:
            columns.append([])
        columns[-1] += block
    height = max(map(len, columns))
    layer.top = max(0, min(layer.top, height - room + 1))
    lines = [rule([("text!", " Keys "), ("dim", "· more below " * (layer.top + room <= height - 1))], cells)]
    for row in range(layer.top, min(height, layer.top + room - 1)):
        parts = (fit(column[row] if row < len(column) else [], cells // number) for column in columns)
        lines.append(fit([piece for part in parts for piece in part], cells))
    return lines


def note_list_lines(layer: NoteList, state: ReviewState, cells: int, room: int) -> list[Line]:
    notes = state.notes
    lines = [rule([("text!", " Notes ")], cells)]
    if not notes:
        return [*lines, fit([("dim", " There are no notes yet.")], cells)]
    layer.selected = max(0, min(layer.selected, len(notes) - 1))
    listed = max(min(len(notes), (room - 2) // 2), 1)
    top = max(0, layer.selected - listed + 1)
    for index, note in enumerate(notes[top : top + listed], top):
        lines.append(_note_row(note, index == layer.selected, cells))
    chosen = notes[layer.selected]
    lines.append(rule([("text", " "), *notes.status_line(chosen, state), ("text", " ")], cells))
    detail = _quote(chosen.target, cells, 6)
    detail += [fit([("text", " "), *line], cells) for line in notes.thread(chosen, cells - 2, 10_000)]
    layer.top = max(0, min(layer.top, len(detail) - (room - len(lines))))
    return lines + detail[layer.top :]


def _note_row(note: Note | Draft, selected: bool, cells: int) -> Line:
    place = tail(note.target.place, cells // 3)
    opening = note.body.strip()[:cells].partition("\n")[0]
    left: Line = [
        ("accent!", "▌ " if selected else "  "),
        ("dim", f"#{note.target.seq} "),
        ("text!", place),
        ("text", f"  {opening}"),
    ]
    return spread(left, [("text", " "), *notes.badge(note), ("text", " ")], cells, "selected" if selected else "")
