"""`python -m tools.format_sample`: keep a small session of today's format, for every later release to open.

Run it once when a format's version has gone up, and commit the new folder. Never record an old one again.
"""

import json
import os
import shutil
import sqlite3
import sys
import tarfile
from contextlib import closing
from pathlib import Path

from diffwalker.rooms.builtin.schema import ROOM
from diffwalker.store import schema
from diffwalker.store.registry import REGISTRY
from tests.support.terminal import Terminal
from tests.support.waiting import wait_for
from tests.support.workspace import Workspace

ORIGIN = Path("/tmp/diffwalker-sample")
VERSIONS = (len(schema.JOURNAL), len(REGISTRY), len(ROOM), schema.ARCHIVE_VERSION)


def live_a_little(shop):
    def hook(event, **details):
        payload = {"hook_event_name": event, "session_id": "sample", "cwd": str(shop.path), **details}
        shop.run("hook", "claude", stdin=json.dumps(payload).encode())

    shop.write("a.py", "one\ntwo\nthree\n")
    shop.write("b.py", "alpha\nbeta\n")
    shop.write("gone.md", "# Gone\n")
    shop.git("init", "-q", "-b", "main")
    shop.commit()
    screen = Terminal(shop).sees("session start:")
    call = {"tool_name": "Edit", "tool_use_id": "call-1", "tool_input": {"file_path": "a.py"}}
    hook("UserPromptSubmit", prompt="Shout the second line")
    hook("PreToolUse", **call)
    shop.edit("a.py", "one\nTWO\nthree\n")
    (note,) = shop.json("annotate", 1, "--lines", "2", "-m", "Why so loud?")
    (settled,) = shop.json("annotate", 1, "--lines", "3", "-m", "Leave this line.")
    hook("PostToolUse", **call)
    shop.run("reply", note["id"], "You asked.")
    shop.run("resolve", settled["id"])
    command = {"tool_name": "Bash", "tool_use_id": "call-2", "tool_input": {"command": "pytest -q"}}
    hook("PreToolUse", **command)
    hook("PostToolUse", **command, tool_response={"stdout": "1 passed", "stderr": ""})
    hook("Stop", last_assistant_message="It shouts now.")
    hook("SessionEnd")
    for number, script in enumerate(
        ["mv b.py c.py", "rm gone.md", r"printf '\0' > logo.png", "ln -s a.py link", r"echo x > $'\xff.py'"], 2
    ):
        shop.shell(script)
        shop.changes(number)
    shop.run("annotate", 2, "-m", "Nobody has read this one.")
    screen.sees("#6").press("r", "G", "w", "enter").type("Half a thought").sees("Half a thought")
    wait_for(lambda: shop.rows("SELECT 1 FROM drafts WHERE body = 'Half a thought'"))
    screen.press("ctrl c").ended()
    screen.close()


def main():
    destination = Path(__file__).parents[1] / "tests" / "formats" / "-".join(map(str, VERSIONS))
    destination.mkdir()
    ORIGIN.mkdir()
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    os.environ.clear()
    os.environ.update(PATH=path, HOME=str(ORIGIN), USER="operator", LANG="C.UTF-8", TERM="xterm-256color")
    os.environ["TALKING_STICK_DATA_DIR"] = str(ORIGIN / "data")
    try:
        with Workspace(ORIGIN / "shop") as shop:
            live_a_little(shop)
            shop.run("watch", "archive", "--to", destination / "archive.tar.gz")
            said = {command: shop.json(command) for command in ("log", "annotations", "diff", "turns")}
            (destination / "said.json").write_text(json.dumps(said, indent=1) + "\n")
        for database in (ORIGIN / "data").rglob("*.sqlite"):
            with closing(sqlite3.connect(database)) as connection:
                connection.execute("VACUUM")  # Deleted rows, such as the lease with its host's name, stay behind.
        with tarfile.open(destination / "store.tar.gz", "w:gz") as tar:
            tar.add(ORIGIN / "data", "data", filter=_anonymous)
            tar.add(ORIGIN / "shop", "shop", filter=_anonymous)
    finally:
        shutil.rmtree(ORIGIN)


def _anonymous(member):
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return None if Path(member.name).name in (".git", "locks", "logs", "pipes") else member


if __name__ == "__main__":
    main()
