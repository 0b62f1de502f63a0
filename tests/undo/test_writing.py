"""A job that is cut short, or whose files change under it."""

import itertools
import os
from pathlib import Path

import pytest

from diffwalker.base.errors import WalkError
from diffwalker.files import writing
from diffwalker.files.writing import Job
from diffwalker.history.selection import Selection
from tests.undo.played import Played


class Killed(BaseException):
    pass


def wrecked(folder):
    """Returns a folder whose undo takes every kind of step, and the files that the undo should leave."""
    played = Played(
        folder, **{"edited": "1\n", "gone/x": "2\n", "src/y": "3\n", "src/z": "4\n", "p": "5\n", "m": "6\n"}
    )
    original = played.files()
    played.shell("echo more >> edited; rm -r gone; mv src lib; mv p q; chmod +x m; echo new > new")
    played.shell("echo more >> lib/z; mkdir p; mv q p/inner; ln -s edited gone")
    return played, original


@pytest.fixture(params=["exchange", "no exchange"])
def any_filesystem(request, monkeypatch):
    if request.param == "no exchange":
        monkeypatch.setattr("diffwalker.base.disk._rename", lambda *_: False)


def test_a_kill_at_any_call_is_rolled_back_or_completed(tmp_path, monkeypatch, any_filesystem):
    monkeypatch.setattr(os, "fsync", lambda _: None)  # A kill loses nothing that was written, and this is slow.
    monkeypatch.setattr("diffwalker.base.disk._flush_filesystem", lambda _: None)
    endings = set()
    for survived in itertools.count():
        played, original = wrecked(tmp_path / str(survived))
        before, steps, calls = played.files(), played.plan(Selection(since=0)), itertools.count()

        def dying(real, calls=calls, survived=survived):
            def call(*arguments, **options):
                if next(calls) >= survived:  # Nothing works from then on, so nothing is tidied up either.
                    raise Killed
                return real(*arguments, **options)

            return call

        with monkeypatch.context() as patch:
            for name in ("write", "rename", "replace", "unlink", "mkdir", "rmdir", "chmod"):
                patch.setattr(os, name, dying(getattr(os, name)))
            for name in ("exchange", "rename_to_free_name"):
                patch.setattr(writing, name, dying(getattr(writing, name)))
            try:
                played.job(steps).complete(played.place_to_keep)
                break
            except Killed:
                pass
        job = Job.interrupted(played.root, played.classifier, played.job_file)
        endings.add(job.is_committed)
        if job.is_committed:
            assert job.complete(played.place_to_keep) == ({}, {})
        else:
            job.roll_back()
        assert played.files() == (original if job.is_committed else before)
    assert played.files() == original and endings == {True, False}


def test_a_file_that_changed_since_the_plan_stops_everything(tmp_path):
    played, _ = wrecked(tmp_path)
    steps = played.plan(Selection(since=0))
    played.put("new", "NEW\n")
    before = played.files()
    job = played.job(steps)
    with pytest.raises(WalkError, match="new changed just now, so nothing was written"):
        job.check_unchanged()
    job.roll_back()
    assert played.files() == before


def test_files_that_change_at_the_last_moment_are_left_alone(tmp_path):
    played, _ = wrecked(tmp_path)
    job = played.job(played.plan(Selection(since=0)))
    late = {"edited": "late\n", "new": "late\n", "src/y": "late\n", "src/z": "late\n"}
    for name, content in late.items():
        played.put(name, content)
    assert job.complete(played.place_to_keep) == (dict.fromkeys(late, "changed just now"), {})
    texts = {name: content[0].decode() for name, content in played.files().items()}
    assert texts == late | {"lib/y": "3\n", "lib/z": "4\nmore\n", "gone/x": "2\n", "p": "5\n", "m": "6\n"}


def append(file):
    with open(file, "a") as stream:
        stream.write("late\n")


def save_by_renaming(file):
    Path(f"{file}.tmp").write_text("late\n")
    os.replace(f"{file}.tmp", file)


@pytest.mark.parametrize("save", [append, save_by_renaming])
@pytest.mark.parametrize("name", ["edited", "new", "lib/z"])
def test_a_save_just_after_the_last_check_is_kept(tmp_path, monkeypatch, any_filesystem, save, name):
    played, original = wrecked(tmp_path)
    job, is_unchanged = played.job(played.plan(Selection(since=0))), Job._is_unchanged

    def check_then_save(job, operation):
        answer = is_unchanged(job, operation)
        if operation.source == name:
            save(played.root / name)
        return answer

    monkeypatch.setattr(Job, "_is_unchanged", check_then_save)
    left_alone, kept = job.complete(played.place_to_keep)
    assert (left_alone, list(kept), played.files()) == ({}, [name], original)
    assert kept[name].was_saved and kept[name].place.read_text().endswith("late\n")


@pytest.mark.skipif(not os.path.isdir("/proc/self/fd"), reason="Only Linux tells which files are open.")
def test_what_is_written_later_through_a_file_that_was_open_is_kept(tmp_path):
    played, original = wrecked(tmp_path)
    with open(played.root / "edited", "a") as still_open:
        _, kept = played.job(played.plan(Selection(since=0))).complete(played.place_to_keep)
        still_open.write("much later\n")
    assert played.files() == original and kept["edited"].place.read_text() == "1\nmore\nmuch later\n"


@pytest.mark.parametrize("files", [3, 40])
def test_new_content_is_on_the_disk_before_a_file_is_replaced_and_names_before_one_is_deleted(
    tmp_path, monkeypatch, files
):
    played = Played(tmp_path, **{f"d{number}/f": "old\n" for number in range(files)})
    steps, calls = played.plan(played.shell("for f in */f; do echo new > $f; done")), []

    def watch(owner, name):
        real = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *arguments: calls.append((name, arguments)) or real(*arguments))

    for owner, name in ((writing, "flush_together"), (writing, "exchange"), (os, "unlink"), (os, "write")):
        watch(owner, name)
    played.job(steps).complete(played.place_to_keep)
    order = [name for name, _ in itertools.groupby(name for name, _ in calls)]
    assert order == ["write", "flush_together", "exchange", "flush_together", "unlink"]
    folders, contents = next(arguments for name, arguments in calls if name == "flush_together")
    assert (len(folders), len(contents)) == (files + 1, files)


@pytest.mark.slow
def test_a_file_a_thousand_folders_deep_is_undone(tmp_path):
    played, deep = Played(tmp_path, f="1\n"), "d/" * 1200
    played.files = lambda: ["f", f"{deep}f"]  # Python's own walk cannot go so deep.
    try:
        added = played.shell(f"mkdir -p {deep}; echo old > {deep}f")
        played.undo(played.shell(f"echo new > {deep}f"))
        assert played.text(f"{deep}f") == "old\n"
        played.undo(added)
        assert os.listdir(played.root) == ["f"]
        played.redo()
        assert played.text(f"{deep}f") == "old\n"
    finally:
        played.shell("rm -rf d")
