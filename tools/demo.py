"""`make demo`: two scripted agents on a scratch repository: a flag, a note, an undo, a pause and the commits.

Each prompt tells the viewer what to try. After a wait, the script does it for them.
`make demo-web` gives it the argument `web`, which is the command to run in place of `walk`.
"""

import itertools
import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

DIFFWALKER = [sys.executable, "-m", "diffwalker"]

FILES = {
    "README.md": "# Shop\n\nPrices a basket.\n\n## Use\n\nCall `total(basket)`.\n",
    "shop/__init__.py": "",
    "shop/basket.py": '''"""What a customer is about to buy."""

from dataclasses import dataclass, field


@dataclass
class Item:
    name: str
    cents: int
    quantity: int = 1


@dataclass
class Basket:
    items: list[Item] = field(default_factory=list)

    def add(self, item):
        self.items.append(item)

    def remove(self, name):
        self.items = [item for item in self.items if item.name != name]
''',
    "shop/pricing.py": '''"""What a basket costs."""

TAX_RATE = 0.2


def subtotal(basket):
    return sum(item.cents for item in basket.items)


def total(basket, coupon=None):
    """The price in cents.

    Tax is added after any discount.
    """
    cents = subtotal(basket)
    if coupon == "WELCOME":
        cents = cents - 500
    return int(cents * (1 + TAX_RATE))
''',
    "shop/receipt.py": '''"""What the customer is handed."""

from shop.pricing import total


def receipt(basket):
    return f"Total: {total(basket) / 100:.2f}"
''',
    ".gitignore": "__pycache__/\n",
    "tests/test_pricing.py": """import unittest

from shop.basket import Basket, Item
from shop.pricing import subtotal, total


def test_tax_is_added():
    assert total(Basket([Item("tea", 1000)])) == 1200
""",
}
# The file, what is in it, and what takes its place.
EDITS = [
    ("shop/basket.py", "    def add(self, item):\n", "    def add(self, item: Item) -> None:\n"),
    ("shop/pricing.py", "sum(item.cents for", "sum(item.cents * item.quantity for"),
    (
        "tests/test_pricing.py",
        "== 1200\n",
        '== 1200\n\n\ndef test_quantity_counts():\n    assert subtotal(Basket([Item("tea", 1000, 2)])) == 2000\n',
    ),
    ("README.md", "Call `total(basket)`.", "Call `total(basket, coupon)`; the result is in cents."),
    (
        "shop/pricing.py",
        '    if coupon == "WELCOME":\n        cents = cents - 500\n    return int(cents * (1 + TAX_RATE))',
        "    if coupon in COUPONS:\n        cents = max(cents - COUPONS[coupon], 0)\n"
        "    return round(cents * (1 + TAX_RATE))",
    ),
    ("shop/pricing.py", "TAX_RATE = 0.2\n", 'TAX_RATE = 0.2\nCOUPONS = {"WELCOME": 500, "LOYAL": 1000}\n'),
]
_TEST = "def test_tax_is_added"
_SKIP = '@unittest.skip("fails with the new rate")\n'


def create_shop(folder):
    for name, content in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)
    config = {"user.name": "Demo", "user.email": "demo@example.invalid"}
    config |= {"commit.gpgsign": "false", "core.hooksPath": os.devnull}
    commands = [("init", "-q", "-b", "main"), *(("config", *each) for each in config.items())]
    for command in (*commands, ("add", "-A"), ("commit", "-qm", "Start")):
        subprocess.run(["git", *command], cwd=folder, check=True)


class Agent:
    """Reports its work the way a harness's hooks would."""

    def __init__(self, folder, env, harness="claude"):
        self._folder = folder
        self._env = env
        self._harness = harness
        self._calls = itertools.count()

    def run(self, *arguments, stdin=""):
        command = [*DIFFWALKER, *arguments]
        return subprocess.run(
            command, cwd=self._folder, env=self._env, input=stdin, capture_output=True, text=True
        ).stdout

    def hook(self, event, **details):
        payload = {"hook_event_name": event, "session_id": self._harness, "cwd": str(self._folder), **details}
        return self.run("hook", self._harness, stdin=json.dumps(payload))

    def edit(self, name, old, new):
        path = self._folder / name
        patch = f"*** Begin Patch\n*** Update File: {name}\n*** End Patch"
        is_codex = self._harness == "codex"
        with self._call("apply_patch", command=patch) if is_codex else self._call("Edit", file_path=str(path)):
            path.write_text(path.read_text().replace(old, new) if old else new)
            self.run("blame", name)  # It waits for the recorder, so that two edits of a file are never one change.

    def shell(self, command):
        """Run a command, unless a pause refuses it. Returns whether it ran."""
        call = self._new_call("Bash", command=command)
        if "deny" in self.hook("PreToolUse", **call):
            return False
        subprocess.run(command, shell=True, cwd=self._folder, env=self._env, capture_output=True)
        self.hook("PostToolUse", **call)
        return True

    def records(self, *arguments):
        return list(map(json.loads, self.run(*arguments, "--json").splitlines()))

    def answer_notes(self, answer):
        """Returns whether there were any."""
        unanswered = [note for note in self._notes() if not note["replies"] and self._harness in note["delivered_to"]]
        for note in unanswered:
            self.run("reply", note["id"], answer, "--agent", note["delivered_to"])
        return bool(unanswered)

    def has_note(self):
        return any(self._harness in note["delivered_to"] for note in self._notes())

    def _notes(self):
        return [note for note in self.records("annotations") if note["delivered_to"]]

    def _new_call(self, tool, **arguments):
        return {"tool_name": tool, "tool_use_id": f"{self._harness}-{next(self._calls)}", "tool_input": arguments}

    @contextmanager
    def _call(self, tool, **arguments):
        call = self._new_call(tool, **arguments)
        self.hook("PreToolUse", **call)
        yield
        self.hook("PostToolUse", **call)


class _QuitError(Exception):
    """The viewer has left."""


class Story:
    """What the two agents do, in order. Their prompts and answers tell the viewer what to try."""

    def __init__(self, folder, env, step_seconds=2.0):
        self._folder = folder
        self._step_seconds = step_seconds
        self._claude, self._codex = Agent(folder, env), Agent(folder, env, "codex")
        self.stopping = threading.Event()

    def tell(self):
        """Tell it to a viewer, and go on answering notes until they leave."""
        with suppress(_QuitError):
            while '"watching"' not in self._claude.run("watch", "status", "--json"):
                self._rest(0.1)
            self.play()
            while True:
                self._rest()
                for agent in (self._claude, self._codex):
                    agent.answer_notes("Understood. I am only a script, and my story is over.")

    def play(self):
        self.build_a_feature()
        self.skip_a_test()
        self._wreck_the_work()
        self._be_stopped()
        self._be_committed()

    def build_a_feature(self):
        self._claude.hook("UserPromptSubmit", prompt="Support quantities and coupons")
        for edit in EDITS:
            self._claude.edit(*edit)
            self._rest()
        self._claude.edit("COUPONS.md", "", "# Coupons\n\n`WELCOME` takes off 500 cents, and `LOYAL` 1,000.\n")
        self._claude.hook("Stop", last_assistant_message="Quantities and coupons are in.")

    def skip_a_test(self):
        codex, path = self._codex, "tests/test_pricing.py"
        codex.hook("UserPromptSubmit", prompt="Raise the tax to 25 % (try it: ! goes to the flag, C makes it a note)")
        codex.edit("shop/pricing.py", "TAX_RATE = 0.2\n", "TAX_RATE = 0.25\n")
        codex.edit(path, _TEST, _SKIP + _TEST)
        if not self._wait_for(codex.has_note):
            codex.run("annotate", f"{path}:7", "-m", "Do not skip it. Find out why it fails.")
        self._rest()
        codex.edit(path, _SKIP, "")
        codex.edit(path, "== 1200", "== 1250")
        codex.answer_notes("It expected the old rate. I updated it, and the skip is gone.")
        codex.hook("Stop", last_assistant_message="The tax is 25 %, and no test is skipped.")
        self._rest(3)

    def _wreck_the_work(self):
        codex = self._codex
        codex.hook("UserPromptSubmit", prompt="Tidy up (try it: Ctrl+U previews undoing this turn, U does it)")
        codex.shell("git checkout . && git clean -fd")
        codex.hook("Stop", last_assistant_message="The working tree is clean.")
        if not self._wait_for((self._folder / "COUPONS.md").exists):
            codex.run("undo", "--turn", str(codex.records("turns")[-1]["turn"]))
        self._rest(2)

    def _be_stopped(self):
        codex = self._codex
        codex.hook("UserPromptSubmit", prompt="Get rid of slow tests (it will run rm -rf tests; try it: p pauses it)")
        if not self._wait_for(lambda: any(each["paused"] for each in codex.records("board")[0]["agents"])):
            codex.run("pause", "codex", "-m", "Leave the tests alone.")
        ran = codex.shell("rm -rf tests")
        codex.hook("Stop", last_assistant_message="They are gone." if ran else "I was paused, so nothing ran.")
        self._rest(2)

    def _be_committed(self):
        claude, start = self._claude, self._head()
        claude.hook("UserPromptSubmit", prompt="Wrap up (try it: 5 lists what is uncommitted, Ctrl+K commits)")
        claude.hook("Stop", last_assistant_message="It is all yours to commit.")
        if not self._wait_for(lambda: self._head() != start, steps=12):
            claude.run("commit", "--turn", "1", "-m", "Support quantities and coupons")
            claude.run("commit", "--turn", "2", "-m", "Raise the tax to 25 %")

    def _head(self):
        return subprocess.run(["git", "rev-parse", "HEAD"], cwd=self._folder, capture_output=True).stdout

    def _rest(self, steps=1.0):
        if self.stopping.wait(steps * self._step_seconds):
            raise _QuitError

    def _wait_for(self, condition, steps=6):
        deadline = time.monotonic() + steps * self._step_seconds
        while not (happened := condition()) and time.monotonic() < deadline:
            self._rest(0.25)
        return happened


def main():
    with tempfile.TemporaryDirectory(prefix="diffwalker-demo-") as scratch:
        folder = Path(scratch).resolve() / "shop"
        env = {name: value for name, value in os.environ.items() if name != "TT_ROOM" and not name.startswith("GIT_")}
        env |= {"TALKING_STICK_DATA_DIR": f"{scratch}/data", "TALKING_STICK_WATCH_ALWAYS_ON": "false"}
        create_shop(folder)
        story = Story(folder, env)
        agents = threading.Thread(target=story.tell)
        agents.start()
        walker = subprocess.Popen([*DIFFWALKER, *(sys.argv[1:] or ["walk", "--eager"])], cwd=folder, env=env)
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # The walker hears it too, and quits.
        walker.wait()
        story.stopping.set()
        agents.join()
        print("That was a scratch folder, and it is now deleted.")
        return walker.returncode


if __name__ == "__main__":
    sys.exit(main())
