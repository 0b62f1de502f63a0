"""Reviewed marks cover what was shown or marked in bulk, and nothing else."""

from diffwalker.history.marks import is_edit_marked

LINES = [f"line {number}\n" for number in range(200)]


def with_edits(*numbers):
    return "".join(f"edited {index}\n" if index in numbers else line for index, line in enumerate(LINES))


def test_marking_a_later_change_leaves_an_earlier_one_unreviewed(repo, start_review):
    repo.write("a.py", with_edits())
    review = start_review()
    review.edit("a.py", with_edits(5))
    review.edit("a.py", with_edits(5, 150))

    assert "+edited 5" in review.do("reviewed", "unreviewed").shown
    assert review.do("changes", "top", "older", "reviewed", "unreviewed").listed == []
    assert review.do("changes", "top", "reviewed", "unreviewed").shown == ["-line 150", "+edited 150"]


def test_a_file_longer_than_the_screen_is_marked_only_as_it_is_shown(repo, start_review):
    repo.write("a.py", with_edits())
    review = start_review()
    review.edit("a.py", with_edits(10, 40, 70, 100))

    review.do("unreviewed", "reviewed")
    assert review.listed == ["a.py"] and "more of this file" in review.said
    file, mark = review.state.file, review.state.marks["a.py"]
    assert sum(is_edit_marked(name, mark) for name in file.edit_names.values()) == 2
    assert review.state.diff.position().line == 70

    assert review.do("reviewed").listed == []


def test_a_hunks_mark_outlives_an_edit_elsewhere_and_the_last_one_marks_the_file(repo, start_review):
    repo.write("a.py", with_edits())
    review = start_review()
    review.edit("a.py", with_edits(50, 100))
    review.do("unreviewed", "reviewed_hunk")
    review.edit("a.py", with_edits(3, 50, 100))

    file = review.do("unreviewed").state.file
    assert [review.state.is_edit_marked(file, row) for row in file.rows[1:] if row.kind == "hunk"] == [0, 1, 0]
    assert review.do("reviewed_hunk", "next_hunk", "reviewed_hunk").listed == []


def test_a_folder_and_a_filtered_list_are_marked_in_bulk_and_marks_are_taken_back(review):
    for name in ("src/x.py", "src/y.py", "docs/z.md", "a.py"):
        review.edit(name, f"# new {name}\n")

    review.do("unreviewed", "down")
    assert review.state.item.path == "src/"
    assert review.do("reviewed").listed == ["docs/z.md", "a.py"]
    assert review.do("filter", "'!docs", "send", "reviewed_all", "live").listed == ["docs/z.md"]
    assert review.do("unmark").listed == ["docs/z.md", "a.py"]
    assert len(review.do("unmark").listed) == 4
    assert "no mark to take back" in review.do("unmark").said


def test_a_collapsed_file_is_not_marked_unseen_by_accident(start_review):
    review = start_review(max_render_bytes=20)
    review.edit("a.py", "wide\n" * 50)
    assert review.do("unreviewed", "reviewed").listed == ["a.py"] and "not been shown" in review.said
    assert review.do("reviewed_row").listed == []
