"""What every measure works with: a sealed environment, the repositories, and `walk` and its peers in panes."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import psutil

from diffwalker.store.directory import default_store
from diffwalker.store.registry import registry_path
from tests.support.waiting import wait_for
from tests.support.workspace import query, setting_variables
from tools.benchmarks.repositories import Repository
from tools.benchmarks.screens import MeasureError, Screens
from tools.benchmarks.usage import wait_until_idle

SMALL, STANDARD, HUGE = 2_000, 20_000, 200_000
CACHE = Path(__file__).resolve().parents[2] / "build" / "bench"
SCRATCH = CACHE / "scratch"  # Not the system's, which may be in memory: stores must share a disk with the repositories.
WATCH, LAZYGIT = "`watch -n 0.1 git diff`", "lazygit"
BASELINE_PATIENCE_SECONDS = 600

_PEERS = {WATCH: (("watch", "-n", "0.1", "git", "diff"), "git diff"), LAZYGIT: (("lazygit",), "→ main")}
_GIT_SETTINGS = """[user]
name = Bench
email = bench@example.invalid
[gc]
auto = 0
[maintenance]
auto = false
"""
_LAZYGIT_SETTINGS = "disableStartupPopups: true\nupdate: {method: never}\ngit: {autoFetch: false}\n"


@contextmanager
def open_bench(quick, huge):
    """Nothing of the operator's is read or written: not their home, their settings or their tmux."""
    shutil.rmtree(SCRATCH, ignore_errors=True)
    home = SCRATCH / "home"
    (home / ".config" / "lazygit").mkdir(parents=True)
    (home / ".config" / "lazygit" / "config.yml").write_text(_LAZYGIT_SETTINGS)
    (home / ".gitconfig").write_text(_GIT_SETTINGS)
    sealed = {
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
        "HOME": str(home),
        "USER": "operator",
        "LANG": "C.UTF-8",
        "TERM": "xterm-256color",
        "GIT_CONFIG_NOSYSTEM": "1",
    }
    try:
        with mock.patch.dict(os.environ, sealed, clear=True), Screens() as screens:
            yield Bench(screens, quick, huge)
    finally:
        shutil.rmtree(SCRATCH, ignore_errors=True)


def flush_disk():
    """Call before a timed step, or its first flush pays for whatever was written earlier."""
    os.sync()


class Bench:
    def __init__(self, screens, quick, huge):
        self.screens = screens
        self.sizes = (SMALL, STANDARD, HUGE) if huge else (SMALL, STANDARD)
        self.peers = [name for name, (command, _) in _PEERS.items() if shutil.which(command[0])]
        self._quick = quick

    def choose(self, full, quick):
        return quick if self._quick else full

    def repository(self, files=STANDARD):
        """With nothing changed in it."""
        repository = Repository(CACHE, files)
        repository.restore()
        return repository

    def new_folder(self):
        return Path(tempfile.mkdtemp(dir=SCRATCH))

    def new_session(self, repository):
        return Session(self.screens, repository, self.new_folder())

    @contextmanager
    def peer(self, name, repository):
        """A peer's pane, once it has drawn itself."""
        command, sign = _PEERS[name]
        with self.screens.launch(repository.path, *command) as pane:
            pane.shows(sign)
            yield pane


class Session:
    """One repository with one data directory."""

    def __init__(self, screens, repository, data):
        self.repository = repository
        self.data = data
        self._screens = screens
        self._env = {"TALKING_STICK_DATA_DIR": str(data)}
        with mock.patch.dict(os.environ, self._env):
            self.store, self._registry = default_store(repository.path), registry_path()

    def walk(self, *arguments, **settings):
        env = self._env | setting_variables(settings)
        return self._screens.launch(self.repository.path, "walk", *arguments, env=env)

    @contextmanager
    def writer(self, *arguments, **settings):
        """A pane that records, once it has nothing left to do."""
        with self.walk(*arguments, **settings) as pane:
            self.wait_until_recording(pane)
            wait_until_idle(pane.process)
            flush_disk()
            pane.catch_up()
            yield pane

    @contextmanager
    def attached(self):
        with self.walk() as pane:
            pane.shows("FOLLOW", "attached")
            wait_until_idle(pane.process)
            pane.catch_up()
            yield pane

    def hook(self, event, **fields):
        """Send one event of Claude Code's with `always_on` set. Returns the seconds that the agent would wait."""
        payload = {"hook_event_name": event, "session_id": "bench", "cwd": str(self.repository.path), **fields}
        env, started = os.environ | self._env | setting_variables({"always_on": True}), time.perf_counter()
        command = ["diffwalker", "hook", "claude"]
        done = subprocess.run(command, input=json.dumps(payload), env=env, capture_output=True, text=True, check=True)
        if done.stderr:
            raise MeasureError(done.stderr)
        return time.perf_counter() - started

    @contextmanager
    def automatic_recorder(self):
        """The recorder that a hook has started, once it is past its baseline. It is stopped afterwards."""

        def pid():
            leases = query(self._registry, "SELECT pid, health FROM watcher_leases WHERE automatic")
            return next((lease["pid"] for lease in leases if json.loads(lease["health"])["state"] == "watching"), None)

        try:
            yield psutil.Process(wait_for(pid, timeout=BASELINE_PATIENCE_SECONDS))
        finally:
            command, env = ["diffwalker", "watch", "stop"], os.environ | self._env
            subprocess.run(command, cwd=self.repository.path, env=env, capture_output=True, check=True)

    def wait_until_recording(self, pane, meanwhile=lambda: None):
        """When its lease said so. The screen does not tell when a resumed session has caught up with the disk."""
        while time.perf_counter() < pane.launched_at + BASELINE_PATIENCE_SECONDS and pane.process.is_running():
            leases = query(self._registry, "SELECT health FROM watcher_leases WHERE pid = ?", pane.process.pid)
            if any(json.loads(lease["health"])["state"] == "watching" for lease in leases):
                return time.perf_counter()
            meanwhile()
            time.sleep(0.01)
        pane.catch_up()
        raise MeasureError(f"walk never began to record.\n{pane.text}")
