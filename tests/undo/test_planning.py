"""What an undo does to real files, whatever made the changes."""

import os
import stat

import pytest

from diffwalker.base.errors import WalkError
from diffwalker.history.selection import Selection, parse_lines, parse_seqs
from diffwalker.undo.service import broken_links, folders_left_behind
from tests.undo.played import Played
from tests.undo.story import by, numbered

A, B = by("claude:a", 1), by("codex:b", 2)


@pytest.fixture
def played(tmp_path):
    return Played(tmp_path, f=numbered(20))


def permissions(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_one_agents_edits_go_and_the_others_stay_through_a_rename(played):
    played.write("f", numbered(20, _2="a"), A)
    played.write("f", numbered(20, _2="a", _10="b"), B)
    played.shell("mv f g", B)
    played.write("g", numbered(20, _2="aa", _10="b", _18="a"), A)
    assert played.undo(Selection(agent="claude")) == {}
    assert played.files() == {"g": (numbered(20, _10="b").encode(), False)}


@pytest.mark.parametrize("states", [("ab",), ("ab", "", "ab"), ("a",)], ids=["undone", "redone too", "partly undone"])
def test_lines_that_an_undo_brought_back_go_with_the_rest_of_their_agents_work(played, states):
    played.write("f", numbered(20, _2="a", _15="b"), A)
    played.write("f", numbered(20), by("claude:a", 2))
    for number, back in enumerate(states, 3):
        lines = {name: text for name, text in (("_2", "a"), ("_15", "b")) if text in back}
        played.write("f", numbered(20, **lines), by("human:me", number))
    played.write("f", played.text("f") + "other\n", B)
    assert played.undo(Selection(agent="claude")) == {}
    assert played.text("f") == numbered(20) + "other\n"


def test_undoing_a_rename_keeps_the_later_edit_under_the_old_name(played):
    rename = played.shell("mv f g")
    played.write("g", numbered(20, _3="later"))
    played.undo(rename)
    assert played.files() == {"f": (numbered(20, _3="later").encode(), False)}
    assert played.plan(rename) == []


@pytest.mark.parametrize(
    ("first", "second", "reason"),
    [
        ("sed -i.x 5s/$/a/ f; rm f.x", "sed -i.x 5s/$/b/ f; rm f.x", "was edited since, near line 5"),
        ("echo a >> f", "rm f", "was deleted since"),
        ("echo a > n", "echo b >> n", "was edited since it was made"),
        ("rm f", "echo new > f", "was made anew since"),
        ("mv f g", "mv g h", "was renamed again since"),
        ("mv f g", "echo new > f", "cannot move to f, which is taken by another file"),
        ("rm f", "mkdir f; echo x > f/x", "is a folder now"),
        (r"printf 'a\0' > f", r"printf 'b\0' > f", "was changed since, and has no lines to merge"),
    ],
)
def test_a_conflict_leaves_the_file_alone(played, first, second, reason):
    target = played.shell(first)
    played.shell(second)
    before = played.files()
    assert list(played.undo(target).values()) == [reason]
    assert played.files() == before


def test_a_turn_can_be_undone_after_its_last_change_was(played):
    played.write("f", numbered(20, _2="first"), A)
    played.undo(played.write("f", numbered(20, _2="second"), A))
    assert played.undo(Selection(turn=1)) == {}
    assert played.text("f") == numbered(20)


@pytest.mark.parametrize(
    ("encoding", "ending"), [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-32", "\n"), ("cp1252", "\r")]
)
def test_a_merge_keeps_the_encoding_and_the_line_endings(tmp_path, encoding, ending):
    def body(**replaced):
        return numbered(12, _6="café <<<<<<<", **replaced).removesuffix("\n").replace("\n", ending).encode(encoding)

    played = Played(tmp_path, **{"f.txt": body()})
    first = played.write("f.txt", body(_1="a", _3="a"))
    played.write("f.txt", body(_1="a", _3="a", _12="b"))
    played.undo(first._replace(lines=range(1)))
    assert played.files()["f.txt"][0] == body(_3="a", _12="b")
    played.undo(first)
    assert played.files()["f.txt"][0] == body(_12="b")


@pytest.mark.parametrize(
    ("lines", "old_lines", "result"),
    [
        ("2", None, "a b C x y d f"),
        ("2-3", None, "a b c x y d f"),
        ("5", None, "a b c d f"),
        ("6-7", None, "a B C x y d e f"),
        ("7", None, "a B C x y d e f"),
        (None, "2", "a b B C x y d f"),
    ],
)
def test_chosen_lines_are_undone(tmp_path, lines, old_lines, result):
    played = Played(tmp_path, f="a\nb\nc\nd\ne\nf\n")
    target = played.write("f", "a\nB\nC\nx\ny\nd\nf\n")
    if lines == "5":  # The rest of a replacement can be undone after a part of it.
        played.undo(target._replace(lines=parse_lines("2-4")))
    played.undo(target._replace(lines=lines and parse_lines(lines), old_lines=old_lines and parse_lines(old_lines)))
    assert played.text("f").split() == result.split()


def test_lines_that_the_change_did_not_touch_are_an_error(played):
    target = played.write("f", numbered(20, _2="a"))
    for lines in ("9", "400-500"):
        with pytest.raises(WalkError, match="None of those lines"):
            played.plan(target._replace(lines=parse_lines(lines)))


def test_a_target_is_named_as_it_is_typed():
    target = Selection.of_changes([12, 3, 13, 14])._replace(path="my file", lines=range(4, 9))
    assert target.command_line("undo") == "diffwalker undo 3,12-14 --path 'my file' --lines 5-9"
    assert (parse_seqs("3,12-14"), parse_lines("5-9")) == (target.seqs, target.lines)
    for text in ("", "0", "9-5", "x", "1-", "9" * 30):
        with pytest.raises(WalkError, match="names no lines"):
            parse_lines(text)


def test_a_private_file_comes_back_private_and_none_is_opened_up(played):
    played.shell("echo secret > key; chmod 600 key")
    played.undo(played.shell("rm key"))
    assert permissions(played.root / "key") == 0o600
    played.undo(played.shell("echo other > new; chmod 644 new; mv new key"))
    assert permissions(played.root / "key") == 0o600
    played.undo(played.shell("chmod 600 f; echo more >> f"))
    assert permissions(played.root / "f") == 0o600


def test_a_mode_is_undone_apart_from_a_later_edit(played):
    mode = played.shell("chmod +x f")
    played.shell("echo later >> f")
    played.undo(mode)
    assert played.files() == {"f": (numbered(20).encode() + b"later\n", False)}


@pytest.mark.skipif(os.geteuid() != 0, reason="Only root can give a file away.")
def test_the_owner_is_kept(played):
    os.chown(played.root / "f", 1234, 5678)
    played.undo(played.shell("echo more >> f"))
    assert ((played.root / "f").stat().st_uid, (played.root / "f").stat().st_gid) == (1234, 5678)


def test_breaking_a_hard_link_is_said_and_leaves_the_other_name_alone(played, tmp_path):
    os.link(played.root / "f", tmp_path / "other")
    steps = played.plan(played.shell("echo more >> f"))
    assert "Hard links will be broken" in next(broken_links(steps, played.disk))
    played.apply(steps)
    assert (tmp_path / "other").read_text().endswith("more\n") and played.text("f") == numbered(20)


def test_files_that_stay_behind_in_a_moved_folder_are_named(played):
    played.write("src/a/b.py", "b\n")
    move = played.shell("mv src lib")
    played.put("lib/.env", "ignored\n")
    (warning,) = folders_left_behind(played.plan(move), played.disk)
    assert warning == "lib/ keeps 1 file that this does not move: lib/.env."


@pytest.mark.parametrize("path", ["../outside", "/tmp/outside", ".git/config", "sub/.GIT/hooks/x"])
def test_a_journal_cannot_send_an_undo_outside_or_into_git(played, path):
    target = played.shell("rm f")
    played.changes[0] = played.changes[0]._replace(path=path)
    assert [step.reason for step in played.plan(target)] == ["lies outside the workspace, or in .git"]


@pytest.mark.parametrize(("old", "new"), [("button.py", "Button.py"), ("caf\u00e9.py", "cafe\u0301.py")])
def test_a_respelled_name_is_undone_where_both_spellings_find_the_file(tmp_path, monkeypatch, old, new):
    played = Played(tmp_path, **{old: "one\n"})
    (played.root / old).rename(played.root / new)
    rename = played.record()
    played.write(new, "one\ntwo\n")
    real = os.lstat

    def blind(path, **options):
        other = str(played.root / new)
        return real(other if str(path) == str(played.root / old) and os.access(other, os.F_OK) else path, **options)

    monkeypatch.setattr(os, "lstat", blind)
    assert played.undo(rename) == {}
    assert played.files() == {old: (b"one\ntwo\n", False)}


def test_a_step_names_all_its_changes_and_keeps_few_of_them(tmp_path):
    played = Played(tmp_path, f="0\n")
    for number, author in enumerate([A, A, B, A, A, A], 1):
        played.write("f", f"{number}\n", author)
    (step,) = played.plan(Selection(since=0))
    assert step.record()["changes"] == step.blocked("is in use").record()["changes"] == [1, 2, 3, 4, 5, 6]
    assert [change.seq for change in step.changes] == [1, 3, 6]


def test_a_step_is_blocked_by_the_changes_of_a_file_that_is_planned_apart_from_it(tmp_path):
    played = Played(tmp_path, f="0\n")
    removal = played.shell("rm f")
    played.write("f/inside", "1\n")
    (step,) = played.plan(removal)
    assert (step.action, [change.path for change in step.blocked_by]) == ("conflict", ["f/inside"])
