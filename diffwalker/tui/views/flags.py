"""Flags and moved code, as they stand on a row of the list and among the lines of a diff."""

from collections import defaultdict
from collections.abc import Sequence

from diffwalker.base.text import count
from diffwalker.flags.flag import KINDS, RecordedFlag
from diffwalker.model.changes import Side
from diffwalker.review.diff_cursor import DiffRows
from diffwalker.review.state import ReviewState
from diffwalker.tui.cells import Line, Piece, fit, wrapped

SIGN = "⚑"
_OPEN = "warning!"


def flag_label(flags: Sequence[RecordedFlag], state: ReviewState) -> Line:
    """For a row: the most urgent kind, or how many there are. It is dim once none is open."""
    still_open = [each for each in flags if state.flags.is_open(each)]
    shown = still_open or flags
    if not shown:
        return []
    kinds = {each.flag.kind for each in shown}
    words = min(kinds, key=KINDS.index) if len(shown) == 1 else count(len(shown), "flag")
    return [(_OPEN if still_open else "dim", f"{SIGN} {words}")]


def flag_count(state: ReviewState) -> Line:
    """For the status bar. A plus says that older changes were not searched."""
    number = len(state.flags.open)
    if not number:
        return []
    return [(_OPEN, f"{SIGN} {number:,}+ flags" if state.flags.since else f"{SIGN} {count(number, 'flag')}")]


class FileFlags:
    """Where the flags and the moved code of one file's diff go, for one frame."""

    def __init__(self, state: ReviewState, file: DiffRows) -> None:
        self._state = state
        self._file = file
        is_in_session = file.caption is None
        triage = state.flags.triage_of(file.delta) if is_in_session else None
        document = file.loaded.document
        self._moves = triage.moves if triage and document and not document.file_lines else []
        self._at: dict[tuple[Side, int] | None, list[RecordedFlag]] = defaultdict(list)
        for each in state.flags_of(file.delta) if is_in_session else ():
            position = file.position_of(each.flag)
            self._at[(position.side, position.line) if position else None].append(each)

    def sign(self, side: Side, line: int) -> Piece | None:
        """What goes in the gutter, next to the plus or the minus."""
        if flags := self._at.get((side, line)):
            return _OPEN if any(map(self._state.flags.is_open, flags)) else "dim", SIGN
        return None

    def only_moved(self, side: Side, line: int) -> bool:
        if (side, line) in self._at:
            return False
        return any(
            move.side == side and line in move.here.lines and line not in move.here.changed for move in self._moves
        )

    def above(self, side: Side, line: int, indent: str, cells: int) -> list[Line]:
        """Where the code that begins on this line came from, or went."""
        lines = []
        for move in self._moves:
            if move.side == side and move.here.lines.start == line:
                place = "line " if move.there.path == move.here.path else f"{move.there.path}:"
                words = f"↷ moved {'from' if side == 'after' else 'to'} {place}{move.there.lines.start + 1}"
                if move.here.changed or move.there.changed:
                    words += ", with changes"
                lines.append(fit([("accent", indent + words)], cells))
        return lines

    def below(self, line: tuple[Side, int] | None, indent: str, cells: int) -> list[Line]:
        """The reasons for the flags of a line, or with None for those that have no line in this diff."""
        return [row for each in self._at.get(line, ()) for row in self._reason(each, indent, cells)]

    def _reason(self, recorded: RecordedFlag, indent: str, cells: int) -> list[Line]:
        flag, index = recorded.flag, self._state.flags
        text = f"{flag.kind}: {flag.detail}"
        if flag.line is None and recorded.seq and flag.kind != "lost-work":
            text += f" (in #{recorded.seq})"
        if not index.is_open(recorded):
            text += " · dismissed" if recorded.present else " · no longer there"
        role = "warning" if index.is_open(recorded) else "dim"
        rows = wrapped(text, cells - len(indent) - 3)
        return [fit([(role, f"{indent}{' ' if n else SIGN} {row}")], cells) for n, row in enumerate(rows)]
