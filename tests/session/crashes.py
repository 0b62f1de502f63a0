"""Interrupting a session again and again, and checking each time that it kept its promises."""

import asyncio
import random
import tarfile
import time
from collections import Counter
from contextlib import contextmanager
from threading import Timer

from diffwalker.base.settings import Settings
from diffwalker.lifecycle.archive import open_archive
from diffwalker.rooms.builtin.database import room_path
from diffwalker.store.blobs import Blobs
from diffwalker.store.directory import check_journal
from tests.session.faults import KILL, NEVER
from tests.session.launched import BRIEFLY, version_id
from tests.support.waiting import wait_for
from tests.support.workspace import query

PHASES = ("baseline", "batch", "archive", "reset", "delivery", "undo")
_FILES = 8


def check_store(workspace):
    """It opens, no row names a missing blob, and each path's changes follow on from each other."""
    if not workspace.store.manifest.exists() or check_journal(workspace.store, thorough=True) is None:
        return
    assert not workspace.rows("PRAGMA foreign_key_check")
    stored = [row["sha256"] for row in workspace.rows("SELECT sha256 FROM file_versions WHERE blob_path NOT NULL")]
    assert not Blobs(workspace.store.blobs).damaged(stored)
    state = {row["path"]: row["version_id"] for row in workspace.rows("SELECT * FROM baseline_files")}
    for row in workspace.rows("SELECT * FROM file_changes ORDER BY change_seq"):
        assert state.pop(row["rename_from"] or row["path"], None) == row["before_version_id"], row
        if row["after_version_id"]:
            state[row["path"]] = row["after_version_id"]
    assert state == heads(workspace)


def _check_kept(earlier, now):
    """No row goes or changes, except that one which git failed to measure gets its line counts later."""
    for old, new in zip(earlier, now[: len(earlier)], strict=True):
        late = () if old["measured"] else ("measured", "lines_added", "lines_removed", "similar_to", "revision")
        assert old | {column: new[column] for column in late} == new, (old, new)


def heads(workspace):
    return {row["path"]: row["version_id"] for row in workspace.rows("SELECT * FROM path_heads WHERE exists_now")}


def on_disk(workspace):
    return {
        str(path.relative_to(workspace.path)): version_id(path.read_bytes()) for path in workspace.path.rglob("*.py")
    }


def notes_in(archive):
    async def read():
        async with open_archive(archive, Settings()) as opened:
            return {note.id for note in await opened.notes.all()}

    return asyncio.run(read())


class Ordeal:
    """Each phase is a context manager that sets the stage, and gives a function that acts while faults are armed."""

    def __init__(self, workspace, saboteur, seed):
        self._workspace = workspace
        self._saboteur = saboteur
        self._random = random.Random(seed)
        self._archives = workspace.path.parent / "archives"
        self._archives.mkdir()
        self._confirmed = set()
        self._victim = None
        self.struck = Counter()
        self._edit()
        workspace.start()

    def measure(self, phase):
        """How many writes and how many seconds the phase takes when left alone."""
        _, seconds = self.trial(phase, KILL, NEVER)
        return self._saboteur.plan.seen, seconds

    def trial(self, phase, fault, at=NEVER, kill_after=None):
        """Fail the write numbered `at`, or kill from outside after some seconds. Returns whether that struck."""
        workspace = self._workspace
        self._settle()
        with getattr(self, f"_{phase}")() as act:
            session, changes = workspace.session_id(), workspace.changes()
            timer = Timer(kill_after or 0, lambda: kill_after is not None and self._victim and self._victim.kill())
            with self._saboteur.striking(workspace.path.parent, fault, at) as plan:
                started = time.monotonic()
                timer.start()
                act()
                seconds = time.monotonic() - started
            timer.cancel()
            timer.join()
            victim, self._victim = self._victim, None
            code = victim.wait()
            assert "Traceback" not in victim.err, victim.err
            assert code in ((0, -9) if fault == KILL else (0, 1)), (code, victim.err)
            assert code != 1 or len(victim.err.splitlines()) >= 2, f"No cause and remedy in {victim.err!r}"
            struck = code == -9 if fault == KILL else bool(plan.struck)
            check_store(workspace)
            if phase in ("batch", "archive", "delivery", "undo"):
                assert workspace.session_id() == session
            if workspace.session_id() == session:
                _check_kept(changes, workspace.changes())
                assert self._confirmed <= self._annotations().keys()
            else:
                assert self._confirmed <= self._in_room(), "A reset dropped an annotation that was never delivered."
        self._recover(session)
        self.struck[phase] += struck
        return struck, seconds

    def _settle(self):
        """Have a session with something to lose."""
        if not self._workspace.changes():
            self._edit()
            self._workspace.start("--resume")

    def _recover(self, old_session):
        workspace = self._workspace
        workspace.start("--resume")
        check_store(workspace)
        assert heads(workspace) == on_disk(workspace)
        if workspace.session_id() != old_session:
            self._confirmed = set()
        if "pending" in self._annotations().values():
            workspace.run("annotations", "--retry")
        assert self._confirmed <= self._annotations().keys() <= self._in_room()

    def _edit(self):
        names = [f"src/{number}.py" for number in self._random.sample(range(_FILES), 4)]
        for name in names[:3]:
            self._workspace.write(name, "".join(f"x = {self._random.random()}\n" for _ in range(20)))
        (self._workspace.path / names[3]).unlink(missing_ok=True)

    def _annotations(self):
        return {
            row["annotation_id"]: row["delivery_status"] for row in self._workspace.rows("SELECT * FROM annotations")
        }

    def _in_room(self):
        return {row["note_id"] for row in query(room_path(), "SELECT note_id FROM notes")}

    def _run(self, *arguments):
        self._victim = self._workspace.spawn(*arguments, env=BRIEFLY)
        return self._victim.wait()

    def _check_archives(self, required):
        """A file under the archive's name is always a whole one."""
        written = list(self._archives.glob("*.tar.gz"))
        assert len(written) in ((1,) if required else (0, 1))
        for archive in written:
            assert self._confirmed <= notes_in(archive)
            with tarfile.open(archive) as tar:
                assert "projection.git/refs/heads/main" in tar.getnames()
            archive.unlink()

    @contextmanager
    def _baseline(self):
        self._edit()
        yield lambda: self._run("watch", "start")

    @contextmanager
    def _batch(self):
        workspace = self._workspace
        writer = self._victim = workspace.watch("--resume")

        def act():
            self._edit()
            wait_for(lambda: writer.poll() is not None or heads(workspace) == on_disk(workspace), lambda: writer.err)
            writer.terminate()
            writer.wait()

        yield act

    @contextmanager
    def _archive(self):
        self._confirmed.add(self._workspace.note("To be archived."))
        codes = []
        yield lambda: codes.append(self._run("watch", "archive", "--to", self._archives / "kept.tar.gz"))
        self._check_archives(required=codes == [0])

    @contextmanager
    def _reset(self):
        self._confirmed.add(self._workspace.note("To be delivered first."))
        session = self._workspace.session_id()
        yield lambda: self._run("watch", "start", "--archive", self._archives / "kept.tar.gz")
        self._check_archives(required=self._workspace.session_id() != session)

    @contextmanager
    def _delivery(self):
        self._confirmed.add(self._workspace.note("Saved earlier."))
        seq, known = self._workspace.changes()[-1]["change_seq"], self._annotations().keys()

        def act():
            if self._run("annotate", seq, "-m", "Saved now.") == 0:
                (saved,) = self._annotations().keys() - known
                self._confirmed.add(saved)

        yield act

    @contextmanager
    def _undo(self):
        workspace = self._workspace
        seq, earlier = workspace.changes()[-1]["change_seq"], on_disk(workspace)
        self._edit()
        workspace.start("--resume")
        later = on_disk(workspace)
        yield lambda: self._run("undo", "--since", seq)
        workspace.start("--resume")
        assert on_disk(workspace) in (earlier, later), "An undo was left half done."
