"""A scratch workspace, and the real executables run inside it."""

import json
import os
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

from diffwalker.base.database import uri
from diffwalker.store.directory import default_store
from diffwalker.store.registry import registry_path
from tests.support.launcher import can_fork
from tests.support.waiting import wait_for

IDENTITY = ("-c", "user.name=Test", "-c", "user.email=test@example.invalid")


def query(path, sql, *parameters):
    """Read a database without the cost of starting a command. One that is not there yet has no rows."""
    try:
        with closing(sqlite3.connect(uri(str(path), "ro"), uri=True, timeout=10)) as database:
            database.row_factory = sqlite3.Row
            return [dict(row) for row in database.execute(sql, parameters)]
    except sqlite3.OperationalError as error:
        if "unable to open" in str(error) or "no such table" in str(error):
            return []
        raise


def setting_variables(settings):
    return {f"TALKING_STICK_WATCH_{name.upper()}": str(value) for name, value in settings.items()}


class Workspace:
    def __init__(self, path, launcher=None):
        """With a launcher, it runs those commands that need nothing of a process of their own."""
        self.launcher = launcher
        path.mkdir(parents=True, exist_ok=True)
        self.path = Path(os.path.realpath(path))
        self.store = default_store(self.path)
        self.processes = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes:
            process.kill()
            process.communicate()

    def write(self, name, content):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def shell(self, script):
        return subprocess.run(["bash", "-ec", script], cwd=self.path, check=True, capture_output=True).stdout

    def git(self, *arguments):
        return subprocess.run(["git", *IDENTITY, *arguments], cwd=self.path, check=True, capture_output=True).stdout

    def commit(self):
        self.git("add", "-A")
        self.git("commit", "-qm", "Commit", "--allow-empty")

    def run(self, *arguments, program="diffwalker", expect=0, stdin=b"", env=None, cwd=None):
        """Run a command to its end. `stdout` is bytes; `out` and `err` are text."""
        words, cwd = [*map(str, arguments)], cwd or self.path
        # A hook looks at its parent process.
        if self.launcher and program == "diffwalker" and "hook" not in words and not stdin and can_fork(program, env):
            done = self.launcher.start(words, cwd, os.environ | (env or {}))
            self.processes.append(done)
            done.wait()
        else:
            done = subprocess.run(
                [program, *words], cwd=cwd, input=stdin, capture_output=True, env=os.environ | (env or {})
            )
            done.out, done.err = (stream.decode(errors="replace") for stream in (done.stdout, done.stderr))
        assert "Traceback" not in done.err, done.err
        assert expect is None or done.returncode == expect, f"exit {done.returncode}: {done.err}"
        return done

    def json(self, *arguments, **options):
        """The objects that a command prints with `--json`."""
        return [json.loads(line) for line in self.run(*arguments, "--json", **options).stdout.splitlines()]

    def reply(self, note_id, text, agent):
        """Answer a note once it is delivered, which a screen leaves to the background."""
        wait_for(lambda: {note["id"]: note["status"] for note in self.json("annotations")}[note_id] != "pending")
        self.run("reply", note_id, text, "--agent", agent)

    def spawn(self, *arguments, program="diffwalker", env=None):
        """Start a command that is killed when the test ends."""
        words, variables = [program, *map(str, arguments)], os.environ | (env or {})
        if self.launcher and can_fork(program, env):
            process = self.launcher.start_piped(words, self.path, variables)
        else:
            streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
            process = subprocess.Popen(words, cwd=self.path, env=variables, **streams)
        self.processes.append(process)
        return process

    def watch(self, *arguments, env=None, **settings):
        """Start a headless writer and wait until it is watching."""
        process = self.spawn("watch", "start", *arguments, env=setting_variables(settings) | (env or {}))
        wait_for(lambda: self.writer_pid() == process.pid or process.poll() is not None)
        assert process.poll() is None, process.stderr.read().decode()
        return process

    def writer_pid(self):
        """The process in the lease row, once it is past its baseline."""
        leases = query(
            registry_path(),
            "SELECT pid, health FROM watcher_leases NATURAL JOIN watch_workspaces WHERE canonical_path = ?",
            str(self.path),
        )
        return next((lease["pid"] for lease in leases if '"watching"' in lease["health"]), None)

    def rows(self, sql, *parameters):
        return query(self.store.journal, sql, *parameters)

    def changes(self, at_least=0):
        """The journal's visible rows, once there are that many."""

        def read():
            return self.rows(
                """SELECT c.*, source, head_move FROM file_changes c JOIN change_batches USING (batch_id)
                   WHERE visible ORDER BY change_seq"""
            )

        wait_for(lambda: len(read()) >= at_least, read)
        return read()

    def edit(self, name, content):
        """Write a file, wait until that is journaled, and return its row."""
        known = len(self.changes())
        self.write(name, content)
        return wait_for(lambda: [row for row in self.changes()[known:] if row["path"] == name], self.changes)[-1]
