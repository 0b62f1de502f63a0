"""The benchmarks, the soak run and the demo take too long to run here, but a rename must not break them unseen."""

import subprocess
import sys
from pathlib import Path

PROJECT = Path(__file__).parents[1]


def test_every_tool_can_be_imported():
    files = [path.relative_to(PROJECT) for path in (PROJECT / "tools").rglob("*.py") if "__" not in path.name]
    modules = ", ".join(".".join(path.with_suffix("").parts) for path in files)
    done = subprocess.run([sys.executable, "-c", f"import {modules}"], cwd=PROJECT, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
