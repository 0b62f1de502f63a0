"""Being a good guest in the terminal."""

import os
import re
import signal
import sys

import pytest

from diffwalker.lifecycle.logs import log_path
from tests.support.tmux import Tmux
from tests.support.waiting import wait_for

WITH_A_BUG = """
from diffwalker.cli import entry
from diffwalker.review.controller import ReviewController
from diffwalker.tui import overlays
{} = lambda *_: 1 / 0
entry.walk()
"""


@pytest.mark.parametrize("ending", ["q", "ctrl c", signal.SIGTERM, signal.SIGHUP])
def test_leaving_restores_the_terminal_and_records_the_open_batch(repo, walk, ending):
    screen = walk(quiet_window_ms=60_000, batch_hard_cap_ms=60_000)
    repo.write("a.py", "last words\n")
    screen.press(ending) if isinstance(ending, str) else screen.process.send_signal(ending)
    assert screen.ended() == 0
    screen.until(lambda: screen.is_restored and b"`walk --resume` reopens it" in screen.raw)
    assert [row["path"] for row in repo.changes()] == ["a.py"]


@pytest.mark.parametrize("victim", ["overlays.help_lines", "ReviewController.set_overlay"])
def test_a_bug_in_a_frame_or_an_action_is_reported_and_recording_goes_on(repo, walk, victim):
    screen = walk(program=(sys.executable, "-c", WITH_A_BUG.format(victim))).press("?")
    screen.sees("bug in diffwalker", "ZeroDivisionError")
    repo.edit("a.py", "still_recorded\n")
    screen.press("esc", "esc").sees("+ still_recorded").quit()
    assert screen.is_restored and "ZeroDivisionError" in log_path(repo.path).read_text()


def test_a_terminal_that_nobody_reads_holds_up_no_state_and_is_repainted_when_it_drains(repo, walk):
    screen = walk(size=(300, 100), quiet_window_ms=20)
    with screen.unread():
        for number in range(15):
            repo.edit("a.py", "".join(f"state {number} {os.urandom(100).hex()}\n" for _ in range(90)))
        assert screen.is_full
    assert [row["source"] for row in repo.changes()] == ["fs_watch"] * 15
    screen.sees("15 changes", "+ state 14")


def test_ctrl_s_is_still_a_key_after_a_suspend(repo):
    with Tmux() as tmux:
        shell = tmux.start(repo.path, "bash --norc")
        tmux.press(shell, "walk", "Enter")
        tmux.sees(shell, "session start:")
        repo.edit("a.py", "first\n")
        tmux.sees(shell, "+ first")
        tmux.press(shell, "C-z")
        tmux.sees(shell, "Stopped")
        tmux.press(shell, "fg", "Enter")
        tmux.sees(shell, "+ first")
        tmux.press(shell, "Enter", "Why?", "C-s")
        tmux.sees(shell, "┃ Why?")


def test_copying_also_goes_to_pbcopy_where_there_is_one(repo, walk, tmp_path):
    (tmp_path / "pbcopy").write_text(f"#!/bin/sh\ncat > {tmp_path}/part; mv {tmp_path}/part {tmp_path}/pasteboard\n")
    (tmp_path / "pbcopy").chmod(0o755)
    screen = walk(env={"PATH": f"{tmp_path}:{os.environ['PATH']}"})
    repo.edit("a.py", "first\n")
    screen.sees("+ first").press("y").until((tmp_path / "pasteboard").exists)
    assert (tmp_path / "pasteboard").read_text() == "a.py"


def test_a_click_or_a_drag_straight_after_a_key_lands_on_the_new_layout(repo, walk):
    repo.write("a.py", "".join(f"line {number}\n" for number in range(100)))
    screen = walk()
    repo.edit("a.py", "".join(f"line {number}\n" for number in range(101)))
    screen.sees("+ line 100").press("F").sees("line 80")
    screen.type("F\x1b[<0;60;20M\x1b[<0;60;6MF\x1b[<32;60;20MF\x1b[<32;60;22Mx\x13").sees("◇ waiting", without="bug")
    screen.quit()


def test_a_closed_terminal_ends_the_pane(repo, walk):
    screen = walk()
    screen.hang_up()
    screen.ended()
    assert repo.json("watch", "status")[0]["stop_reason"] == "quit"


def test_without_a_terminal_walk_points_to_log_and_resets_nothing(repo):
    assert "log --follow" in repo.run(program="walk", expect=1).err
    assert not repo.store.path.exists()


def test_a_small_pane_is_one_column_and_no_size_crashes(repo, walk):
    screen = walk(size=(60, 15))
    repo.edit("a.py", "one\nTWO\nthree\n")
    screen.sees("M a.py", "- two", "+ TWO", "FOLLOWING", "? help", without="│")
    for size in ((1, 1), (17, 5), (3, 40), (300, 2)):
        screen.resize(*size).press("?", "?")
    screen.resize(60, 15).press("enter").sees("Note on a.py", "^s send")


def test_it_is_readable_with_no_colour_and_no_unicode(repo, walk):
    screen = walk(env={"NO_COLOR": "1", "LANG": "C"})
    repo.edit("a.py", "one\ntwo_é\nthree\n")
    screen.sees("+ two_?", "+1 -1", "| M a.py")
    assert screen.raw.isascii()
    assert {(cell.fg, cell.bg) for row in screen.screen.buffer.values() for cell in row.values()} == {("default",) * 2}


def test_a_terminal_that_says_it_is_light_gets_the_light_theme(repo, walk):
    screen = walk(env={"COLORTERM": "truecolor"})
    repo.edit("a.py", "unrelated\n")
    assert screen.cell("unrelated").bg == "16301f"
    screen.type("\x1b]11;rgb:ffff/ffff/ffff\x1b\\").until(lambda: screen.cell("unrelated").bg == "e2f8e6")
    screen.sees("FOLLOWING")


def test_keys_are_remapped_in_the_settings_and_the_footer_follows(repo, walk, terminal, tmp_path):
    settings = tmp_path / "home" / ".config" / "talking-stick" / "watch.toml"
    settings.parent.mkdir(parents=True)
    settings.write_text('[keys]\nhlep = "H"\n')
    assert terminal(repo).sees("Did you mean `help`").ended() == 1
    settings.write_text('[keys]\nhelp = "H"\n')
    walk().sees("H help").press("H").sees("Move through")


def test_split_opens_a_pane_beside_this_one_in_real_tmux(repo):
    assert "not inside tmux" in repo.run("--split", program="walk", expect=1).err
    with Tmux() as tmux:
        shell = tmux.start(repo.path, "sh", size=(160, 30))
        tmux.press(shell, "TALKING_STICK_WATCH_UNDO_TEXT='Mine;' tt walk --split", "Enter")
        wait_for(repo.writer_pid, lambda: tmux.text(shell))
        (walker,) = set(re.findall(r"%\d+", tmux.run("list-panes", "-F", "#{pane_id}"))) - {shell}
        tmux.press(shell, "echo beside >> a.py", "Enter")
        tmux.sees(walker, "+ beside")
        tmux.press(walker, "u", "C-s")
        tmux.sees(walker, "┃ Mine;")
        assert "Mine;\n" not in tmux.text(shell)
        tmux.press(walker, "q")
        wait_for(lambda: repo.writer_pid() is None)


def test_the_key_that_the_cleared_message_names_brings_the_session_back(repo, walk):
    screen = walk()
    repo.edit("a.py", "worth_keeping\n")
    screen.quit()
    screen = walk().sees("Cleared the previous session: 1 change", "So does the key O.", without="worth_keeping")
    screen.press("O").sees("Brought back", "+ worth_keeping", without="was reset")
