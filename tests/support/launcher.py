"""A process that has imported diffwalker once, and forks itself to run each command through the real entry point.

That spares every command its imports, which are most of what a short one costs.
"""

import fcntl
import gc
import importlib
import json
import os
import pkgutil
import signal
import socket
import subprocess
import sys
import tempfile
import termios
import threading
from contextlib import ExitStack, suppress
from pathlib import Path

from tests.support.waiting import wait_for

_NOT_PRELOADED = ("diffwalker.__main__", "diffwalker.mcp", *["diffwalker.files.inotify"] * (sys.platform != "linux"))
_READ_AT_START = ("PYTHON", "LANG", "LC_", "LD_", "TZ")


def can_fork(program, env):
    """Whether a fork stands for a start of this program. Python reads some variables only as it starts."""
    return program in ("diffwalker", "walk") and not any(name.startswith(_READ_AT_START) for name in env or ())


class Launcher:
    def __init__(self, env=None):
        self._folder = tempfile.TemporaryDirectory(prefix="launcher-")
        self._turn = threading.Lock()
        self._socket, theirs = socket.socketpair()
        self._answers = self._socket.makefile("rb")
        with theirs:
            self._server = subprocess.Popen(
                [sys.executable, "-m", __name__],
                cwd=Path(__file__).parents[2],
                env=os.environ | {"LANG": "C.UTF-8"} | (env or {}),
                stdin=theirs,
            )

    def close(self):
        self._answers.close()
        self._socket.close()
        self._server.wait()
        self._folder.cleanup()

    def ask(self, request, descriptors=()):
        with self._turn:
            socket.send_fds(self._socket, [json.dumps(request).encode() + b"\n"], descriptors)
            return json.loads(self._answers.readline())

    def fork(self, words, cwd, env, streams, prelude="", terminal=False):
        """The id of a process with three descriptors as its streams. `prelude` is Python that runs first."""
        order = {"words": words, "cwd": str(cwd), "env": env, "prelude": prelude, "terminal": terminal}
        return self.ask(order, streams)

    def start(self, arguments, cwd, env, prelude=""):
        """A command whose output goes to files."""
        output = Path(tempfile.mkdtemp(dir=self._folder.name))
        with open(os.devnull) as nothing, open(output / "out", "w+") as out, open(output / "err", "w+") as err:
            streams = [file.fileno() for file in (nothing, out, err)]
            return Command(self, self.fork(["diffwalker", *arguments], cwd, env, streams, prelude), output)

    def start_piped(self, words, cwd, env):
        """A command whose output goes to pipes."""
        with ExitStack() as ours:
            (out, their_out), (err, their_err) = os.pipe(), os.pipe()
            streams = [os.open(os.devnull, os.O_RDONLY), their_out, their_err]
            for descriptor in streams:
                ours.callback(os.close, descriptor)
            return Piped(self, self.fork(words, cwd, env, streams), os.fdopen(out, "rb"), os.fdopen(err, "rb"))


class Forked:
    """As much of `Popen` as the tests use."""

    def __init__(self, launcher, pid):
        self._launcher = launcher
        self.pid = pid
        self.returncode = None

    def poll(self):
        if self.returncode is None:
            self.returncode = self._launcher.ask({"poll": self.pid})
        return self.returncode

    def wait(self, timeout=60):
        wait_for(lambda: self.poll() is not None, self._describe, timeout)
        return self.returncode

    def communicate(self):
        return self.wait()

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)

    def _describe(self):
        return f"Process {self.pid} has not ended."


class Command(Forked):
    def __init__(self, launcher, pid, output):
        super().__init__(launcher, pid)
        self._output = output

    @property
    def stdout(self):
        return (self._output / "out").read_bytes()

    @property
    def out(self):
        return self.stdout.decode(errors="replace")

    @property
    def err(self):
        return (self._output / "err").read_text(errors="replace")

    def _describe(self):
        return self.out + self.err


class Piped(Forked):
    def __init__(self, launcher, pid, stdout, stderr):
        super().__init__(launcher, pid)
        self.stdout = stdout
        self.stderr = stderr

    def communicate(self, timeout=60):
        self.wait(timeout)
        with self.stdout, self.stderr:
            return tuple(b"" if stream.closed else stream.read() for stream in (self.stdout, self.stderr))


def _serve():
    """Returns only in a child, with what it is to run and its streams."""
    tests = socket.socket(fileno=os.dup(0))
    while True:
        line, descriptors, *_ = socket.recv_fds(tests, 1 << 16, 3)
        if not line:
            sys.exit()
        while not line.endswith(b"\n"):
            line += tests.recv(1 << 16)
        request = json.loads(line)
        if "poll" in request:
            pid, status = os.waitpid(request["poll"], os.WNOHANG)
            answer = os.waitstatus_to_exitcode(status) if pid else None
        elif not (answer := os.fork()):
            tests.close()
            return request, descriptors
        for descriptor in descriptors:
            os.close(descriptor)
        tests.sendall(json.dumps(answer).encode() + b"\n")


def _preload():
    import diffwalker

    for module in pkgutil.walk_packages(diffwalker.__path__, "diffwalker."):
        if not module.name.startswith(_NOT_PRELOADED):
            importlib.import_module(module.name)
    for library in ("git", "pathspec", "chardet", "pygments.lexers.python"):
        importlib.import_module(library)
    with suppress(Exception):  # Typer imports much more when it first checks a value.
        diffwalker.cli.app.app(["log", "--after", "-1"], standalone_mode=False)
    gc.freeze()


def _main():
    _preload()
    order, streams = _serve()
    for number, descriptor in enumerate(streams):
        os.dup2(descriptor, number)
        os.close(descriptor)
    sys.stdin = sys.__stdin__ = os.fdopen(0, errors="surrogateescape", closefd=False)
    sys.stdout = sys.__stdout__ = os.fdopen(1, "w", errors="surrogateescape", closefd=False)
    sys.stderr = sys.__stderr__ = os.fdopen(2, "w", buffering=1, errors="backslashreplace", closefd=False)
    if order["terminal"]:
        os.setsid()
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell has its background jobs ignore it.
    os.chdir(order["cwd"])
    os.environ.clear()
    os.environ.update(order["env"])
    tempfile.tempdir = None
    sys.argv = order["words"]
    exec(order["prelude"], {})
    getattr(importlib.import_module("diffwalker.cli.entry"), sys.argv[0])()


if __name__ == "__main__":
    _main()
