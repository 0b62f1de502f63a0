from diffwalker.review.diff_cursor import Layout
from tests.support.changes import reading_of

OLD = "".join(f"line {number}\n" for number in range(1, 101))
NEW = OLD.replace("line 10\nline 11\n", "ten\n").replace("line 80\n", "line 80\nextra\n")


def test_a_range_is_on_the_new_side_unless_it_is_only_about_removed_lines():
    reading = reading_of(OLD, NEW)
    reading.press_mark()
    reading.move(1)
    assert reading.selection()[:3] == ("before", 10, 11)
    reading.move(2)
    assert reading.selection()[:3] == ("after", 10, 11)
    reading.press_mark()
    reading.move(2)
    reading.side = "before"
    assert reading.selection()[:3] == ("before", 10, 12)


def test_a_hunk_header_has_no_line():
    reading = reading_of(OLD, NEW)
    reading.move(-100)
    assert reading.selection() is None


def test_the_cursor_keeps_its_line_and_height_under_any_layout():
    reading = reading_of(OLD, NEW)
    assert reading.jump_to_edit(1)
    assert not reading.jump_to_edit(1)
    spot = reading.spot()
    assert spot[:2] == ("after", 79)
    for layout in (Layout(None), Layout(30, side_by_side=True), Layout()):
        reading.arrange(layout, reading.spot())
        assert reading.spot() == spot


def test_scrolling_allows_for_rows_that_wrap():
    reading = reading_of(OLD, NEW, context=None)
    reading.move(41)
    reading.settle(lambda index: 3, room=12, lead_matters=False)
    assert (reading.cursor, reading.top) == (50, 47)
