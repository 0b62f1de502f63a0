"""`log`, `show` and `diff`, through the real executable."""

import hashlib
import json

from tests.support.waiting import wait_for


def test_log_show_and_diff_tell_the_same_story(repo):
    repo.watch()
    repo.edit("a.py", "one\n2\nthree\n")
    repo.edit("src/c.py", "new\n")
    repo.edit("data.bin", b"\0\1")
    repo.shell("mv b.py d.py")
    repo.changes(4)
    repo.edit("a.py", "one\ntwo\nthree\n")
    rows = repo.json("log")
    assert [(row["kind"], row["path"], row["added"]) for row in rows] == [
        ("modified", "a.py", 1),
        ("added", "src/c.py", 1),
        ("added", "data.bin", None),
        ("renamed", "d.py", 0),
        ("modified", "a.py", 1),
    ]
    assert rows[0]["after"] == hashlib.sha256(b"one\n2\nthree\n").hexdigest()
    assert "back to before #1" in repo.run("log", "--after", 1, "--path", "a.*").out
    assert repo.run("log", "--by", "codex").out == ""
    assert repo.run("show", 1).out.endswith("@@ -1,3 +1,3 @@\n one\n-two\n+2\n three\n")
    assert repo.run("show", 1, "--after").stdout == b"one\n2\nthree\n"
    assert repo.run("diff", "--name-status").out == "R\tb.py\td.py\nA\tdata.bin\nA\tsrc/c.py\n"
    assert [row["path"] for row in repo.json("diff", "--since", 1, "--until", 2)] == ["src/c.py"]
    assert repo.run("diff", "--name-status", "--path", "b.py").out == "R\tb.py\td.py\n"
    patch = repo.run("diff")
    assert "Not in the patch: data.bin" in patch.err
    repo.run("apply", "-R", program="git", stdin=patch.stdout)
    assert repo.git("status", "--short") == b"?? data.bin\n"


def test_what_cannot_be_shown_is_refused_with_a_remedy(repo):
    assert "has no session" in repo.run("log", expect=1).err
    repo.watch(detect_text=False)
    repo.edit("table.csv", "a,b\n")
    assert "`diffwalker log`" in repo.run("show", 2, expect=1).err
    assert "did not exist before" in repo.run("show", 1, "--before", expect=1).err
    assert 'source_extensions_extra = ["csv"]' in repo.run("show", 1, "--after", expect=1).err
    assert "no turn 3" in repo.run("diff", "--turn", 3, expect=1).err
    repo.run("show", 1, "--before", "--after", expect=2)


def test_log_follows_through_a_reset(folder):
    folder.watch()
    following = folder.spawn("log", "--follow", "--json")
    folder.write("a.py", "first\n")
    assert json.loads(following.stdout.readline())["path"] == "a.py"
    folder.run("watch", "reset")
    wait_for(folder.writer_pid)
    folder.write("b.py", "second\n")
    assert json.loads(following.stdout.readline()).items() >= {"seq": 1, "path": "b.py"}.items()


def test_a_terminal_gets_marks_and_a_pipe_gets_bytes(folder, terminal):
    folder.watch()
    folder.edit("a.py", "\x1b[2Jone\u202e\n".encode("utf-16"))
    assert folder.run("show", 1, "--after").stdout == "\x1b[2Jone\u202e\n".encode("utf-16")
    shown = terminal(folder, "show", 1, program="diffwalker").sees("+␛[2Jone<U+202E>", "-three")
    assert b"\x1b" not in shown.raw


def test_diff_stat_lists_each_file_with_its_lines_and_the_totals(repo):
    repo.watch()
    repo.edit("a.py", "one\n2\nthree\nfour\n")
    repo.edit("logo.png", b"\0")
    first, second, totals = repo.run("diff", "--stat").out.splitlines()
    assert (first, totals) == (" a.py     | 3 ++-", " 2 files changed, 2 insertions(+), 1 deletion(-)")
    assert second.startswith(" logo.png | ")
