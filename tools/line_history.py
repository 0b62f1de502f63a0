"""How many lines keep their prompt: `python -m tools.line_history REPOSITORY [COMMITS [OWN [OTHERS]]]`.

A repository's last commits are taken in runs: OWN of an agent's, then OTHERS of strangers', and so on. An agent's run
is a session in a worktree of its own, with a turn for each commit. Nothing records the strangers. The tree after their
run is what squashing the agent's work and rebasing it onto theirs gives, and a fresh session is asked about its lines.
SHOW=wrong,lost in the environment lists those lines.

The judge is a session that saw every commit, and `git blame` is a second opinion.
"""

import asyncio
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from contextlib import suppress
from functools import cache
from pathlib import Path

from diffwalker.base.settings import Settings
from diffwalker.base.text import is_binary
from diffwalker.history.lines import LineHistories
from tests.history.recorded import Recorded, origins_of
from tests.undo.story import KeptStory, by

LARGEST_FILE = 500_000
CHECKPOINTS = 4


class History:
    def __init__(self, repository, commits):
        self._repository = repository
        listed = self._git("rev-list", "--first-parent", "-n", str(commits + 1), "HEAD").decode().split()
        self.commits = listed[::-1]
        self.body = cache(self._body)

    def _git(self, *arguments):
        return subprocess.run(["git", "-C", self._repository, *arguments], capture_output=True, check=True).stdout

    def _body(self, blob):
        """None for no file, or for one without lines."""
        body = self._git("cat-file", "blob", blob) if blob.strip("0") else None
        return None if body is None or len(body) > LARGEST_FILE or is_binary(body) else body

    def edits(self, number):
        """Each file of a commit, with its body before and after."""
        raw = self._git("diff-tree", "-r", "--no-renames", *self.commits[number - 1 : number + 1]).decode()
        for modes, old, new, path in re.findall(r"^:(\d+ \d+) (\w+) (\w+) \w\t(.+)$", raw, re.MULTILINE):
            if "160000" not in modes and (self.body(old), self.body(new)) != (None, None):
                yield path, self.body(old), self.body(new)

    def story(self, numbers):
        edits = [(number, *edit) for number in numbers for edit in self.edits(number)]
        first = {path: before for _, path, before, _ in reversed(edits)}
        story = KeptStory(**{path: body for path, body in first.items() if body is not None})
        for number, path, _, after in edits:
            story.delete(path) if after is None else story.write(path, after, by=by("claude:1", number))
        return story

    def check_out(self, number, folder):
        """Only the names of a commit's files, which is all that the line history looks at on disk."""
        names = {
            folder / name
            for name in self._git("ls-tree", "-r", "--name-only", self.commits[number]).decode().splitlines()
        }
        for path in [path for path in folder.rglob("*") if path.is_file() and ".git" not in path.parts]:
            if path not in names:
                path.unlink()
        for path in names:
            with suppress(OSError):  # A file has taken a folder's name, or the other way round.
                path.parent.mkdir(parents=True, exist_ok=True)
                path.touch()
        return folder

    def git_blame(self, number, path):
        output = self._git("blame", "--first-parent", "-l", "-s", "--root", self.commits[number], "--", path)
        numbers = {commit: index for index, commit in enumerate(self.commits)}
        return [numbers.get(line[:40].decode(), 0) for line in output.split(b"\n")[:-1]]


async def measure(history, run, others, scratch):
    numbers = range(1, len(history.commits))
    whole, totals = history.story(numbers), Counter()
    judge, by_path = LineHistories(whole.read), defaultdict(list)
    for change in whole.changes:
        by_path[change.path].append(change)
    starts = numbers[:: run + others]
    for index, start in enumerate(starts, 1):
        story = history.story(range(start, min(start + run, numbers.stop)))
        async with Recorded(scratch / f"agent-{start}", story).open() as session:
            tree = history.check_out(min(start + run, numbers.stop) - 1, worktree(scratch, f"tree-{start}"))
            await origins_of(session, tree, Settings()).catch_up()
        if index % max(len(starts) // CHECKPOINTS, 1) and index < len(starts):
            continue
        last = min(start + run + others, numbers.stop) - 1
        seq = max(each.seq for each in whole.changes if each.attribution.turn and each.attribution.turn.number <= last)
        async with Recorded(scratch / f"fresh-{start}", KeptStory()).open() as session:
            origins = origins_of(session, history.check_out(last, scratch / "main"), Settings())
            for path, changes in by_path.items():
                version = next((each.after for each in reversed(changes) if each.seq <= seq), None)
                if version is None:
                    continue
                authors = judge.of(changes).authors(seq)
                found = await origins.of_lines(path, whole.read(version), [None] * len(authors))
                second_opinions = history.git_blame(last, path)
                for line, author in enumerate(authors):
                    truth = author.attribution.turn.number if author and author.attribution.turn else 0
                    said = int(found[line].prompt.split()[-1]) if line in found else 0
                    is_agents = bool(truth) and (truth - 1) % (run + others) < run
                    verdict = count(totals, truth, said, second_opinions[line], is_agents)
                    if verdict in os.environ.get("SHOW", "").split(","):
                        text = whole.read(version).split(b"\n")[line]
                        answers = f"{said} for {truth}, git {second_opinions[line]}"
                        print(f"{verdict} {path}:{line + 1} at {last}: {answers}: {text}")
    return totals


def count(totals, truth, said, second_opinion, is_agents):
    if said:
        verdict = "right" if said == truth else "as git blame" if said == second_opinion else "wrong"
    else:
        verdict = "lost" if is_agents else "a stranger's"
    totals.update([verdict, "lines"] + ["the agent's"] * is_agents)
    return verdict


def worktree(scratch, name):
    """A folder that names the scratch repository as its own, as a linked worktree does."""
    git_dir = scratch / "main" / ".git" / "worktrees" / name
    git_dir.mkdir(parents=True)
    (scratch / name).mkdir()
    for path, text in ((git_dir / "HEAD", ""), (git_dir / "commondir", "../.."), (scratch / "main/.git/HEAD", "")):
        path.write_text(text)
    (scratch / name / ".git").write_text(f"gitdir: {git_dir}")
    return scratch / name


def main(repository, commits="400", run="5", others="5"):
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["TALKING_STICK_DATA_DIR"] = f"{scratch}/data"
        totals = asyncio.run(measure(History(repository, int(commits)), int(run), int(others), Path(scratch).resolve()))
    own = totals["the agent's"]
    print(f"{totals['lines']:,} lines, {own:,} of them the agent's")
    for verdict in ("right", "lost", "as git blame", "wrong"):
        print(f"{verdict}: {totals[verdict]:,} ({totals[verdict] / own:.2%})")


if __name__ == "__main__":
    main(*sys.argv[1:])
