"""A job that is cut short, or whose files change under it."""

import itertools
import os

import pytest

from diffwalker.base.errors import WalkError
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


def test_a_kill_at_any_call_is_rolled_back_or_completed(tmp_path, monkeypatch):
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
            try:
                played.job(steps).complete()
                break
            except Killed:
                pass
        job = Job.interrupted(played.root, played.classifier, played.job_file)
        endings.add(job.is_committed)
        if job.is_committed:
            assert job.complete() == {}
        else:
            job.roll_back()
        assert played.files() == (original if job.is_committed else before)
    assert played.files() == original and endings == {True, False}


def test_a_file_that_changed_since_the_plan_stops_everything(tmp_path):
    played, _ = wrecked(tmp_path)
    steps = played.plan(Selection(since=0))
    played.put("new", "NEW\n")
    before = played.files()
    with pytest.raises(WalkError, match="new changed just now, so nothing was written"):
        played.job(steps)
    assert played.files() == before


def test_files_that_change_at_the_last_moment_are_left_alone(tmp_path):
    played, _ = wrecked(tmp_path)
    job = played.job(played.plan(Selection(since=0)))
    late = {"edited": "late\n", "new": "late\n", "src/y": "late\n", "src/z": "late\n"}
    for name, content in late.items():
        played.put(name, content)
    assert job.complete() == dict.fromkeys(late, "changed just now")
    texts = {name: content[0].decode() for name, content in played.files().items()}
    assert texts == late | {"lib/y": "3\n", "lib/z": "4\nmore\n", "gone/x": "2\n", "p": "5\n", "m": "6\n"}
