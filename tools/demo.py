"""`make demo`: the walker on a scratch repository, with a scripted agent that keeps editing it and answers notes.

`make demo-web` gives it the argument `web`, which is the command to run in place of `walk`.
"""

import itertools
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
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
    "tests/test_pricing.py": """from shop.basket import Basket, Item
from shop.pricing import total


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
        '== 1200\n\n\ndef test_quantity_counts():\n    assert total(Basket([Item("tea", 1000, 2)])) == 2400\n',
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


def create_shop(folder):
    for name, content in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)
    identity = ("-c", "user.name=Demo", "-c", "user.email=demo@example.invalid", "-c", "commit.gpgsign=false")
    for command in (("init", "-q", "-b", "main"), ("add", "-A"), ("commit", "-qm", "Start", "--no-verify")):
        subprocess.run(["git", *identity, *command], cwd=folder, check=True)


class Agent:
    """Reports its edits the way Claude Code's hooks would."""

    def __init__(self, folder, env):
        self._folder = folder
        self._env = env
        self._calls = itertools.count()

    def run(self, *arguments, stdin=""):
        command = [*DIFFWALKER, *arguments]
        return subprocess.run(
            command, cwd=self._folder, env=self._env, input=stdin, capture_output=True, text=True
        ).stdout

    def hook(self, event, **details):
        payload = {"hook_event_name": event, "session_id": "demo", "cwd": str(self._folder), **details}
        return self.run("hook", "claude", stdin=json.dumps(payload))

    def edit(self, name, old, new):
        path = self._folder / name
        call = {"tool_name": "Edit", "tool_use_id": f"call-{next(self._calls)}", "tool_input": {"file_path": str(path)}}
        self.hook("PreToolUse", **call)
        path.write_text(path.read_text().replace(old, new))
        for note_id in set(re.findall(r"diffwalker reply ([0-9a-f]+)", self.hook("PostToolUse", **call))):
            self.run("reply", note_id, "Understood. I am only a script, so I will carry on as planned.")

    def keep_editing(self, stopping):
        for number, edit in enumerate(itertools.chain(EDITS, more_coupons())):
            if stopping.wait(3):
                return
            if number % len(EDITS) == 0:
                self.hook("UserPromptSubmit", prompt="Add more coupons" if number else "Support quantities and coupons")
            self.edit(*edit)


def more_coupons():
    for number in itertools.count(1):
        code, cents = f"SAVE{number}", 10 * number
        yield "shop/pricing.py", "\n\n\ndef subtotal", f'\nCOUPONS["{code}"] = {cents}\n\n\ndef subtotal'
        test = f'def test_{code.lower()}():\n    assert total(Basket([Item("tea", {cents})]), "{code}") == 0\n\n\n'
        yield "tests/test_pricing.py", "def test_tax", test + "def test_tax"
        yield "README.md", "\n\n## Use", f"\n`{code}` takes off {cents} cents.\n\n## Use"


def main():
    with tempfile.TemporaryDirectory(prefix="diffwalker-demo-") as scratch:
        folder, stopping = Path(scratch).resolve() / "shop", threading.Event()
        env = {name: value for name, value in os.environ.items() if name != "TT_ROOM" and not name.startswith("GIT_")}
        env["TALKING_STICK_DATA_DIR"] = f"{scratch}/data"
        create_shop(folder)
        agent = threading.Thread(target=Agent(folder, env).keep_editing, args=(stopping,))
        agent.start()
        walker = subprocess.Popen([*DIFFWALKER, *(sys.argv[1:] or ["walk"])], cwd=folder, env=env)
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # The walker hears it too, and quits.
        walker.wait()
        stopping.set()
        agent.join()
        print("That was a scratch folder, and it is now deleted.")
        return walker.returncode


if __name__ == "__main__":
    sys.exit(main())
