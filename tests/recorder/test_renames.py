"""Renames, the hint for a doubtful one, and what happens to both while git fails."""

from diffwalker.recorder import recorder
from tests.recorder.running import counts


def lines(name, numbers):
    return "".join(f"line {number} of the file {name}\n" for number in numbers)


def test_a_rename_is_one_row_even_with_an_edit_and_a_doubtful_one_is_a_hint(repo, watch):
    for name in ("same", "edited", "doubtful", "unrelated"):
        repo.write(f"{name}.py", lines(name, range(40)))
    repo.write("logo.png", b"\x89PNG\0")
    running = watch(repo)
    with running.paused():
        repo.shell("mv same.py same2.py; mv logo.png logo2.png; rm edited.py doubtful.py unrelated.py")
        repo.write("edited2.py", lines("edited", range(41)))
        repo.write("doubtful2.py", lines("doubtful", range(28)) + "rewritten from here on\n" * 12)
        repo.write("other.py", "nothing like it\n")
    rows = {
        row["path"]: (row["kind"], row["rename_from"], row["similar_to"], counts(row)) for row in running.new_rows()
    }
    assert rows == {
        "same2.py": ("renamed", "same.py", None, (0, 0)),
        "logo2.png": ("renamed", "logo.png", None, (None, None)),
        "edited2.py": ("renamed", "edited.py", None, (1, 0)),
        "doubtful.py": ("deleted", None, None, (0, 40)),
        "doubtful2.py": ("added", None, "doubtful.py", (40, 0)),
        "unrelated.py": ("deleted", None, None, (0, 40)),
        "other.py": ("added", None, None, (1, 0)),
    }


def test_a_renamed_folder_renames_each_file_and_is_still_watched(repo, watch):
    repo.shell("mkdir -p old/sub; touch old/__init__.py; echo 1 | tee old/one.py old/sub/twin.py")
    running = watch(repo)
    with running.paused():
        repo.shell("mv old new")
    assert running.news() == [f"renamed old/{name} new/{name}" for name in ("__init__.py", "one.py", "sub/twin.py")]
    assert repo.edit("new/sub/twin.py", "2\n")["kind"] == "modified"


def test_rows_are_committed_while_git_fails_and_measured_once_it_works(repo, watch, broken_git, monkeypatch):
    monkeypatch.setattr(recorder, "_REMEASURE_SECONDS", 0.05)
    repo.write("old.py", lines("old", range(40)))
    repo.write(".gitignore", "*.log\n")
    running = watch(repo)
    broken_git.touch()
    with running.paused():
        repo.shell("rm old.py; echo noise > debug.log")
        repo.write("new.py", lines("old", range(41)))
        repo.write("a.py", "1\ntwo\n3\n")
    assert running.news() == ["added new.py", "deleted old.py", "modified a.py"]
    assert {counts(row) for row in repo.changes()} == {(None, None)}
    assert "out of order" in running.recorder.health.trouble

    broken_git.unlink()
    running.until(lambda: all(row["measured"] for row in repo.changes()))
    rows = {row["path"]: (row["kind"], row["similar_to"], counts(row)) for row in repo.changes() if row["revision"]}
    assert rows == {
        "a.py": ("modified", None, (2, 2)),
        "new.py": ("added", "old.py", (41, 0)),
        "old.py": ("deleted", None, (0, 40)),
    }
    running.reconcile()
    assert running.recorder.health.trouble is None
