"""Making a diff readable."""

import ctypes
import locale
import os

from tests.support.tmux import Tmux
from tests.support.waiting import wait_for

SOURCE = "def first():\n" + "".join(f"    step({number})\n" for number in range(60))


def test_invisible_changes_are_visible(repo, pane):
    repo.write("long.js", "word " * 40_000 + "finale\n")
    repo.write("b.txt", "alpha\nbeta\n")
    screen = pane()
    repo.edit("long.js", "word " * 40_000 + "ending\n")
    screen.sees("finale", "ending", "characters›")
    assert screen.look("ending").background != screen.look("word ending").background
    screen.press("z").sees("word ending", without="characters›").press("z", "esc")
    repo.edit("a.py", "one\r\ntwo\r\nthree\r\n")
    screen.sees("LF → CRLF", "- two LF", "+ two CRLF")
    repo.edit("b.txt", "alpha\nbeta")
    screen.sees("final newline removed", "+ beta no newline at end")
    repo.edit("b.txt", "  alpha\nbeta")
    screen.sees("indentation only", "+ ··alpha")


def test_hunks_context_and_side_by_side(repo, pane):
    repo.write("a.py", SOURCE)
    screen = pane(size=(140, 20))
    repo.edit("a.py", SOURCE.replace("step(10)", "leap(10)").replace("step(50)", "leap(50)"))
    screen.sees("@@ line 12  def first():", "leap(10)", without="step(19)")
    screen.until(lambda: screen.look("7)").foreground != screen.look("step(7)").foreground)
    screen.press("+").sees("step(19)").press("-", "]").sees("▶52    -")
    screen.press("v").until(lambda: any("step(50)" in line and "leap(50)" in line for line in screen.lines))
    screen.press("F", "g").sees("def first():", without="@@")
    screen.press("Z").sees("def first():", without="1 change")
    screen.mouse(0, screen.find("3:session")).sees("[3:session]")


def test_stepping_through_versions_stays_on_the_same_code(repo, pane):
    repo.write("a.py", SOURCE)
    screen = pane()
    repo.edit("a.py", "# a\n# b\n# c\n" + SOURCE)
    repo.edit("b.py", "between\n")
    repo.edit("a.py", "# a\n# b\n# c\n" + SOURCE.replace("step(30)", "leap(30)"))
    place = screen.sees("version 2 of 2").find("step(30)")
    assert screen.press(",").sees("version 1 of 2", "32 35").find("step(30)") == place
    screen.press(",").sees("no earlier version").press(".").sees("version 2 of 2", "leap(30)")


def test_search_goes_across_the_session_and_a_burst_of_keys_is_a_query(repo, walk):
    screen = walk()
    repo.edit("a.py", "a quux needle\n")
    repo.edit("b.py", "nothing\n")
    repo.edit("b.py", "QUUX\nand quux\n")
    screen.sees("#3").type("/quux\r").sees("/quux 1 of 3", "#3")
    screen.press("n", "n").sees("3 of 3", "#1", "▶  1 + a quux").press("n").sees("1 of 3").press("N").sees("3 of 3")
    screen.type("/QUUX\r").sees("1 of 1").type("/absent\r").sees("no match")
    assert repo.rows("SELECT * FROM annotations") == []
    screen.type("fa.py\r").sees("1 change filter: a.py", without="M b.py")
    screen.type("fx\r").sees("Nothing matches the filter").press("esc").sees("3 changes", "READING")


def test_files_without_a_body_say_why(repo, pane):
    repo.write("big.sql", "x\n" * 600)
    repo.write("logo.png", b"\0old")
    screen = pane(max_blob_bytes=1000, max_render_bytes=100, detect_text=False)
    repo.edit("big.sql", "x\n" * 700)
    screen.sees("1.2 KB → 1.4 KB", "Too large to render", "max_blob_bytes")
    repo.edit("logo.png", b"\0new")
    screen.sees("Binary file", "… → ")
    repo.edit("table.csv", "a,b\n")
    screen.sees("source_extensions_extra")
    repo.edit("a.py", "wide\n" * 50)
    screen.sees("Collapsed", without="+ wide").press("o").sees("+ wide")


def test_odd_names_and_control_characters_keep_the_columns(repo, walk):
    screen = walk(size=(120, 40))
    for name in ["한국어 폴더/파일.md", "[id].ts", "-n.py", '"q".py', "new\nline.py", os.fsdecode(b"\xff.py")]:
        repo.write(name, f"\x1b[2J\u202e{len(name)} 한글\n")
    screen.sees("한국어 폴더/파일.md", "[id].ts", "-n.py", '"q".py', "new␊line.py", "<0xFF>.py", "␛[2J<U+202E>")
    assert {screen.screen.buffer[line][36].data for line in range(1, 38)} == {"│"}
    assert "\u202e".encode() not in screen.raw


def test_the_editor_opens_at_the_line_while_recording_goes_on(repo, walk, tmp_path):
    editor = tmp_path / "editor"
    editor.write_text('#!/bin/sh\necho "opened $1 ${2##*/}"; echo mine >> "$2"; read reply\n')
    editor.chmod(0o755)
    screen = walk(env={"EDITOR": str(editor)})
    repo.edit("a.py", "one\nTWO\nthree\n")
    screen.sees("+ TWO").press(" ")
    repo.edit("a.py", "zero\none\nTWO\nthree\n")
    screen.sees("1 new").press("e").sees("opened +3 a.py")
    assert repo.changes(3)[-1]["attributed_to"] == "human:operator"
    screen.press("enter").sees("by you", "HOLDING")
    screen.press("m", "j", "j", "y")
    wait_for(lambda: screen.copied == ["TWO\nthree"], lambda: screen.copied)


def test_a_no_break_space_has_a_mark(repo, pane):
    repo.write("a.txt", "one\ntwo\nthree\n")
    screen = pane()
    repo.edit("a.txt", "one\nt\xa0wo\nthree\n")
    screen.sees("+ t⍽wo")


def test_a_wrapped_line_of_hindi_keeps_its_words_and_the_divider_in_tmux(repo):
    words = [f"हिन्दी{number}क्षत्रिय" for number in range(30)]
    with Tmux() as tmux:
        pane = tmux.start(repo.path, "walk", size=(120, 30))
        tmux.sees(pane, "session start:")
        repo.edit("हिन्दी ❤️.md", " ".join(words) + "\n")
        tmux.sees(pane, *words)
        libc = ctypes.CDLL(None)  # Which is how tmux measures.
        locale.setlocale(locale.LC_CTYPE, "C.UTF-8")
        left_parts = [line.partition("│")[0] for line in tmux.text(pane).splitlines()[1:-2]]
        assert {sum(libc.wcwidth(ord(character)) for character in part) for part in left_parts} == {36}


def test_a_wrapped_line_of_emoji_with_modifiers_keeps_its_words_in_tmux(repo):
    words = [f"word{number}x" for number in range(30)]
    with Tmux() as tmux:
        pane = tmux.start(repo.path, "walk", size=(120, 30))
        tmux.sees(pane, "session start:")
        repo.edit("a.py", " 👍🏽👩🏿\u200d💻❤️ ".join(words) + "\n")
        tmux.sees(pane, *words)


def test_a_pure_rename_says_so(repo, pane):
    screen = pane()
    repo.shell("mv a.py c.py")
    screen.sees("a.py → c.py", "Only renamed.")


def test_half_a_laptop_screen_gives_the_diff_all_its_width_and_wraps_between_words(repo, pane):
    screen = pane(size=(100, 45))
    words = [f"argument_number_{number}," for number in range(12)]
    repo.edit("a.py", "x" * 90 + "\n" + " ".join(words) + "\n")
    screen.until(lambda: all(word in screen.text for word in ["+ " + "x" * 90, *words]))
