from diffwalker.review.diff_cursor import Layout
from tests.support.changes import cursor_on

OLD = "".join(f"line {number}\n" for number in range(1, 101))
NEW = OLD.replace("line 10\nline 11\n", "ten\n").replace("line 80\n", "line 80\nextra\n")


def test_a_range_is_on_the_new_side_unless_it_is_only_about_removed_lines():
    diff = cursor_on(OLD, NEW)
    diff.press_mark()
    diff.move(1)
    assert diff.selection()[:3] == ("before", 10, 11)
    diff.move(2)
    assert diff.selection()[:3] == ("after", 10, 11)
    diff.press_mark()
    diff.move(2)
    diff.side = "before"
    assert diff.selection()[:3] == ("before", 10, 12)


def test_a_hunk_header_has_no_line():
    diff = cursor_on(OLD, NEW)
    diff.move(-100)
    assert diff.selection() is None


def test_the_cursor_keeps_its_line_and_height_under_any_layout():
    diff = cursor_on(OLD, NEW)
    assert diff.jump_to_edit(1)
    assert not diff.jump_to_edit(1)
    position = diff.position()
    assert position[:2] == ("after", 79)
    for layout in (Layout(None), Layout(30, side_by_side=True), Layout()):
        diff.arrange(layout)
        assert diff.position() == position


def test_scrolling_allows_for_rows_that_wrap():
    diff = cursor_on(OLD, NEW, context=None)
    diff.move(41)
    diff.fit(lambda index: 3, 12)
    assert (diff.cursor, diff.top) == (50, 47)
