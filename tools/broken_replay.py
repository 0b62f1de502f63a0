"""How often the flags for broken code are right, on the history of real repositories.

    python -m tools.broken_replay [--commits 300] REPOSITORY…

A well-kept project's commits work, so a flag on one is printed as a likely false alarm. For faults to find, each commit
is also replayed half done, as an agent that stops early leaves it: a file that removed a definition without the other
files, and a file with only the first half of one edit's lines. Every flag is printed, to be judged by reading.
"""

import argparse
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

import git

from diffwalker.content.document import Document
from diffwalker.flags.broken import RemainingUses, removed_definitions, syntax_flag
from diffwalker.flags.flag import FlagInput
from tools.flag_replay import commits, diffs_of


def half_written(diff: FlagInput) -> FlagInput | None:
    document = diff.document
    edit = next((edit for edit in document.edits if len(edit.new_lines) > 3), None)
    if edit is None or not document.old:
        return None
    lines = document.new[: edit.new_start + len(edit.new_lines) // 2] + document.new[edit.new_end :]
    return FlagInput(diff.path, Document.compare("".join(document.old).encode(), "".join(lines).encode()))


def replay(path: str, count: int, skip: int, folder: Path, totals: Counter[str]) -> None:
    def check_out(commit: git.Commit) -> None:
        subprocess.run(["git", "-C", folder, "checkout", "-qf", commit.hexsha], check=True)
        subprocess.run(["git", "-C", folder, "clean", "-qfd"], check=True)

    subprocess.run(["git", "clone", "-qsn", path, folder], check=True)
    for commit in commits(git.Repo(path), count, skip):
        diffs = diffs_of(commit)[:50]
        totals.update(commits=1, files=len(diffs))
        for diff in diffs:
            if flag := syntax_flag(diff):
                totals["no longer parses, real commit"] += 1
                print("REAL", commit.hexsha[:8], flag.path, flag.line, flag.detail)
            if (half := half_written(diff)) and syntax_flag(half):
                totals["no longer parses, half written"] += 1
        removed = {diff.path: found for diff in diffs if (found := removed_definitions(diff))}
        if not removed:
            continue
        totals["definitions removed or renamed"] += sum(map(len, removed.values()))
        check_out(commit)
        whole = RemainingUses(folder).flags([each for found in removed.values() for each in found], ())
        for flag in whole.values():
            totals["still used, real commit"] += 1
            print("REAL", commit.hexsha[:8], flag.path, flag.detail)
        check_out(commit.parents[0])
        first = next(diff for diff in diffs if diff.path in removed)
        (folder / first.path).parent.mkdir(parents=True, exist_ok=True)
        (folder / first.path).write_text("".join(first.document.new))
        for flag in RemainingUses(folder).flags(removed[first.path], ()).values():
            totals["still used, half done"] += 1
            print("HALF", commit.hexsha[:8], flag.path, flag.detail)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repositories", nargs="+")
    parser.add_argument("--commits", type=int, default=300, help="how many of each repository")
    parser.add_argument("--skip", type=int, default=0, help="leave out so many of the latest")
    options = parser.parse_args()
    for path in options.repositories:
        totals: Counter[str] = Counter()
        with tempfile.TemporaryDirectory() as folder:
            replay(path, options.commits, options.skip, Path(folder), totals)
        print("=", path, dict(totals), flush=True)


if __name__ == "__main__":
    main()
