"""For any sequence of edits, the session's patch turns the baseline into the workspace."""

import os
import subprocess
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from diffwalker.content.patch import patches
from diffwalker.history.changeset import net
from diffwalker.model.changes import EXECUTABLE, REGULAR, SYMLINK, Batch, Head
from diffwalker.recorder.rows import measured_rows, plain_rows
from diffwalker.store.blobs import Blobs
from tests.support.bodies import keep
from tests.support.changes import version

NAMES = ["a.py", "b c.py", "d", "d/e.py", '"q".py', "new\nline", "-n.py", "한/글.md", os.fsdecode(b"\xff.py")]
COMMON = b"".join(b"shared line %d\n" % number for number in range(12))
LINES = [b"one\n", b"two\r\n", b"\n", b"-- a\n", b"@@ -1 +1 @@\n", b"\\ x", b"\r", b"\xff\xfeh\0\n\0", COMMON]

paths = st.sampled_from(NAMES)
states = st.one_of(
    st.tuples(st.lists(st.sampled_from(LINES), max_size=5).map(b"".join), st.sampled_from([REGULAR, EXECUTABLE])),
    st.just((b"target", SYMLINK)),
)
steps = st.one_of(
    st.tuples(st.just("write"), paths, states),
    st.tuples(st.just("delete"), paths, st.none()),
    st.tuples(st.sampled_from(["move", "move and edit"]), paths, paths),
)


def take(files, action, path, argument):
    state = files.pop(path, None)
    if action.startswith("move") and state:
        path, state = argument, (state[0] + b"more\n" * (action != "move" and state[1] != SYMLINK), state[1])
    elif action != "write":
        return
    for other in [other for other in files if other.startswith(path + "/") or path.startswith(other + "/")]:
        del files[other]
    files[path] = argument if action == "write" else state


def lay_out(folder, files):
    for name, (body, mode) in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        if mode == SYMLINK:
            os.symlink(body, folder / name)
        else:
            (folder / name).write_bytes(body)
            (folder / name).chmod(mode & 0o777)


def found_in(folder):
    def state(path):
        if path.is_symlink():
            return os.fsencode(os.readlink(path)), SYMLINK
        return path.read_bytes(), EXECUTABLE if path.stat().st_mode & 0o100 else REGULAR

    return {str(path.relative_to(folder)): state(path) for path in folder.rglob("*") if not path.is_dir()}


@pytest.mark.slow
@settings(max_examples=120)
@given(st.lists(st.tuples(paths, states), max_size=6), st.lists(st.lists(steps, min_size=1, max_size=3), max_size=6))
def test_the_session_patch_applied_to_the_baseline_gives_the_workspace(initial, batches):
    with tempfile.TemporaryDirectory() as store, tempfile.TemporaryDirectory() as scratch:
        blobs, folder, files, changes = Blobs(Path(store)), Path(scratch), {}, []

        def heads():
            keep(Path(store), *(body for body, _ in files.values()))
            return {path: Head(version(*state), 0) for path, state in files.items()}

        for path, state in initial:
            take(files, "write", path, state)
        lay_out(folder, files)
        for number, batch in enumerate(batches):
            old = heads()
            for step in batch:
                take(files, *step)
            rows = plain_rows(Batch(number, 0, 0, "fs_watch"), old, dict.fromkeys(old) | heads(), ())
            changes += measured_rows(blobs, rows)[0]
        numbered = [change._replace(seq=seq) for seq, change in enumerate(changes, 1)]
        if patch := b"".join(patches(net(numbered), blobs.read)):
            done = subprocess.run(["git", "apply"], cwd=folder, input=patch, capture_output=True)
            assert done.returncode == 0, (done.stderr, patch)
        assert found_in(folder) == files
