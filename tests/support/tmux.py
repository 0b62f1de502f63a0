"""A tmux server of our own."""

import os
import subprocess
import tempfile

from tests.support.waiting import wait_for


class Tmux:
    def __init__(self, env=None):
        # A socket's path must be short, which a test's own folder may not be.
        self._folder = tempfile.TemporaryDirectory(prefix="tmux-")
        self.socket = os.path.join(self._folder.name, "socket")
        self._env = {name: value for name, value in (env or os.environ).items() if name not in ("TMUX", "TMUX_PANE")}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        subprocess.run(["tmux", "-S", self.socket, "kill-server"], capture_output=True)
        self._folder.cleanup()

    def run(self, *arguments):
        command = ["tmux", "-S", self.socket, "-f", os.devnull, "-u", *map(str, arguments)]
        return subprocess.run(command, env=self._env, check=True, capture_output=True).stdout.decode(errors="replace")

    def start(self, folder, *command, size=(120, 30)):
        """Open a session that runs a command, and return its pane's id."""
        sizes = ("-x", size[0], "-y", size[1])
        return self.run("new-session", "-d", *sizes, "-c", folder, "-P", "-F", "#{pane_id}", *command).strip()

    def text(self, pane, colours=False):
        return self.run("capture-pane", "-p", "-t", pane, *(["-e", "-N"] if colours else []))

    def sees(self, pane, *texts):
        wait_for(lambda: all(map(self.text(pane).__contains__, texts)), lambda: self.text(pane))

    def press(self, pane, *keys):
        self.run("send-keys", "-t", pane, *keys)
