"""Every command in the manual and in `--help` runs, in the demo's shop after two agents have worked there."""

import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest

from tests.agents.players import Agent
from tests.support.tws import StandInTws
from tests.support.waiting import wait_for
from tests.support.workspace import Workspace
from tests.test_interface import commands
from tools.demo import EDITS, create_shop

pytestmark = pytest.mark.slow

PROJECT = Path(__file__).parent.parent
PAGES = [PROJECT / "README.md", *sorted(PROJECT.glob("docs/*.md"))]
NOTE_ID = "3f9c2a1b"  # Stands for the id of a note.
# What has to have happened before a command has anything to do.
BEFORE = {
    "redo": "undo --turn 2",
    "send": "annotate 1 -m Why? --draft",
    "watch undo-reset": "watch reset",
    "watch": "watch stop",
    "watch start": "watch stop",
}


def lines_to_run(page):
    blocks = re.findall(r"^```sh\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
    return [line for block in blocks for line in block.splitlines() if line.startswith(("diffwalker ", "walk"))]


@pytest.fixture
def shop(tmp_path, launcher, monkeypatch):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/claude").touch(0o755)  # So that `setup` finds an agent.
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    with Workspace(tmp_path / "shop", launcher) as shop:
        create_shop(shop.path)
        shop.watch(quiet_window_ms=20)
        claude, codex = Agent("claude", shop), Agent("codex", shop)
        (tmp_path / "event.json").write_bytes(claude.payload("SessionStart"))
        claude.send("UserPromptSubmit", prompt="Support quantities and coupons, with a discount for each")
        for name, old, new in EDITS:
            claude.writes(name, (shop.path / name).read_text().replace(old, new))
        claude.writes("COUPONS.md", "# Coupons\n")
        codex.send("UserPromptSubmit", prompt="Raise the tax")
        codex.writes("shop/pricing.py", (shop.path / "shop/pricing.py").read_text().replace("0.2\n", "0.25\n"))
        yield shop
        shop.run("watch", "stop", "--all", expect=None)


def run(shop, terminal, line):
    words = shlex.split(line, comments=True)
    if "walk" in words[:2]:
        screen = terminal(shop, *words[1:], program=words[0])
        screen.until(lambda: "? help" in screen.text or "? keys" in screen.text)
        screen.quit()
    elif words[1] == "web":
        # Another test may be using the example's port.
        server = shop.spawn(*["0" if word == "8420" else word for word in words[1:]])
        assert wait_for(lambda: b"http://127.0.0.1:" in server.stdout.readline() or server.poll() is not None)
        assert server.poll() is None, server.stderr.read()
        server.terminate()
        server.wait()
    else:
        if NOTE_ID in line:
            line = line.replace(NOTE_ID, shop.json("annotate", 1, "-m", "Why?")[0]["id"])
        done = subprocess.run(["bash", "-c", line], cwd=shop.path, stdin=subprocess.DEVNULL, capture_output=True)
        assert done.returncode == 0, (line, done.stderr.decode())


@pytest.mark.parametrize("page", list(filter(lines_to_run, PAGES)), ids=lambda page: page.name)
def test_the_commands_of_a_page_run_in_order(page, shop, terminal):
    for line in lines_to_run(page):
        run(shop, terminal, line)


@pytest.mark.parametrize(("name", "command"), list(commands()), ids=[name or "diffwalker" for name, _ in commands()])
def test_the_example_in_a_command_s_help_runs(name, command, shop, terminal, tmp_path, monkeypatch):
    (line,) = re.findall("Example: (.*)", command.help)
    if name.startswith("context "):
        tws = StandInTws(tmp_path / "stand-in")
        tws.describe(shop.path, {"billing": []})
        monkeypatch.setenv("PATH", f"{tws.folder}{os.pathsep}{os.environ['PATH']}")
        monkeypatch.setenv("TALKING_STICK_WATCH_TWS", "true")
    if name in BEFORE:
        shop.run(*BEFORE[name].split())
    run(shop, terminal, line)
