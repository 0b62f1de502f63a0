"""A watched workspace, a real client with our hooks, its scripted model, and the tmux pane that it runs in."""

import os
import socket
import subprocess
from contextlib import suppress

import psutil

from diffwalker.rooms.builtin.database import room_path
from tests.support.waiting import wait_for
from tests.support.workspace import query
from tools.real_clients.model_server import ModelServer

PATIENCE_SECONDS = 90


class Stage:
    def __init__(self, repo, client_type, scratch, monkeypatch, always_on=False):
        interfaces = [name for _, name in socket.if_nameindex()]
        assert interfaces == ["lo"] and "PYTEST_AGENT_CLIENTS" in os.environ, "Run these with `make test-agents`."
        self.repo = repo
        self.model = ModelServer()
        self.client = client_type(repo.path, self.model.url)
        self._socket = str(scratch / "tmux")
        (scratch / "tmp").mkdir()
        common = {
            "PATH": f"{self.client.bin}:{os.environ['PATH']}",
            "TMPDIR": str(scratch / "tmp"),
            "SHELL": "/bin/bash",
        }
        for name, value in (common | self.client.configure()).items():
            monkeypatch.setenv(name, value)
        # The hooks must work for an agent that cannot find diffwalker by name.
        folders = os.environ["PATH"].split(":")
        self._path = ":".join(folder for folder in folders if not os.path.exists(f"{folder}/diffwalker"))
        repo.write("allowed.sh", "echo made > by_shell.py; echo 2 tests failed; exit 3\n")
        repo.write("ask.sh", "until [ -e ../go ]; do sleep 0.1; done; echo made > allowed_by_operator.py\n")
        repo.commit()
        repo.run("setup", self.client.harness, *["--always-on"] * always_on)
        if not always_on:
            repo.watch()
        print(self.client.harness, repo.run("--version", program=self.client.program).out.strip())

    def close(self):
        """End the client, and any background service of its that has our home."""
        self._tmux("kill-server")
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.pid != os.getpid() and process.environ().get("HOME") == str(self.client.home):
                    process.kill()
        self.model.shutdown()

    def kill_client(self):
        """With no chance to say so. The writer shares the client's home, and stays."""
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                environment = process.environ()
                if environment.get("HOME") == str(self.client.home) and "TMUX_PANE" in environment:
                    process.kill()

    def start(self, *command):
        """The pane stays after the command, and shows its exit code."""
        script = 'PATH=$0 "$@"; echo "exit code $?"; exec cat'
        self._tmux("-f", os.devnull, "new", "-d", "-x120", "-y50", "sh", "-c", script, self._path, *command)

    def start_interactive(self):
        self.start(*self.client.interactive())
        for question, keys in self.client.dialogs:
            self.answer(question, *keys)
        self.see(self.client.ready)

    def screen(self):
        return self._tmux("capture-pane", "-p")

    def see(self, text):
        self.wait(lambda: text in self.screen())

    def answer(self, question, *keys):
        """Clients ignore keys for a moment after they show a question, so press until it goes."""
        self.see(question)
        self._press_until(lambda: question not in self.screen(), *keys)

    def type(self, text):
        self._press_until(lambda: text in self.screen(), "-l", text)

    def submit(self):
        self._press_until(lambda: self.state() == "working", "Enter")

    def interrupt(self):
        """Until the hooks have told of it. OpenCode wants the key twice."""
        self._press_until(lambda: not query(room_path(), "SELECT 1 FROM tool_calls WHERE ended_at IS NULL"), "Escape")

    def next_request(self):
        self.wait(lambda: not self.model.requests.empty())
        return self.model.requests.get()

    def state(self):
        return next((member["state"] for member in query(room_path(), "SELECT state FROM members")), None)

    def change(self, path, attribution):
        def credited():
            return [row for row in self.repo.changes() if (row["path"], row["attribution_kind"]) == (path, attribution)]

        self.wait(credited)
        return next(row for row in self.repo.json("log") if row["path"] == path)

    def annotate(self, change, words):
        self.repo.run("annotate", change["seq"], "--lines", "1-1", "-m", words)

    def unread(self):
        return len(query(room_path(), "SELECT 1 FROM notes WHERE read_at IS NULL"))

    def wait(self, condition):
        return wait_for(condition, lambda: f"{self.screen()}\n{self.state()}\n{self.repo.changes()}", PATIENCE_SECONDS)

    def _press_until(self, condition, *keys):
        for _ in range(10):
            self._tmux("send-keys", *keys)
            with suppress(AssertionError):
                return wait_for(condition, timeout=4)
        raise AssertionError(f"The client ignores {keys}.\n{self.screen()}")

    def _tmux(self, *arguments):
        command = ["tmux", "-S", self._socket, *arguments]
        return subprocess.run(command, cwd=self.repo.path, capture_output=True, text=True).stdout
