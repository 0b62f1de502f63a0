"""Whatever happens, a hook exits 0 with a valid answer, and quickly."""

import json
import os
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import diffwalker
from diffwalker.agents import hook
from diffwalker.agents.events import WRITING_TOOLS
from diffwalker.base.paths import data_dir
from diffwalker.rooms.builtin.database import room_path
from tests.agents.players import HARNESSES
from tests.support.workspace import query

GARBAGE = (b"", b"not json", b"\xff\xfe\x00", b"[]", b"null", b'{"cwd": 1', b"[" * 100_000, b"9" * 5000)


def test_nothing_is_created_where_diffwalker_never_ran(agent):
    assert agent.send("PostToolUse", **agent.edit("a.py")) == {}
    assert not os.path.exists(data_dir())


def test_nothing_is_recorded_in_a_folder_with_no_session(room, claude, tmp_path):
    room.post("Not for you")

    assert claude.send("UserPromptSubmit", prompt="Private", cwd=str(tmp_path)) == {}
    assert query(room_path(), "SELECT 1 FROM members UNION SELECT 1 FROM turns") == []


def test_garbage_and_wrong_arguments_get_an_empty_answer(room, claude, folder):
    for garbage in GARBAGE:
        assert folder.run("hook", "claude", stdin=garbage).out == "{}\n"
    for arguments in ((), ("emacs",), ("--wait",)):
        assert folder.run("hook", *arguments, stdin=claude.payload("Stop")).out == "{}\n"
    folder.shell("diffwalker hook claude <&- >&- 2>&-")

    assert room.member(claude) is None


def test_locked_database_is_given_up_on_and_the_note_survives(room, claude, folder):
    room.post("Later", to=claude)
    with closing(sqlite3.connect(room_path(), isolation_level=None)) as database:
        database.execute("BEGIN IMMEDIATE")
        done = folder.run("hook", "claude", stdin=claude.payload("Stop"))

    assert done.out == "{}\n" and "locked" in done.err
    assert "Later" in claude.hears("Stop")


@pytest.mark.parametrize("damage", ["corrupt", "newer"])
def test_unusable_database_is_left_untouched(room, claude, folder, damage, monkeypatch):
    monkeypatch.setenv("CLAUDE_CODE_ENTRYPOINT", "cli")
    room.post("Unreachable", to=claude)
    if damage == "corrupt":
        Path(room_path()).write_bytes(b"rubbish" * 1000)
    else:
        with closing(sqlite3.connect(room_path())) as database:
            database.execute("PRAGMA user_version = 99")
    before = Path(room_path()).read_bytes()

    for options in ((), ("--wait",)):
        assert folder.run("hook", "claude", *options, stdin=claude.payload("Stop")).out == "{}\n"
    assert Path(room_path()).read_bytes() == before


def test_hook_imports_next_to_nothing(room, claude):
    def imported(code):
        # Without `site`, because an editable installation's finder imports much that the hook must not.
        script = f"import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr)); {code}"
        environment = os.environ | {"PYTHONPATH": str(Path(diffwalker.__file__).parents[1])}
        payload = claude.payload("PostToolUse", **claude.edit("a.py"))
        command = [sys.executable, "-S", "-c", script, "hook", "claude"]
        done = subprocess.run(command, input=payload, env=environment, capture_output=True, check=True)
        return set(done.stderr.decode().split())

    run_hook = "import os; os._exit = sys.exit; from diffwalker.cli.entry import diffwalker; diffwalker()"
    room.post("The longest path", to=claude)
    extra = imported(run_hook) - imported("import os, json, sqlite3")

    assert room.readers() == [claude.id]
    ours = """agents agents.always_on agents.answer agents.events agents.hook agents.payload agents.recording
              agents.writer_pipe base base.database base.errors base.paths base.process base.truncate cli cli.entry
              content content.secrets rooms rooms.builtin rooms.builtin.activity rooms.builtin.database
              rooms.builtin.mailbox rooms.builtin.pauses rooms.builtin.reports rooms.builtin.schema"""
    assert extra - {"_sha2", "_sha256", "errno", "gc", "bisect", "_bisect", "binascii"} == {
        "__future__",
        "diffwalker",
        *(f"diffwalker.{name}" for name in ours.split()),
    }


def run_here(harness, payload):
    """The hook's exit code and two outputs, without the cost of a process."""
    with ExitStack() as stack:
        files = [stack.enter_context(tempfile.TemporaryFile(buffering=0)) for _ in range(3)]
        os.pwrite(files[0].fileno(), payload, 0)
        for descriptor, file in enumerate(files):
            saved = os.dup(descriptor)
            stack.callback(os.close, saved)
            stack.callback(os.dup2, saved, descriptor)
            os.dup2(file.fileno(), descriptor)
        return hook.main([harness]), *(os.pread(file.fileno(), 1 << 20, 0) for file in files[1:])


def payloads(workspace):
    awkward = ["", "\0", "\ud800", "\udce9", "..", "/", "a.py", "a/" * 3000, "*** Add File: \0\n*** Move to: x\ud800"]
    text = st.sampled_from(awkward) | st.text(st.characters(), max_size=8)
    odd = text | st.sampled_from([None, True, -1, 10**400, float("nan"), float("inf"), [], [[1]], {}, {"a": None}])

    def mostly(*usual):
        return st.integers(0, 7).flatmap(lambda roll: odd if roll == 7 else st.sampled_from(usual))

    def record(**fields):
        return st.fixed_dictionaries({}, optional=fields)

    names = "SessionStart UserPromptSubmit PreToolUse PostToolUse AfterTool PostToolUseFailure PermissionRequest Stop"
    return st.fixed_dictionaries(
        {
            "hook_event_name": mostly(*names.split()),
            "session_id": mostly("one", "\udce9"),
            "cwd": mostly(workspace),
            "tool_name": mostly(*sorted({tool for tools in WRITING_TOOLS.values() for tool in tools})),
            "tool_input": odd | record(file_path=odd, path=odd, command=odd, patchText=odd, workdir=odd),
        },
        optional={
            "tool_response": odd | record(error=odd, returnDisplay=odd | record(filePath=odd)),
            **dict.fromkeys(("tool_use_id", "prompt", "agent_id", "duration_ms", "is_interrupt"), odd),
        },
    )


def test_any_json_is_handled_without_an_error(room):
    @settings(max_examples=300)
    @given(st.sampled_from(HARNESSES), payloads(room.workspace))
    def check(harness, payload):
        assert run_here(harness, json.dumps(payload).encode()) == (0, b"{}\n", b"")

    check()

    assert room.calls() or query(room_path(), "SELECT 1 FROM turns"), "No payload got as far as the database."
    assert not any(path.startswith(("/", "../")) for call in room.calls() for path in call.paths)
