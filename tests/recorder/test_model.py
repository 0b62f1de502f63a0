"""Random work against a real watcher: it must never miss an edit and never invent one.

`DIFFWALKER_TEST_EFFORT=50` makes the run fifty times as long.
"""

import hashlib
import os
import shutil
import stat
import tempfile
from contextlib import suppress
from itertools import count
from pathlib import Path

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule, run_state_machine_as_test

from diffwalker.store.blobs import Blobs
from diffwalker.store.journal import Journal
from tests.recorder.marks import EFFORT
from tests.recorder.projected import history, project, tree_of
from tests.recorder.running import Running, ask_journal
from tests.support.workspace import Workspace

MAX_BLOB, MAX_TRACK = 1000, 2000
LIMITS = {"max_blob_bytes": MAX_BLOB, "max_track_bytes": MAX_TRACK, "batch_hard_cap_ms": 40}
# `x` is a name for files and for folders alike.
folders = st.sampled_from(["d", "e", "x", "d/s", "out"])
paths = st.builds(
    str.__add__,
    st.sampled_from(["", "", "d/", "e/", "x/", "d/s/", "out/"]),
    st.sampled_from(["a.py", "b.py", "c.log", "x"]),
)
choices = st.integers(0, 30)
PADDING = {"text": b"", "binary": b"\0", "large": b"x" * MAX_BLOB, "huge": b"x" * MAX_TRACK}
kinds = st.sampled_from(["text", "text", "text", "empty", "binary", "large", "huge"])


def digest(content):
    return hashlib.sha256(content).hexdigest()


class Work(RuleBasedStateMachine):
    """Each completed content is unique, so any other version in the journal is an invention."""

    def __init__(self, tmp_path, sees_writers):
        super().__init__()
        self.sees_writers = sees_writers
        self.outside = Path(tempfile.mkdtemp(dir=tmp_path))
        self.workspace = Workspace(self.outside / "work")
        self.root = self.workspace.path
        self.numbers = count(100_000)
        self.completed = set()
        self.slow_writers = []
        self.running = None

    def content(self, kind="text"):
        shared = b"".join(b"shared line %d\n" % line for line in range(12))
        content = b"%d\n%b%b" % (next(self.numbers), PADDING.get(kind, b""), shared)
        if kind == "empty" and self.empties:
            content = b""
        self.completed.add(digest(content))
        return content

    def files(self):
        """Not those being written: two writers in one file complete nothing that either meant."""
        busy = {os.fstat(file.fileno()).st_ino for file, _ in self.slow_writers}
        found = (Path(folder, name) for folder, _, names in os.walk(self.root) for name in names)
        found = (path for path in found if ".git" not in path.parts and path.name != ".gitignore")
        return sorted(path for path in found if path.lstat().st_ino not in busy)

    def some_file(self, choice):
        files = self.files()
        return files[choice % len(files)] if files else None

    def room_for(self, name):
        """Clear the way for a file at this path."""
        path = self.root / name
        for parent in reversed(path.parents):
            if parent.is_file() or parent.is_symlink():
                parent.unlink()
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.is_symlink() or (path.is_file() and path not in self.files()):
            path.unlink()
        elif path.is_dir():
            shutil.rmtree(path)
        return path

    def start(self):
        self.running = Running(self.workspace, quiet_window_ms=self.quiet, **LIMITS).ready()

    @initialize(
        in_git=st.booleans(),
        empties=st.booleans(),
        quiet=st.sampled_from([1, 10]),
        names=st.lists(paths, min_size=2, max_size=6),
    )
    def begin(self, in_git, empties, quiet, names):
        """Only a run without `empties` can tell a truncated file from one that was meant to be empty."""
        self.in_git, self.empties, self.quiet = in_git, empties, quiet
        for name in names:
            self.write(name, "text")
        if in_git:
            self.workspace.git("init", "-q", "--template=")
        self.start()

    @rule(name=paths, kind=kinds)
    def write(self, name, kind):
        self.room_for(name).write_bytes(self.content(kind))

    @rule(choice=choices, kind=kinds)
    def overwrite(self, choice, kind):
        if path := self.some_file(choice):
            self.write(path, kind)

    @rule(name=paths, early_bytes=st.sampled_from([0, 9]), looks=st.sampled_from([2, 2, 1, 0]))
    def begin_slow_write(self, name, early_bytes, looks):
        if not self.sees_writers:  # Then all that gives a slow writer away is that its file is empty.
            early_bytes = 0
        content = self.content()
        file = open(self.room_for(name), "wb", buffering=0)  # noqa: SIM115
        file.write(content[:early_bytes])
        self.slow_writers.append((file, content[early_bytes:]))
        for _ in range(looks):
            self.let_the_watcher_look()

    @precondition(lambda self: self.slow_writers)
    @rule()
    def finish_slow_write(self):
        file, rest = self.slow_writers.pop(0)
        with file:
            file.write(rest)

    @rule(name=paths, kind=kinds)
    def save_atomically(self, name, kind):
        path = self.room_for(name)
        draft = path.with_name("draft.py")
        draft.write_bytes(self.content(kind))
        draft.replace(path)

    @rule(choice=choices)
    def edit_keeping_size_and_mtime(self, choice):
        if (path := self.some_file(choice)) and not path.is_symlink() and (before := path.stat()).st_size:
            content = b"%d%b" % (next(self.numbers), path.read_bytes()[6:])
            self.completed.add(digest(content))
            with path.open("r+b") as file:
                file.write(content)
            os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))

    @rule(choice=choices, name=paths)
    def rename(self, choice, name):
        target = self.room_for(name)
        if path := self.some_file(choice):
            path.replace(target)

    @rule(choice=choices)
    def delete(self, choice):
        if path := self.some_file(choice):
            path.unlink()

    @rule(choice=choices)
    def flip_executable_bit(self, choice):
        if (path := self.some_file(choice)) and not path.is_symlink():
            path.chmod(path.stat().st_mode ^ stat.S_IXUSR)

    @rule(name=paths)
    def link(self, name):
        path = self.room_for(name)
        path.unlink(missing_ok=True)
        self.completed.add(digest(b"../e"))
        path.symlink_to("../e")

    @rule(source=folders, destination=folders | st.none())
    def move_folder(self, source, destination):
        """Within the workspace, or out of it with no destination. A missing source is the last one moved out."""
        away = self.outside / "away"
        path = self.root / source
        if path.resolve() != path or not path.is_dir():
            path = away
        if destination is None and path != away:
            shutil.rmtree(away, ignore_errors=True)
            path.rename(away)
        elif destination and path.is_dir() and not f"{destination}/".startswith(f"{source}/"):
            target = self.room_for(destination)
            target.unlink(missing_ok=True)
            with suppress(FileNotFoundError):  # It lay inside the folder that made way for it.
                path.rename(target)

    @rule(
        folder=st.sampled_from(["", "d/"]), patterns=st.lists(st.sampled_from(["out/", "*.log", "s/", "x", "!c.log"]))
    )
    def change_ignore_rules(self, folder, patterns):
        content = "\n".join(["# rules", *patterns]).encode()
        self.completed.add(digest(content))
        self.room_for(folder + ".gitignore").write_bytes(content)

    @rule(name=paths, choice=choices, operation=st.sampled_from(["write", "delete", "rename", "disguised"]))
    def work_unheard(self, name, choice, operation):
        self.settle()
        with self.running.paused():
            {
                "write": lambda: self.write(name, "text"),
                "delete": lambda: self.delete(choice),
                "rename": lambda: self.rename(choice, name),
                "disguised": lambda: self.edit_keeping_size_and_mtime(choice),
            }[operation]()
            self.running.drop_events()
        self.running.reconcile()  # A folder made unheard has no watch until then.

    @rule()
    def reconcile(self):
        self.running.reconcile()

    @rule()
    def let_the_watcher_look(self):
        """Unlike `settle`, this leaves slow writers at work."""
        self.workspace.edit("clock.txt", self.content())

    @rule(choice=choices, projection=st.sampled_from(["kept", "extended", "lost", "corrupt"]))
    def restart(self, choice, projection):
        self.running.stop()
        assert self.running.failure is None
        if projection != "kept":
            project(self.workspace)
        if projection == "lost":
            shutil.rmtree(self.workspace.store.projection)
        elif projection == "corrupt":
            objects = sorted(self.workspace.store.projection.glob("objects/??/*")) or sorted(
                self.workspace.store.projection.glob("objects/pack/*.pack")
            )
            objects[choice % len(objects)].unlink()
        self.edit_keeping_size_and_mtime(choice)
        self.start()

    @rule()
    def settle(self):
        while self.slow_writers:
            self.finish_slow_write()
        self.running.settle()
        heads = ask_journal(self.workspace, Journal.heads)
        assert {
            path: head.version and (head.version.sha256, head.version.mode)
            for path, head in heads.items()
            if not head.ignored
        } == self.disk()
        self.check_journal(heads)

    def disk(self):
        """Git says which files count, with a repository of our own where the workspace has none."""
        oracle = self.root / ".git" if self.in_git else self.outside / "oracle.git"
        if not oracle.exists():
            self.workspace.git("init", "-q", "--bare", "--template=", str(oracle))
        names = self.workspace.git(f"--git-dir={oracle}", "--work-tree=.", "ls-files", "-o", "--exclude-standard")
        states = {}
        for name in names.decode().splitlines():
            path = self.root / name
            if path.is_symlink():
                states[name] = digest(os.fsencode(path.readlink())), 0o120000
            else:
                mode = 0o100755 if path.stat().st_mode & stat.S_IXUSR else 0o100644
                states[name] = (digest(path.read_bytes()), mode) if path.stat().st_size <= MAX_TRACK else None
        return states

    def check_journal(self, heads):
        state = ask_journal(self.workspace, Journal.baseline)
        for change in ask_journal(self.workspace, Journal.changes):
            assert change.before == state.pop(change.rename_from or change.path, None), change
            assert not change.rename_from or not state.get(change.path), change
            assert change.before != change.after or change.rename_from or not change.visible, change
            assert change.unsettled or self.is_completed(change), change
            state[change.path] = change.after
        assert {path: version for path, version in state.items() if version} == {
            path: head.version for path, head in heads.items() if head.version
        }
        assert Blobs(self.workspace.store.blobs).damaged(ask_journal(self.workspace, Journal.stored_digests)) == []

    def is_completed(self, change):
        if change.after is None or change.after.sha256 in self.completed:
            return True
        # Where writers cannot be seen, an empty file that replaces no content is taken at its word.
        return not self.sees_writers and change.after.size == 0 and not (change.before and change.before.size)

    def check_projection(self):
        project(self.workspace)
        grown = history(self.workspace)
        heads = ask_journal(self.workspace, Journal.heads)
        projected = tree_of(self.workspace)
        for path, head in heads.items():
            if not head.ignored:
                stored = head.version and head.version.has_lines
                assert (path in projected and digest(projected[path])) == (bool(stored) and head.version.sha256), path
        assert projected.keys() <= heads.keys()
        shutil.rmtree(self.workspace.store.projection)
        project(self.workspace)
        assert history(self.workspace) == grown

    def teardown(self):
        if self.running:
            try:
                self.settle()
            finally:
                self.running.stop()
                for file, _ in self.slow_writers:
                    file.close()
            self.check_projection()
        shutil.rmtree(self.outside)


@pytest.mark.slow
@pytest.mark.timeout(120 * EFFORT)
def test_no_edit_is_missed_or_invented(tmp_path, system):
    # Threads race differently in each run, so a failure cannot be shrunk.
    examples = 8 if system == "linux" else 3  # The observer holds back a move out of the workspace for half a second.
    limits = settings(max_examples=examples * EFFORT, stateful_step_count=40, phases=[Phase.generate])
    run_state_machine_as_test(lambda: Work(tmp_path, sees_writers=system == "linux"), settings=limits)
