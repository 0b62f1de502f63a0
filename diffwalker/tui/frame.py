"""One whole frame: where each part goes at this size, and what lies under each cell for the mouse."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from diffwalker.history.stats import FileStats
from diffwalker.model.status import Health
from diffwalker.review.keys import Keymap
from diffwalker.review.layers import Help, NoteEditor, NoteList, Prompt
from diffwalker.review.state import ReviewState, View
from diffwalker.tui.cells import Line, fit, sized
from diffwalker.tui.views import bars, overlays
from diffwalker.tui.views.bars import Surroundings
from diffwalker.tui.views.diff import DiffView, title
from diffwalker.tui.views.lists import ListView
from diffwalker.tui.views.summary import summary_lines

TWO_COLUMNS_FROM = 100
_BRIEF_TITLE_BELOW = 12
_SMALLEST = (16, 5)


class Region(NamedTuple):
    pane: Literal["list", "diff"]
    left: int
    top: int
    cells: int
    rows: list[int | None]  # For each line on screen, the row of the list or the diff that it shows.


@dataclass
class Frame:
    lines: list[Line] = field(default_factory=list)
    cursor: tuple[int, int] | None = None
    regions: list[Region] = field(default_factory=list)
    tabs: dict[View, range] = field(default_factory=dict)

    def region_at(self, column: int, line: int) -> Region | None:
        inside = (
            r for r in self.regions if r.left <= column < r.left + r.cells and r.top <= line < r.top + len(r.rows)
        )
        return next(inside, None)

    def cells_of(self, pane: str) -> int:
        return max((region.cells for region in self.regions if region.pane == pane), default=0)

    def rows_shown(self, pane: str) -> int:
        return max((len(set(region.rows) - {None}) for region in self.regions if region.pane == pane), default=1)


class Scene(NamedTuple):
    """All that a frame is drawn from."""

    state: ReviewState
    tally: FileStats
    around: Surroundings
    keymap: Keymap
    message: str
    now: float

    @property
    def health(self) -> Health:
        return self.around.writer.health if self.around.writer else Health()


def plain_frame(text: str, cells: int, rows: int) -> Frame:
    return Frame(sized([fit([("dim", text)], cells)], cells, rows))


def draw(scene: Scene, cells: int, rows: int) -> Frame:
    state, layer = scene.state, scene.state.layer
    if cells < _SMALLEST[0] or rows < _SMALLEST[1]:
        return plain_frame(f"{state.feed_list.changes} changes", cells, rows)
    frame = Frame()
    header, frame.tabs = bars.header(state, scene.around, scene.keymap, cells)
    above = [header, *bars.banner(scene.around, scene.keymap, cells)]
    below = [
        *bars.status_bar(state, scene.around, scene.message, scene.now, cells),
        bars.hints(state, scene.keymap, cells),
    ]
    above, below = above[: max(rows // 3, 1)], below[-max(rows // 3, 2) :]
    room = rows - len(above) - len(below)
    if isinstance(layer, Help):
        body = overlays.help_lines(layer, scene.keymap, cells, room)
    elif isinstance(layer, NoteList):
        body = overlays.note_list_lines(layer, state, cells, room)
    elif isinstance(layer, NoteEditor):
        editor, (column, line) = overlays.composer_lines(layer, cells, room if room < 14 else room // 2)
        left_over = max(room - len(editor), 0)
        body = _panes(scene, frame, cells, left_over, len(above)) + editor
        frame.cursor = (column, len(above) + left_over + line)
    else:
        body = _panes(scene, frame, cells, room, len(above))
    if isinstance(layer, Prompt):
        below[-1], column = overlays.prompt_line(layer, cells)
        frame.cursor = (column, rows - 1)
    frame.lines = above + sized(body, cells, room) + below
    frame.cursor = frame.cursor and (min(frame.cursor[0], cells - 1), min(frame.cursor[1], rows - 1))
    return frame


def _panes(scene: Scene, frame: Frame, cells: int, room: int, top: int) -> list[Line]:
    state = scene.state
    if state.zoomed:
        return _diff_pane(scene, frame, cells, room, 0, top)
    if cells >= TWO_COLUMNS_FROM:
        list_cells = min(max(cells // 4, 36), 44)
        left = _list_pane(scene, frame, list_cells, room, top, two_rows=True)
        right = _diff_pane(scene, frame, cells - list_cells - 1, room, list_cells + 1, top)
        return [[*one, ("rule", "│"), *other] for one, other in zip(left, right, strict=True)]
    # One column. The list's height is fixed, so that the diff below it never moves while it is being read.
    list_rows = room // 4 if state.in_feed else room // 3
    if list_rows < 1 or isinstance(state.layer, NoteEditor):
        return _diff_pane(scene, frame, cells, room, 0, top)
    listed = _list_pane(scene, frame, cells, list_rows, top, two_rows=False)
    divider = overlays.rule([*bars.list_title(state, scene.tally), ("text", " ")], cells)
    return [*listed, divider, *_diff_pane(scene, frame, cells, room - list_rows - 1, 0, top + list_rows + 1)]


def _list_pane(scene: Scene, frame: Frame, cells: int, room: int, top: int, two_rows: bool) -> list[Line]:
    heading = [fit(bars.list_title(scene.state, scene.tally), cells)] if two_rows else []
    view = ListView(scene.state, scene.tally, scene.health, scene.now, cells, two_rows)
    return _placed(frame, Region("list", 0, top, cells, []), heading, view.lines(max(room - len(heading), 0)), room)


def _diff_pane(scene: Scene, frame: Frame, cells: int, room: int, left: int, top: int) -> list[Line]:
    state, region = scene.state, Region("diff", left, top, cells, [])
    if state.reading is None:
        return _placed(
            frame, region, summary_lines(state, scene.tally, scene.health, scene.keymap, cells, room), [], room
        )
    heading = title(state, state.reading, cells, brief=room < _BRIEF_TITLE_BELOW)[: max(room // 2, 1)]
    view = DiffView(state, state.reading, scene.keymap, cells, max(room - len(heading), 1))
    return _placed(frame, region, heading, view.lines(), room)


def _placed(
    frame: Frame, region: Region, heading: list[Line], body: Sequence[tuple[Line, int | None]], room: int
) -> list[Line]:
    rows: list[int | None] = [*[None] * len(heading), *(row for _, row in body), *[None] * room]
    frame.regions.append(region._replace(rows=rows[:room]))
    return sized(heading + [line for line, _ in body], region.cells, room)
