"""Follow, review and hold, on the real screen."""

import pytest

LONG = "".join(f"line {number}\n" for number in range(1, 301))


def test_an_edit_appears_and_stays_after_it_is_reverted_and_committed(repo, pane):
    screen = pane().sees("FOLLOWING", "· main", "2 files", without=["lag", " KB"])
    repo.edit("a.py", "one\nTWO\nthree\n")
    screen.sees("M a.py", "+1 −1", "2   - two", "  2 + TWO", "3 3   three")
    repo.edit("a.py", "one\ntwo\nthree\n")
    repo.commit()
    screen.sees("#2", "back to before #1", "reverted")
    screen.press("a").sees("READING", "#1", "+ TWO", without="no owner")


def test_a_row_appears_at_once_and_the_selection_waits_for_the_delay(repo, pane):
    screen = pane(follow_settle_delay_ms=600_000)
    repo.edit("a.py", "first\n")
    screen.sees("+ first")
    repo.edit("b.py", "second\n")
    screen.sees("M b.py", "1 new", "FOLLOWING", "+ first")
    screen.press("esc").sees("+ second", without="1 new")


def test_the_line_being_read_stays_through_edits_and_resizes_and_back_returns_to_it(repo, walk):
    screen = walk()
    repo.edit("a.py", LONG)
    screen.sees("+ line 1").press("tab", *["j"] * 112).sees("▶    110 + line 110")
    place = screen.find("+ line 110")
    repo.edit("a.py", "short\n")
    repo.edit("b.py", "other\n")
    assert screen.sees("2 new").find("+ line 110") == place
    screen.resize(70, 30).sees("─ 3 changes", "▶    110 + line 110").resize(120, 30).sees("│▶    110 + line 110")
    place = screen.find("+ line 110")
    screen.press("esc").sees("FOLLOWING", "+ other")
    assert screen.press("backspace").sees("READING").find("+ line 110") == place
    screen.press("esc").sees("FOLLOWING").press("ctrl o").sees("READING", "+ line 110")
    screen.press("backspace").sees("no back step")
    assert b"\x07" not in screen.raw.replace(b"?\x07", b"")


def test_review_returns_to_live_when_idle_but_hold_and_help_do_not(repo, pane):
    screen = pane(follow_idle_timeout_ms=100)
    repo.edit("a.py", "first\n")
    screen.sees("+ first").press(" ").sees("HOLDING")
    repo.edit("b.py", "second\n")
    screen.sees("HOLDING", "1 new", "+ first").press("?").sees("HELP", "Move through")
    repo.edit("b.py", "third\n")
    screen.sees("2 new", "HELP").press("?").sees("HOLDING", "+ first")
    screen.press(" ").sees("FOLLOWING", "+ third", "bksp returns")


def test_a_checkout_is_one_group_that_opens(repo, pane):
    repo.git("checkout", "-qb", "wide")
    repo.shell("mkdir gen; for n in $(seq 500); do echo $n > gen/f$n.py; done")
    repo.commit()
    repo.git("checkout", "-q", "main")
    screen = pane(quiet_window_ms=1000)
    repo.git("checkout", "-q", "wide")
    screen.sees("▸ checkout main → wide", "500 files", "+500 −0", "▸ session start")
    screen.press("o", "s").sees("▾ checkout", "#500")
    screen.press("o", "G", "enter", "s").sees("▸ checkout", "as this session found it", "1   one")


def test_keys_answer_during_a_burst(repo, walk):
    screen = walk()
    script = "mkdir gen; n=0; until [ -e ../enough ] && [ $n -ge 2000 ]; do echo $n > gen/f$((n++ % 4000)).py; done"
    burst = repo.spawn("-c", script, program="bash")
    for _ in range(3):
        screen.press("?").sees("Move through").press("?").sees(without="Move through")
    assert burst.poll() is None
    repo.write("../enough", "")
    repo.changes(2000)
    screen.press("g").until(
        lambda: any("▸" in line and "files" in line and "baseline" not in line for line in screen.lines)
    )


def test_skipped_files_polling_and_recovered_edits_are_said(repo, pane):
    repo.write("huge.py", "x" * 500)
    screen = pane(max_track_bytes=100, poll=1).sees("1 file not recorded", "Polling for changes")
    repo.edit("a.py", "found\n")
    screen.sees("+ found", "found late")


@pytest.mark.parametrize("opening", ["?", ":", "@", "/", "f", "enter", "u", "U"])
def test_closing_a_dialog_returns_to_following_or_to_the_place_being_read(repo, pane, opening):
    screen = pane()
    screen.edit("a.py", "first\n")
    screen.press(opening).sees(without="FOLLOWING")
    repo.edit("b.py", "second\n")
    screen.sees("1 new").press("esc").sees("FOLLOWING", "+ second")
    screen.press("down", opening, "esc").sees("READING", "+ first")
    assert repo.rows("SELECT 1 FROM annotations UNION SELECT 1 FROM drafts") == []


@pytest.mark.parametrize("opening", ["?", ":", "U", "@"])
def test_a_dialog_leaves_the_list_and_the_diff_scrolled_as_they_were(pane, opening):
    screen = pane(size=(100, 30))
    for name in ("c.py", "b.py", "a.py"):
        screen.edit(name, LONG.replace("line", "#"))
    screen.press("3", "down", "tab", *["down"] * 15).sees("+ # 15")
    before = screen.lines[1:-2]
    assert screen.press(opening, "esc").lines[-20:-2] == before[-18:]
    assert "a.py" in screen.lines[1]
