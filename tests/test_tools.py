"""The demo runs to its end. The benchmarks and the soak run take too long, so only their imports are tried."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.workspace import Workspace
from tools.demo import Story, create_shop

PROJECT = Path(__file__).parents[1]


@pytest.mark.slow
def test_the_demo_ends_in_a_commit_for_each_agent(tmp_path, launcher):
    with Workspace(tmp_path / "shop", launcher) as shop:
        create_shop(shop.path)
        shop.watch(quiet_window_ms=20)

        Story(shop.path, dict(os.environ), step_seconds=0).play()

        subjects = shop.git("log", "--format=%s").decode().splitlines()
        assert subjects == ["Raise the tax to 25 %", "Support quantities and coupons", "Start"]
        assert shop.git("status", "--porcelain") == b"" and (shop.path / "tests/test_pricing.py").exists()
        assert b"TAX_RATE = 0.2\nCOUPONS" in shop.git("show", "HEAD~:shop/pricing.py")
        assert [len(note["replies"]) for note in shop.json("annotations")] == [1]


def test_every_tool_can_be_imported():
    files = [path.relative_to(PROJECT) for path in (PROJECT / "tools").rglob("*.py") if "__" not in path.name]
    modules = ", ".join(".".join(path.with_suffix("").parts) for path in files)
    done = subprocess.run([sys.executable, "-c", f"import {modules}"], cwd=PROJECT, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
