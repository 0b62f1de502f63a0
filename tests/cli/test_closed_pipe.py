"""A reader that goes away, as `head` does, ends every command without a word."""

import os

import pytest

from tests.support.launcher import Forked

COMMANDS = """log, log --json, log --follow, show 1, diff, diff --stat, diff --json, blame a.py, report, flags, board,
    undo 1 --dry-run, watch status, context, doctor, --help"""


@pytest.mark.parametrize("command", [each.strip() for each in COMMANDS.split(",")])
def test_a_closed_pipe_ends_a_command_quietly(repo, tmp_path, command):
    repo.watch(quiet_window_ms=20)
    repo.edit("a.py", "new\n")
    reading, writing = os.pipe()
    os.close(reading)

    with open(os.devnull) as nothing, open(writing, "w") as pipe, open(tmp_path / "err", "w") as errors:
        streams = [file.fileno() for file in (nothing, pipe, errors)]
        pid = repo.launcher.fork(["diffwalker", *command.split()], repo.path, dict(os.environ), streams)
    repo.processes.append(process := Forked(repo.launcher, pid))

    assert process.wait() == 1 and (tmp_path / "err").read_text() == ""
