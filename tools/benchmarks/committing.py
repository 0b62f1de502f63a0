"""A commit of a large selection, timed without start-up, and the commands that only read, timed whole."""

import os
import subprocess
import sys
import time
from statistics import median

from diffwalker.history.selection import Selection
from diffwalker.operations.commit import carry_out, plan_commit
from tests.support.workspace import Workspace
from tools.benchmarks.bench import flush_disk
from tools.benchmarks.repositories import source_name
from tools.benchmarks.table import Row
from tools.benchmarks.undoing import _in_session, _own_data, _timed

FILES = 100


def commit(bench):
    """The recorder runs for both, and has recorded the edits before either starts."""
    repository = bench.repository()
    names = [source_name(number) for number in range(FILES)]

    def edit(workspace):
        known = len(workspace.changes())
        for number in range(FILES):
            repository.save(number, known + 1)
        workspace.changes(at_least=known + FILES)
        flush_disk()
        time.sleep(1.1)  # Or git would read the files again, for being as young as its index.
        return known

    async def commit_since(session, known):
        done = await carry_out(session, await plan_commit(session, Selection(since=known)), ["Edit"])
        assert done.made[0].files == sorted(names)

    ours, gits = [], []
    with _own_data(bench), Workspace(repository.path) as workspace:
        start = workspace.git("rev-parse", "HEAD").decode().strip()
        workspace.watch()
        try:
            for _ in range(bench.choose(7, 3)):
                known = edit(workspace)
                ours.append(
                    _in_session(workspace, lambda session, _, known=known: _timed(commit_since(session, known)))[0]
                )
                edit(workspace)
                started = time.perf_counter()
                workspace.git("add", "--", *names)
                workspace.git("commit", "-qm", "Edit")
                gits.append(1000 * (time.perf_counter() - started))
        finally:
            workspace.git("reset", "-q", start)
    name = f"Commit {FILES} of 20,000 files"
    yield Row(name, median(ours), "ms", median(gits), "`git add` and `git commit`", times=2)


def reading(bench):
    """Each is the least of several runs, taken in turn with the yardstick's."""
    repository = bench.repository()
    yardstick = (sys.executable, "-c", "import typer, aiosqlite")
    commands = [("diffwalker", *words) for words in (["log"], ["watch", "status"], ["blame", source_name(0)])]
    times = {command: [] for command in (yardstick, *commands)}
    with _own_data(bench), Workspace(repository.path) as workspace:
        workspace.watch()
        for number in range(FILES):
            repository.save(number, 1)
        workspace.changes(at_least=FILES)
        for _ in range(bench.choose(15, 5)):
            for command, samples in times.items():
                started = time.perf_counter()
                subprocess.run(command, cwd=repository.path, env=os.environ, stdout=subprocess.DEVNULL, check=True)
                samples.append(1000 * (time.perf_counter() - started))
    for command in commands:
        name = f"`{' '.join(command[1:]).removesuffix(' ' + source_name(0))}` as a whole command"
        yield Row(name, min(times[command]), "ms", min(times[yardstick]), "importing typer and aiosqlite", times=1.7)
