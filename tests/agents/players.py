"""Agents that send composed payloads to the real `diffwalker hook`, and the room as the operator sees it."""

import hashlib
import itertools
import json
import os
import subprocess
import sys
import time
from contextlib import closing

from diffwalker.rooms.builtin.activity import calls_since
from diffwalker.rooms.builtin.database import begin_session, open_room, room_path
from diffwalker.rooms.builtin.mailbox import Mailbox, Message
from tests.support.workspace import query

HARNESSES = ("claude", "codex", "gemini", "opencode", "copilot")

_GEMINI_NAMES = {
    "UserPromptSubmit": "BeforeAgent",
    "PreToolUse": "BeforeTool",
    "PermissionRequest": "Notification",
    "PostToolUse": "AfterTool",
    "Stop": "AfterAgent",
}


class Agent:
    def __init__(self, harness, folder, session="session-1"):
        self.harness = harness
        self.folder = folder
        self.session = session
        self.id = f"{harness}:{hashlib.sha256(session.encode()).hexdigest()[:8]}"
        self._numbers = itertools.count(1)

    def edit(self, name):
        """The fields of a call that writes one file, in this harness's own shape."""
        tool, arguments = {
            "claude": ("Write", {"file_path": str(self.folder.path / name), "content": "x"}),
            "codex": ("apply_patch", {"command": f"*** Begin Patch\n*** Add File: {name}\n+x\n*** End Patch"}),
            "gemini": ("write_file", {"file_path": name, "content": "x"}),
            "opencode": ("write", {"filePath": name, "content": "x"}),
            "copilot": ("Write", {"path": str(self.folder.path / name), "file_text": "x"}),
        }[self.harness]
        return self.call(tool, arguments)

    def shell(self, command="make"):
        tool = {"gemini": "run_shell_command", "opencode": "bash"}.get(self.harness, "Bash")
        return self.call(tool, {"command": command})

    def call(self, tool, arguments):
        call_id = {"tool_use_id": f"{self.session}-call-{next(self._numbers)}"}
        if self.harness in ("gemini", "copilot"):
            call_id = {}
        return {"tool_name": tool, "tool_input": arguments, **call_id}

    def payload(self, event, **fields):
        if self.harness == "gemini":
            event = _GEMINI_NAMES.get(event, event)
            fields = {"notification_type": "ToolPermission"} | fields
        if self.harness == "copilot" and event == "PermissionRequest":
            fields = {"notification_type": "permission_prompt", "sessionId": self.session, "cwd": str(self.folder.path)}
            return json.dumps({"hook_event_name": "Notification"} | fields).encode()
        if self.harness == "opencode" and event == "Stop":
            event = "Idle"
        common = {"hook_event_name": event, "session_id": self.session, "cwd": str(self.folder.path)}
        return json.dumps(common | fields).encode()

    def send(self, event, **fields):
        """Returns the hook's answer."""
        done = self.folder.run("hook", self.harness, stdin=self.payload(event, **fields))
        assert done.err == ""
        return json.loads(done.stdout)

    def hears(self, event, **fields):
        """The text that the hook's answer gives the model."""
        answer = self.send(event, **fields)
        return answer.get("reason") or answer.get("hookSpecificOutput", answer).get("additionalContext", "")

    def writes(self, name, content):
        """Edit a file with a tool, and return its row in the journal."""
        call = self.edit(name)
        self.send("PreToolUse", **call)
        row = self.folder.edit(name, content)
        self.send("PostToolUse", **call)
        return row

    def runs(self, command, exit_code=0, output="", meanwhile=None):
        """Report a shell command, with its result in this harness's own shape."""
        call = self.shell(command)
        self.send("PreToolUse", **call)
        if meanwhile:
            meanwhile()
        if self.harness == "claude" and exit_code:
            return self.send("PostToolUseFailure", **call, error=f"Exit code {exit_code}\n{output}")
        status = f"\nExit Code: {exit_code}" if exit_code else ""
        response = {
            "claude": {"stdout": output, "stderr": ""},
            "codex": output,
            "gemini": {"llmContent": f"Output: {output}{status}\nProcess Group PGID: 7", "returnDisplay": output},
            "opencode": {"output": output, "exit": exit_code},
            "copilot": {"text_result_for_llm": f"{output}\n<exited with exit code {exit_code}>"},
        }[self.harness]
        return self.send(
            "PostToolUse", **call, **{"tool_result" if self.harness == "copilot" else "tool_response": response}
        )

    def answers(self, text):
        if self.harness == "copilot":
            transcript = self.folder.path.parent / "events.jsonl"
            transcript.write_text(json.dumps({"type": "assistant.message", "data": {"content": text}}) + "\n")
            return self.send("Stop", transcript_path=str(transcript))
        return self.send("Stop", **{"prompt_response" if self.harness == "gemini" else "last_assistant_message": text})

    def in_own_process(self, event, **fields):
        """Send an event from a process that stands for the harness, and return that process."""
        script = "import subprocess, sys; subprocess.run(sys.argv[1], shell=True, input=input().encode()); input()"
        process = subprocess.Popen(
            [sys.executable, "-c", script, f"diffwalker 'hook' {self.harness} || true"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        self.folder.processes.append(process)
        process.stdin.write(self.payload(event, **fields) + b"\n")
        process.stdin.flush()
        process.stdout.readline()
        return process

    def start(self, event, *options, program=("diffwalker",), stdout=subprocess.PIPE, **fields):
        """A hook that runs beside the test."""
        read_end, write_end = os.pipe()
        os.write(write_end, self.payload(event, **fields))
        os.close(write_end)
        command = [*program, "hook", self.harness, *options]
        process = subprocess.Popen(command, stdin=read_end, stdout=stdout, stderr=subprocess.PIPE, text=True)
        os.close(read_end)
        self.folder.processes.append(process)
        return process


class Room:
    """A workspace's session in the built-in room, with no writer."""

    def __init__(self, path):
        self.workspace = str(path)
        self.reset("first")

    def reset(self, session_id):
        self.session_id = session_id
        with closing(open_room()) as room:
            begin_session(room, self.workspace, session_id)

    def post(self, message, to=None):
        note = Message(os.urandom(4).hex(), to and to.id, message, {}, 0)
        with closing(open_room()) as room:
            Mailbox(room, self.workspace).post(note, self.session_id, False, time.time())

    def readers(self):
        """Who has read each note, or None."""
        return [row["read_by"] for row in query(room_path(), "SELECT read_by FROM notes ORDER BY rowid")]

    def member(self, agent):
        sql = "SELECT * FROM members WHERE workspace = ? AND agent_id = ?"
        return next(iter(query(room_path(), sql, self.workspace, agent.id)), None)

    def state(self, agent):
        return self.member(agent)["state"]

    def calls(self):
        """What the watcher would be told."""
        with closing(open_room()) as room:
            return calls_since(room, self.workspace, 0)
