"""One whole frame: where each part goes at this size, and what lies under each cell for the mouse."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from diffwalker.history.tally import Tally
from diffwalker.model.status import Health
from diffwalker.review.desk import Desk, View
from diffwalker.review.keys import Keymap
from diffwalker.review.layers import Composer, Help, NoteList, Prompt
from diffwalker.tui import bars, layer_view
from diffwalker.tui.bars import Surroundings
from diffwalker.tui.cells import Line, fit, sized
from diffwalker.tui.diff_view import DiffView, title
from diffwalker.tui.list_view import ListView
from diffwalker.tui.summary_view import summary_lines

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

    desk: Desk
    tally: Tally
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
    desk, layer = scene.desk, scene.desk.layer
    if cells < _SMALLEST[0] or rows < _SMALLEST[1]:
        return plain_frame(f"{desk.feed_list.changes} changes", cells, rows)
    frame = Frame()
    header, frame.tabs = bars.header(desk, scene.around, scene.keymap, cells)
    above = [header, *bars.banner(scene.around, scene.keymap, cells)]
    below = [
        *bars.status_bar(desk, scene.around, scene.message, scene.now, cells),
        bars.hints(desk, scene.keymap, cells),
    ]
    above, below = above[: max(rows // 3, 1)], below[-max(rows // 3, 2) :]
    room = rows - len(above) - len(below)
    if isinstance(layer, Help):
        body = layer_view.help_lines(layer, scene.keymap, cells, room)
    elif isinstance(layer, NoteList):
        body = layer_view.note_list_lines(layer, desk, cells, room)
    elif isinstance(layer, Composer):
        editor, (column, line) = layer_view.composer_lines(layer, cells, room if room < 14 else room // 2)
        left_over = max(room - len(editor), 0)
        body = _panes(scene, frame, cells, left_over, len(above)) + editor
        frame.cursor = (column, len(above) + left_over + line)
    else:
        body = _panes(scene, frame, cells, room, len(above))
    if isinstance(layer, Prompt):
        below[-1], column = layer_view.prompt_line(layer, cells)
        frame.cursor = (column, rows - 1)
    frame.lines = above + sized(body, cells, room) + below
    frame.cursor = frame.cursor and (min(frame.cursor[0], cells - 1), min(frame.cursor[1], rows - 1))
    return frame


def _panes(scene: Scene, frame: Frame, cells: int, room: int, top: int) -> list[Line]:
    desk = scene.desk
    if desk.zoomed:
        return _diff_pane(scene, frame, cells, room, 0, top)
    if cells >= TWO_COLUMNS_FROM:
        list_cells = min(max(cells // 4, 36), 44)
        left = _list_pane(scene, frame, list_cells, room, top, two_rows=True)
        right = _diff_pane(scene, frame, cells - list_cells - 1, room, list_cells + 1, top)
        return [[*one, ("rule", "│"), *other] for one, other in zip(left, right, strict=True)]
    # One column. The list's height is fixed, so that the diff below it never moves while it is being read.
    list_rows = room // 4 if desk.in_feed else room // 3
    if list_rows < 1 or isinstance(desk.layer, Composer):
        return _diff_pane(scene, frame, cells, room, 0, top)
    listed = _list_pane(scene, frame, cells, list_rows, top, two_rows=False)
    divider = layer_view.rule([*bars.list_title(desk, scene.tally), ("text", " ")], cells)
    return [*listed, divider, *_diff_pane(scene, frame, cells, room - list_rows - 1, 0, top + list_rows + 1)]


def _list_pane(scene: Scene, frame: Frame, cells: int, room: int, top: int, two_rows: bool) -> list[Line]:
    heading = [fit(bars.list_title(scene.desk, scene.tally), cells)] if two_rows else []
    view = ListView(scene.desk, scene.tally, scene.health, scene.now, cells, two_rows)
    return _placed(frame, Region("list", 0, top, cells, []), heading, view.lines(max(room - len(heading), 0)), room)


def _diff_pane(scene: Scene, frame: Frame, cells: int, room: int, left: int, top: int) -> list[Line]:
    desk, region = scene.desk, Region("diff", left, top, cells, [])
    if desk.reading is None:
        return _placed(
            frame, region, summary_lines(desk, scene.tally, scene.health, scene.keymap, cells, room), [], room
        )
    heading = title(desk, desk.reading, cells, brief=room < _BRIEF_TITLE_BELOW)[: max(room // 2, 1)]
    view = DiffView(desk, desk.reading, scene.keymap, cells, max(room - len(heading), 1))
    return _placed(frame, region, heading, view.lines(), room)


def _placed(
    frame: Frame, region: Region, heading: list[Line], body: Sequence[tuple[Line, int | None]], room: int
) -> list[Line]:
    rows: list[int | None] = [*[None] * len(heading), *(row for _, row in body), *[None] * room]
    frame.regions.append(region._replace(rows=rows[:room]))
    return sized(heading + [line for line, _ in body], region.cells, room)
