"""The outline of a large turn, and the uses of a name. Both are timed without start-up."""

import re
import subprocess
import time
from pathlib import Path
from statistics import median

import diffwalker
from diffwalker.content import definitions, formatting
from diffwalker.history.selection import Selection
from diffwalker.operations.changes import selected
from diffwalker.operations.outline import outline as outline_of
from diffwalker.operations.outline import outline_of_deltas, with_uses
from tests.support.workspace import Workspace
from tools.benchmarks.table import Row
from tools.benchmarks.undoing import _in_session, _own_data, _timed

TURN_FILES, CALLERS = 100, 5


def outline(bench):
    """Real code: this project's first modules that have a function, each with one `return` edited."""
    sources = [path.read_text() for path in sorted(Path(diffwalker.__file__).parent.rglob("*.py"))]
    sources = [text for text in sources if re.search(r"(?m)^ +return \w", text)][:TURN_FILES]

    async def measure(session, _):
        for cached in (definitions._compare, formatting._has_same_tokens):
            cached.cache_clear()
        milliseconds, found = await _timed(outline_of(session, Selection(), no_uses=True))
        assert len(found.entries) == TURN_FILES
        return milliseconds

    with _own_data(bench), Workspace(bench.new_folder()) as workspace:
        workspace.git("init", "-q")
        for number, text in enumerate(sources):
            workspace.write(f"m{number}.py", text)
        workspace.watch()
        for number, text in enumerate(sources):
            workspace.write(f"m{number}.py", re.sub(r"(?m)^( +return) (?=\w)", r"\1 edited or ", text, count=1))
        workspace.changes(at_least=TURN_FILES)
        runs = [_in_session(workspace, measure) for _ in range(bench.choose(5, 3))]
    size = sum(map(len, sources)) // TURN_FILES // 1000
    yield Row(f"Outline of {TURN_FILES} changed files of {size} KB", median(runs), "ms", at_most=300)


def uses(bench):
    repository = bench.repository()

    async def measure(session, _):
        deltas = await selected(session, Selection())
        entries = (await outline_of_deltas(session, deltas)).entries
        milliseconds, (entry,) = await _timed(with_uses(session, entries, deltas))
        assert len(entry.uses.found) == CALLERS
        return milliseconds

    ours, gits = [], []
    for number in range(CALLERS):
        (repository.path / f"caller{number}.py").write_text("print(rare_total([1]))\n")
    with _own_data(bench), Workspace(repository.path) as workspace:
        workspace.watch()
        workspace.edit("shop.py", "def rare_total(items):\n    return sum(items)\n")
        for _ in range(bench.choose(7, 3)):
            ours.append(_in_session(workspace, measure))
            started = time.perf_counter()
            subprocess.run(["git", "grep", "-w", "rare_total"], cwd=repository.path, capture_output=True)
            gits.append(1000 * (time.perf_counter() - started))
    yield Row("Uses of a name", median(ours), "ms", median(gits), "`git grep -w`", times=1.5)
