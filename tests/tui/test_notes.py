"""Writing notes on the real screen."""

import sqlite3
from contextlib import closing

from tests.support.waiting import wait_for

RANGES = "SELECT line_side, line_start, line_end, body FROM annotations ORDER BY rowid"


def saved(repo, number):
    wait_for(lambda: len(repo.rows(RANGES)) >= number)
    return [tuple(row.values()) for row in repo.rows(RANGES)]


def test_keys_and_mouse_mark_the_same_ranges_on_either_side(repo, pane):
    screen = pane(explain_text="Why?", undo_text="Undo.")
    repo.edit("a.py", "one\nnew_2\nnew_3\n")
    screen.sees("+ new_3")
    for start, end in (("- two", "- three"), ("+ new_3", "+ new_2")):
        screen.sees(without="pending").mouse(0, screen.find(start)).mouse(32, screen.find(end))
        screen.press("x", "ctrl s").sees(f"{1 + (start[0] == '+')} note")
    for keys in (("g", "]", "m", "j", "u"), ("j", "m", "j", "m", "g", "u"), ("G", "x"), ("tab", "u")):
        screen.press(*keys, "ctrl s")
    assert saved(repo, 6) == [
        ("before", 2, 3, "Why?"),
        ("after", 2, 3, "Why?"),
        ("before", 2, 3, "Undo."),
        ("after", 2, 3, "Undo."),
        ("after", 3, 3, "Why?"),
        ("after", None, None, "Undo."),
    ]


def test_a_paste_is_one_note_byte_for_byte_and_a_reply_shows_under_it(repo, walk):
    screen = walk()
    repo.edit("a.py", "one\nTWO\nthree\n")
    pasted = "quit q\n\tx \x1b[A é 한\nu / ?"
    screen.sees("+ TWO").paste("xq").sees("Pasted text goes into a note")
    screen.press("tab", "j", "enter").sees("Note on a.py:2", "│ + TWO", "no agent is listening")
    screen.paste(pasted.replace("\n", "\r")).press("!", "!", "backspace", "ctrl s")
    screen.sees("◇ waiting", "diffwalker setup", "1 note waiting")
    assert saved(repo, 1) == [("after", 2, 2, pasted + "!")]
    (note,) = repo.json("inbox", "--agent", "bob")
    screen.sees("◉ read by bob")
    repo.run("reply", note["id"], "Fixed \x1b[2J it.")
    screen.sees("↩ bob replied on a.py:2", "┃ Fixed ␛[2J it.")
    assert screen.find("+ TWO")[1] < screen.find("┃ Fixed")[1] < screen.find("3 3   three")[1]
    screen.press("Y").until(lambda: screen.copied)
    assert screen.copied[0].startswith("[diff-walker] a.py:2 (change #1, batch #1)\n> + TWO\nquit q")


def test_a_draft_and_saved_notes_survive_a_kill(repo, walk, terminal):
    screen = walk()
    repo.edit("a.py", "first\n")
    screen.sees("+ first").press("enter").type("Saved one").press("ctrl s").sees("Note saved")
    screen.press("m", "enter").type("Half a\r\tthought")
    repo.edit("a.py", "second\n")
    screen.sees("1 new", "Half a")
    wait_for(
        lambda: repo.rows("SELECT 1 FROM drafts, review_position WHERE body LIKE '%ght' AND position LIKE '%draft%'")
    )
    screen.close()
    resumed = terminal(repo, "--resume").sees("TYPING", "Half a", "thought", "Saved one", "#1")
    resumed.type(" more").press("ctrl s")
    assert saved(repo, 2)[1] == ("before", 1, 1, "Half a\n\tthought more")
    assert repo.rows("SELECT * FROM drafts") == []


def test_the_list_of_notes_jumps_to_each_and_reopens_drafts(repo, pane):
    screen = pane()
    repo.edit("a.py", "first\n")
    repo.run("inbox", "--agent", "bob")
    screen.sees("+ first").press("enter", "ctrl s").sees("The note is empty")
    screen.type("For Bob").press("ctrl t").sees("To bob").press("ctrl s").sees("sent to bob").press("esc")
    repo.edit("b.py", "second\n")
    screen.sees("+ second").press("enter").type("Later").press("esc").sees("Draft kept", "✎ draft")
    screen.press("@").sees("Notes", "b.py  Later", "a.py  For Bob").press("s", "enter").sees("#1", "┃ For Bob")
    screen.press("@", "enter").sees("Note on b.py", "Later").press("ctrl x").sees("Draft discarded", without="✎")


def test_an_attached_pane_annotates_while_no_writer_runs(repo, terminal):
    repo.watch()
    repo.edit("a.py", "first\n")
    screen = terminal(repo).sees("attached", "+ first")
    repo.run("watch", "stop")
    screen.sees("Recording was stopped").press("x", "ctrl s").sees("◇ waiting")
    assert [note["seq"] for note in repo.json("inbox")] == [1]


def test_an_undelivered_note_shows_why_and_a_key_retries_it(repo, pane, tmp_path):
    screen = pane()
    repo.edit("a.py", "first\n")
    room = tmp_path / "data" / "watch" / "room.sqlite"
    with closing(sqlite3.connect(room, isolation_level=None)) as database:
        database.execute("CREATE TRIGGER jam BEFORE INSERT ON notes BEGIN SELECT raise(FAIL, 'jammed'); END")
        screen.sees("+ first").press("x", "ctrl s").sees("◷ pending", "1 undelivered", "jammed")
        screen.press("t").sees("Still undelivered")
        database.execute("DROP TRIGGER jam")
    screen.press("t").sees("◇ waiting", without="1 undelivered")


def test_a_burst_and_a_changeset_take_a_note_as_a_whole(repo, pane):
    screen = pane(quiet_window_ms=1000)
    repo.shell("mkdir gen; for n in $(seq 30); do echo $n > gen/f$n.py; done")
    screen.sees("▸ 30 files").press("enter").type("just the formatter?").press("ctrl s").sees("┃ just the formatter?")
    repo.edit("a.py", "too\n")
    screen.sees("+ too").press("3", "A").sees("Note on all files").type("All of it").press("ctrl s").sees(
        "2 notes waiting"
    )
    burst, session = repo.json("inbox")
    assert (burst["path"], burst["seq"], burst["quote"].splitlines()[0]) == ("gen/", 30, "A gen/f1.py")
    assert (session["path"], session["seq"], len(session["quote"].splitlines())) == ("./", 31, 31)


def test_a_ready_made_note_is_shown_before_it_is_sent_and_not_sent_twice_unread(repo, pane):
    screen = pane()
    repo.edit("a.py", "first\n")
    screen.sees("+ first").press("u").sees("Note on a.py", "Please undo this change.")
    assert repo.rows(RANGES) == []
    screen.press("ctrl s", "u", "ctrl s").sees("sent that already")
    assert len(saved(repo, 1)) == 1
