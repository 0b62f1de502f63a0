"""A process that has imported diffwalker once, and forks itself to run each command through the real entry point.

That spares every command its imports, which are most of what a short one costs.
"""

import gc
import importlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

from tests.support.waiting import wait_for

_PRELOADED = ("entry", "app", "headless", "history_output")


class Launcher:
    def __init__(self, env=None):
        self._folder = tempfile.TemporaryDirectory(prefix="launcher-")
        self._turn = threading.Lock()
        self._server = subprocess.Popen(
            [sys.executable, "-m", __name__],
            cwd=Path(__file__).parents[2],
            env=os.environ | (env or {}),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )

    def close(self):
        self._server.communicate()
        self._folder.cleanup()

    def ask(self, request):
        with self._turn:
            self._server.stdin.write(json.dumps(request).encode() + b"\n")
            self._server.stdin.flush()
            return json.loads(self._server.stdout.readline())

    def start(self, arguments, cwd, env, prelude=""):
        """`prelude` is Python that runs first, to patch something."""
        output = Path(tempfile.mkdtemp(dir=self._folder.name))
        for name in ("out", "err"):
            (output / name).touch()
        order = {"arguments": arguments, "cwd": str(cwd), "env": env, "prelude": prelude, "output": str(output)}
        return Command(self, self.ask(order), output)


class Command:
    """As much of `Popen` as the tests use."""

    def __init__(self, launcher, pid, output):
        self._launcher = launcher
        self._output = output
        self.pid = pid
        self.returncode = None

    @property
    def stdout(self):
        return (self._output / "out").read_bytes()

    @property
    def out(self):
        return self.stdout.decode(errors="replace")

    @property
    def err(self):
        return (self._output / "err").read_text(errors="replace")

    def poll(self):
        if self.returncode is None:
            self.returncode = self._launcher.ask({"poll": self.pid})
        return self.returncode

    def wait(self):
        wait_for(lambda: self.poll() is not None, lambda: self.out + self.err, timeout=60)
        return self.returncode

    communicate = wait

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def _serve():
    """Returns only in a child, with what it is to run."""
    for line in sys.stdin.buffer:
        request = json.loads(line)
        if "poll" in request:
            pid, status = os.waitpid(request["poll"], os.WNOHANG)
            answer = os.waitstatus_to_exitcode(status) if pid else None
        elif not (answer := os.fork()):
            return request
        os.write(1, json.dumps(answer).encode() + b"\n")
    sys.exit()


def _main():
    for library in (
        "git",
        "pathspec",
        "diffwalker.lifecycle.cleanup",
        "diffwalker.lifecycle.status",
        *["diffwalker.files.inotify"] * (sys.platform == "linux"),
    ):
        importlib.import_module(library)
    entry, app, *_ = [importlib.import_module(f"diffwalker.cli.{name}") for name in _PRELOADED]
    with suppress(Exception):  # Typer imports much more when it first checks a value.
        app.app(["log", "--after", "-1"], standalone_mode=False)
    gc.freeze()
    order = _serve()
    for descriptor, path in enumerate((os.devnull, f"{order['output']}/out", f"{order['output']}/err")):
        opened = os.open(path, os.O_RDWR)
        os.dup2(opened, descriptor)
        os.close(opened)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell has its background jobs ignore it.
    os.chdir(order["cwd"])
    os.environ.clear()
    os.environ.update(order["env"])
    tempfile.tempdir = None
    sys.argv = ["diffwalker", *order["arguments"]]
    exec(order["prelude"], {})
    entry.diffwalker()


if __name__ == "__main__":
    _main()
