"""What a hook costs, against a Python that only imports `json` and `sqlite3`: `python -m tools.benchmarks.hook`."""

import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path
from unittest import mock

from diffwalker.rooms.builtin.database import open_room
from diffwalker.rooms.builtin.mailbox import Mailbox, Message

BUDGET = 1.5


def measure(rounds=100, python=sys.executable):
    """Median milliseconds, as `{case: {"wall": ..., "cpu": ...}}`. `python` is that of an installation to measure."""
    hook = [str(Path(python).with_name("diffwalker")), "hook", "claude"]
    samples = {}
    with (
        tempfile.TemporaryDirectory() as scratch,
        mock.patch.dict(os.environ, TALKING_STICK_DATA_DIR=f"{scratch}/data", TALKING_STICK_WATCH_ALWAYS_ON="1"),
        _recording(hook[0], os.path.realpath(f"{scratch}/work")) as (workspace, session),
        closing(open_room()) as room,
    ):
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        for number in range(rounds):
            # The cases take turns, so that a busy moment weighs on all of them alike.
            results = {
                "python": _timed([python, "-c", "import json, sqlite3"], b""),
                "no session": _timed(hook, _payload("PostToolUse", scratch, "elsewhere", number)),
                "before a tool": _timed(hook, _payload("PreToolUse", workspace, "here", number)),
                "after a tool": _timed(hook, _payload("PostToolUse", workspace, "here", number)),
                "before a command": _timed(hook, _command_payload("PreToolUse", workspace, number)),
                "after a command": _timed(hook, _command_payload("PostToolUse", workspace, number)),
            }
            mailbox = Mailbox(room, workspace)
            mailbox.post(Message(f"note{number}", None, "Why this? " * 50, {}, 0), session, False, time.time())
            results["with a note"] = _timed(hook, _payload("PostToolUse", workspace, "here", number))
            assert not mailbox.waiting(None, time.time()), "The hook did not hand the note over."
            for case, result in results.items():
                samples.setdefault(case, []).append(result)
    return {
        case: {clock: statistics.median(result[clock] for result in results) for clock in ("wall", "cpu")}
        for case, results in samples.items()
    }


@contextmanager
def _recording(program, workspace):
    """A workspace with a recorder, for which hooks wait before each call. Yields it, and its session's id."""

    def watch(*arguments):
        return subprocess.run([program, "watch", *arguments], cwd=workspace, capture_output=True, check=True).stdout

    os.mkdir(workspace)
    watch("start", "--background")
    try:
        yield workspace, json.loads(watch("status", "--json"))["session_id"]
    finally:
        watch("stop")


def _payload(event, cwd, session, number):
    call = {"tool_name": "Write", "tool_use_id": f"call{number}"}
    call["tool_input"] = {"file_path": f"{cwd}/src/a.py", "content": "a line of code\n" * 300}
    return json.dumps({"hook_event_name": event, "session_id": session, "cwd": cwd, **call}).encode()


def _command_payload(event, cwd, number):
    """Its output has something to mask."""
    call = {"tool_name": "Bash", "tool_use_id": f"command{number}", "tool_input": {"command": "pytest -q"}}
    call["tool_response"] = {"stdout": "a line of output\n" * 300 + "DB_PASSWORD=not-a-real-one\n", "stderr": ""}
    return json.dumps({"hook_event_name": event, "session_id": "here", "cwd": cwd, **call}).encode()


def _timed(command, stdin):
    wall, cpu = time.perf_counter(), _children_cpu()
    done = subprocess.run(command, input=stdin, capture_output=True, check=True)
    assert not done.stderr, done.stderr
    return {"wall": (time.perf_counter() - wall) * 1000, "cpu": (_children_cpu() - cpu) * 1000}


def _children_cpu():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main():
    medians = measure(python=sys.argv[1] if sys.argv[1:] else sys.executable)
    ratios = []
    for case, median in medians.items():
        wall, cpu = (median[clock] / medians["python"][clock] for clock in ("wall", "cpu"))
        print(f"{case:16} wall {median['wall']:5.1f} ms ({wall:.2f}x)   CPU {median['cpu']:5.1f} ms ({cpu:.2f}x)")
        ratios += [wall, cpu]
    sys.exit(f"A hook may cost at most {BUDGET}x." if max(ratios) > BUDGET else 0)


if __name__ == "__main__":
    main()
