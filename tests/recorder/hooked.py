"""An agent that really does what it reports, with its hook called in the test's own process."""

import itertools
import subprocess
import time
from contextlib import closing, contextmanager

from diffwalker.agents import events, recording
from diffwalker.rooms.builtin.database import begin_session, open_room
from tests.support.workspace import IDENTITY

_GIT = f'git() {{ command git {" ".join(IDENTITY)} -c core.editor=true "$@"; }}\n'


class Hooked:
    def __init__(self, workspace, name="one"):
        self.workspace = workspace
        self.id = events.agent_id("claude", name)
        self._name = name
        self._numbers = itertools.count()
        with closing(open_room()) as room:
            begin_session(room, str(workspace.path), "session")

    def send(self, event, **fields):
        payload = {"hook_event_name": event, "session_id": self._name, "cwd": str(self.workspace.path), **fields}
        parsed = events.parse("claude", payload)
        with closing(open_room()) as room:
            recording.record(room, parsed, recording.Concerned(room, parsed), time.time())

    def prompt(self, text="Go on"):
        self.send("UserPromptSubmit", prompt=text)

    @contextmanager
    def calling(self, tool, **arguments):
        call = {"tool_name": tool, "tool_input": arguments, "tool_use_id": f"{self._name}-{next(self._numbers)}"}
        self.send("PreToolUse", **call)
        yield
        self.send("PostToolUse", **call)

    def append(self, name, text):
        path = self.workspace.path / name
        with self.calling("Write", file_path=str(path)), path.open("a") as file:
            file.write(text)

    def run(self, command):
        with self.calling("Bash", command=command):
            return shell(self.workspace, command)


def shell(workspace, command):
    return subprocess.run(["bash", "-c", _GIT + command], cwd=workspace.path, capture_output=True).returncode
