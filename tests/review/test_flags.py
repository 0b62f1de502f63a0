"""Flags and noise in a review: finding the way to them, acting on them, and reading a repeated edit once."""

import pytest

from diffwalker.operations import flags as flag_loader
from diffwalker.review.state import Preview
from diffwalker.tui.views import bars
from diffwalker.tui.views.diff import DiffView
from diffwalker.tui.views.lists import ListView
from tests.agents.players import Agent
from tests.support.waiting import PATIENCE_SECONDS

GUARDED = "def pay(amount):\n    if amount < 0:\n        raise ValueError\n    send(amount)\n"
UNGUARDED = "def pay(amount):\n    send(amount)\n"
FUNCTION = "def total(items):\n    prices = collect(items)\n    tax = rate * 2\n    return sum(prices) + tax\n"


def texts(lines):
    return [" ".join("".join(text for _, text in line).split()) for line in lines]


def on_loop(review, look):
    async def run():
        return look()

    return review.call(run())


def diff_lines(review):
    def look():
        return [
            line for line, _ in DiffView(review.state, review.state.diff, review.controller.keymap, 120, 40).lines()
        ]

    return on_loop(review, look)


def rows(review):
    return texts(on_loop(review, lambda: [line for line, _ in ListView(review.state, 0, 60, False).lines(20)]))


def settle(review):
    async def finished():
        controller = review.controller
        for task in (controller.flags.reporting, controller.flags.triaging, controller.tree.building):
            await task.finished(PATIENCE_SECONDS)
        await controller.wait_for_diff()

    review.call(finished())
    return review


def cursor_line(review):
    position = review.state.diff.position()
    return review.state.file.delta.path, review.state.file.loaded.document.lines(position.side)[position.line].strip()


@pytest.fixture
def flagged(repo, start_review):
    """A silenced check in a.py, a plain edit in b.py and a removed guard in src/pay.py, in that order."""
    repo.write("src/pay.py", GUARDED)
    review = start_review()
    review.edit("a.py", "one\ntwo\nthree  # noqa\n")
    review.edit("b.py", "alpha\n")
    review.edit("src/pay.py", UNGUARDED)
    review.until(lambda: len(review.state.flags.open) == 2)
    return review


@pytest.fixture
def renamed(repo, start_review):
    """One name changed in five files, of which use4.py has a flag too, and another edit in b.py."""
    for number in range(5):
        repo.write(f"src/use{number}.py", f"old_name({number})\n")
    review = start_review()
    for number in range(4):
        review.edit(f"src/use{number}.py", f"new_name({number})\n")
    review.edit("src/use4.py", "new_name(4)  # noqa\n")
    review.edit("b.py", "alpha\n")
    settle(review).do("unreviewed")
    review.until(lambda: review.state.tree.outline.repeats)
    return review


def test_a_flag_shows_on_its_row_in_the_gutter_with_its_reason_and_in_the_count(flagged):
    assert ["⚑" in row for row in rows(flagged)] == [True, False, True, False]
    assert texts(diff_lines(flagged))[4:6] == ["2 -⚑ if amount < 0:", "⚑ guard: Check removed: `if amount < 0`"]
    assert "⚑ 2 flags" in texts(bars.status_bar(flagged.state, "", 0, 120))[0]


def test_the_next_flag_is_the_most_urgent_and_then_the_others_in_a_round(flagged):
    visited = [cursor_line(flagged.do("next_flag")) for _ in range(3)]
    assert visited == [("src/pay.py", "if amount < 0:"), ("a.py", "three  # noqa"), ("src/pay.py", "if amount < 0:")]
    assert flagged.said == "Flag 1 of 2."


def test_a_flag_becomes_a_note_on_its_line_but_is_not_sent(flagged):
    draft = flagged.do("next_flag", "note_flag").state.overlay.draft
    assert (draft.target.place, draft.target.side) == ("src/pay.py:2", "before")
    assert draft.body == "Check removed: `if amount < 0`. "
    assert flagged.state.sent_notes == []


def test_a_dismissed_flag_stays_dismissed_through_reviewing_and_in_the_command(flagged, repo):
    flagged.do("next_flag", "dismiss_flag", "reviewed_row")
    assert [each.flag.kind for each in flagged.state.flags.open] == ["suppression"]
    assert [flag["dismissed"] for flag in repo.json("flags")] == [True, False]
    assert cursor_line(flagged.do("next_flag", "next_flag"))[0] == "a.py"
    flagged.do("dismiss_flag", "dismiss_flag")
    assert (flagged.said, len(flagged.state.flags.open)) == ("The flag is back.", 1)


def test_a_dismissed_change_of_instructions_does_not_cover_the_next(review):
    review.edit("AGENTS.md", "Test.\n")
    settle(review).do("next_flag", "dismiss_flag")
    review.edit("AGENTS.md", "Do not test.\n")
    assert [each.seq for each in settle(review).state.flags.open] == [2]


def test_a_flag_that_is_gone_leaves_the_count_but_stays_on_its_change(flagged):
    flagged.edit("src/pay.py", GUARDED)
    flagged.until(lambda: len(flagged.state.flags.open) == 1)
    assert "⚑ guard: Check removed: `if amount < 0` · no longer there" in texts(diff_lines(flagged.do("older")))


def test_the_unreviewed_view_lists_flagged_files_first_and_reads_straight_through(flagged):
    settle(flagged.do("unreviewed"))
    assert flagged.listed == ["src/pay.py", "a.py", "b.py"]
    assert cursor_line(flagged.do("next_flag", "next_flag")) == ("a.py", "three  # noqa")
    assert flagged.state.scope.view == "unreviewed"
    assert flagged.do("reviewed").state.file.delta.path == "b.py"


def test_a_repeated_edit_is_one_row_that_is_marked_once_and_can_be_taken_back(renamed):
    assert renamed.listed == ["src/use4.py", "b.py", "src/use0.py"]
    assert "same edit in 4 files" in rows(renamed)[-1]
    renamed.do("newer", "newer")
    assert any("the same edit in 3 more files" in line for line in texts(diff_lines(renamed)))
    assert renamed.do("reviewed").listed == ["src/use4.py", "b.py"]
    assert len(renamed.do("unmark").state.tree.outline.deltas) == 6


def test_a_file_that_changes_again_leaves_its_group_at_once(renamed):
    renamed.do("newer", "newer").edit("src/use2.py", "new_name(2)\nmore()\n")
    renamed.until(lambda: "src/use2.py" in renamed.listed)
    assert "src/use2.py" in renamed.do("reviewed").listed


def test_a_group_opens_and_a_search_finds_its_hidden_files(renamed):
    renamed.do("search", "'name(3", "send")
    renamed.until(lambda: renamed.state.file and renamed.state.file.delta.path == "src/use3.py")
    assert len(renamed.listed) == 6


def test_a_lock_file_folds_to_one_line_unless_it_has_a_flag(review):
    lock = '[[package]]\nname = "rich"\nversion = "14"\n'
    review.edit("a.py", "one\n")
    settle(review).edit("uv.lock", lock)
    assert "Folded, +3 −0: lock file: added rich 14." in texts(diff_lines(review))
    assert review.do("fold").shown[0] == "+[[package]]"
    review.do("live").edit("uv.lock", lock + "# \u202e\n")
    assert review.shown == ["+# \u202e"]


def test_moved_code_is_dimmed_but_for_the_line_that_changed(repo, start_review):
    repo.write("old.py", FUNCTION)
    review = start_review()
    review.edit("new.py", FUNCTION.replace("* 2", "* 3"))
    review.edit("old.py", "")
    settle(review.do("session", "top"))
    lines = {text: line for line in diff_lines(review) for text in texts([line])}
    assert "↷ moved from old.py:1, with changes" in lines
    assert {style for style, text in lines["2 + prices = collect(items)"] if text.strip()} == {"dim"}
    assert any("/added" in style for style, _ in lines["3 + tax = rate * 3"])


def test_lost_work_offers_to_undo_the_change_that_erased_it(review, repo):
    review.edit("a.py", FUNCTION)
    claude = Agent("claude", repo)
    call = claude.edit("a.py")
    claude.send("PreToolUse", **call)
    review.edit("a.py", "gone = True\n")
    claude.send("PostToolUse", **call)
    review.until(lambda: review.state.flags.open)
    preview = settle(review.do("session")).do("next_flag", "restore").state.overlay
    assert isinstance(preview, Preview)
    assert preview.subtitle == "diffwalker undo 2"


def test_a_write_outside_the_workspace_is_named_and_dismissed_though_it_has_no_diff(review, repo):
    claude = Agent("claude", repo)
    repo.write("../home/.bashrc", "x\n")
    claude.send("PostToolUse", **claude.edit("../home/.bashrc"))
    review.until(lambda: review.call(review.controller.session.story.unrecorded_writes()))
    review.edit("a.py", "one\n")
    review.until(lambda: review.state.flags.open)
    assert ".bashrc: Written outside the workspace by claude" in review.do("next_flag").said
    assert review.do("dismiss_flag").state.flags.open == []


def test_it_says_when_older_changes_were_not_searched(review, monkeypatch):
    monkeypatch.setattr(flag_loader, "MOST_CHANGES", 1)
    review.edit("a.py", "one  # noqa\n")
    review.edit("b.py", "alpha\n")
    assert "`diffwalker flags` searches all" in settle(review).do("next_flag").said


def test_a_bad_pattern_is_named_and_the_review_goes_on(start_review):
    review = start_review(flags={"patterns": [{"pattern": "print("}]})
    review.edit("a.py", "one\n")
    assert "`print(` is not a regular expression" in settle(review).do("next_flag").said
    review.do("live").edit("b.py", "alpha\n")
    assert review.shown == ["-beta"]
