"""A workspace whose writers come from a launcher too, with what the session tests keep asking of one."""

import asyncio
import hashlib
import os
import sqlite3
import uuid
from contextlib import closing, contextmanager, suppress

import psutil

from diffwalker.model.notes import Draft, NoteAnchor
from diffwalker.store.directory import Store
from diffwalker.store.notes import NoteStore
from diffwalker.store.registry import registry_path
from tests.support.waiting import wait_for
from tests.support.workspace import Workspace, query, setting_variables

# A headless writer with this setting stops by itself as soon as it has caught up.
BRIEFLY = setting_variables({"idle_watcher_grace_ms": 0, "quiet_window_ms": 20})


def execute(database, sql, *parameters):
    with closing(sqlite3.connect(database, isolation_level=None, timeout=30)) as connection:
        connection.execute(sql, parameters)


def contents(folder):
    """Every file below a folder, less those that SQLite makes in order to read."""
    files = (path for path in folder.rglob("*") if path.is_file() and not path.name.endswith(("-shm", "-wal")))
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def version_id(body):
    return f"{hashlib.sha256(body).hexdigest()}:{len(body)}"


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class LaunchedWorkspace(Workspace):
    def __exit__(self, *_):
        super().__exit__()
        # A background writer is nobody's child, but this test's own registry names it.
        with suppress(sqlite3.Error):
            for lease in query(registry_path(), "SELECT pid FROM watcher_leases"):
                with suppress(psutil.Error):
                    process = psutil.Process(lease["pid"])
                    if any(file.path == registry_path() for file in process.open_files()):
                        process.kill()

    def use_store(self, path):
        self.store = Store(path)
        return path

    def spawn(self, *arguments, env=None, cwd=None, prelude=""):
        arguments = [str(argument) for argument in arguments]
        command = self.launcher.start(arguments, cwd or self.path, dict(os.environ) | (env or {}), prelude)
        self.processes.append(command)
        return command

    def run(self, *arguments, expect=0, **options):
        command = self.spawn(*arguments, **options)
        command.wait()
        assert "Traceback" not in command.err, command.err
        assert expect is None or command.returncode == expect, f"exit {command.returncode}: {command.err}"
        return command

    def refused(self, *arguments, **options):
        return self.run(*arguments, expect=1, **options).err

    def watch(self, *arguments, env=None, prelude="", **settings):
        variables = setting_variables({"quiet_window_ms": 30} | settings) | (env or {})
        writer = self.spawn("watch", "start", *arguments, env=variables, prelude=prelude)
        wait_for(lambda: self.writer_pid() == writer.pid or writer.poll() is not None)
        assert writer.poll() is None, writer.err
        return writer

    def start(self, *arguments, env=None, **options):
        """`watch start`, for as long as it takes to catch up."""
        return self.run("watch", "start", *arguments, env=BRIEFLY | (env or {}), **options)

    def session(self, *arguments):
        """Leave a stopped session with one change, to `a.py`. Returns its id."""
        writer = self.watch(*arguments)
        self.edit("a.py", f"one\n{uuid.uuid4().hex}\nthree\n")
        writer.terminate()
        assert writer.wait() == 0, writer.err
        return self.session_id()

    def status(self, *arguments, **options):
        (report,) = self.json("watch", "status", *arguments, **options)
        return report

    def session_id(self):
        return next((row["session_id"] for row in self.rows("SELECT session_id FROM watch_session")), None)

    def retired(self, label="deleting"):
        return sorted(self.store.path.parent.glob(f"{label}-*"))

    def with_notebook(self, work):
        async def run():
            notebook = await NoteStore.open(self.store, None)
            try:
                return await work(notebook)
            finally:
                await notebook.close()

        return asyncio.run(run())

    def draft(self, body):
        change = self.changes()[-1]
        sides = (change["before_version_id"], change["after_version_id"])
        return Draft(
            str(uuid.uuid4()), NoteAnchor(change["change_seq"], change["batch_id"], change["path"], *sides), body
        )

    def note(self, body):
        """Confirm an annotation on the last change, and leave it pending. Returns its id."""
        draft = self.draft(body)
        self.with_notebook(lambda notebook: notebook.add(draft, "human:operator"))
        return draft.id

    def notes(self):
        return [row["body"] for row in self.rows("SELECT body FROM annotations ORDER BY rowid")]

    @contextmanager
    def suspended(self, pid):
        """Stop a writer between two transactions, and let its lease lapse without the wait."""
        process = psutil.Process(pid)
        with closing(sqlite3.connect(registry_path(), timeout=30)) as registry, registry:
            registry.execute("UPDATE watcher_leases SET lease_expires_at = '2001-01-01T00:00:00.000Z'")
            with closing(sqlite3.connect(self.store.journal, timeout=30)) as journal:
                journal.execute("BEGIN IMMEDIATE")
                process.suspend()
                wait_for(lambda: process.status() == psutil.STATUS_STOPPED)
        try:
            yield
        finally:
            with suppress(psutil.NoSuchProcess):
                process.resume()
