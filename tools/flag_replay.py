"""Finds the flags of the latest commits of git repositories, and prints how many files have one.

With --show it prints each flag among its lines of the diff, to be read and judged true or untrue.
"""

import argparse
import time
from collections import Counter
from collections.abc import Iterator

import git

from diffwalker.base.text import is_binary
from diffwalker.content.document import Document
from diffwalker.content.edits import line_edits, readable
from diffwalker.flags.find import find_flags
from diffwalker.flags.flag import Flag, FlagInput

LARGEST_FILE = 1024 * 1024
LINES_SHOWN = 5


def commits(repository: git.Repo, count: int, skip: int) -> Iterator[git.Commit]:
    """Those of bots are left out: they are many, all alike and hardly ever flagged, and would flatter the figures."""
    human = (commit for commit in repository.iter_commits(no_merges=True) if "bot" not in str(commit.author).lower())
    for index, commit in zip(range(skip + count), human, strict=False):
        if index >= skip and commit.parents:
            yield commit


def diffs_of(commit: git.Commit) -> list[FlagInput]:
    paths, bodies = [], []
    for change in commit.parents[0].diff(commit):
        try:
            pair = [blob.data_stream.read() if blob else b"" for blob in (change.a_blob, change.b_blob)]
        except ValueError:  # A submodule, or a file that a partial clone lacks.
            continue
        if all(len(body) <= LARGEST_FILE and not is_binary(body) for body in pair):
            paths.append((change.b_path or change.a_path, change.rename_from))
            bodies.append(pair)
    edits = line_edits((readable(old), readable(new)) for old, new in bodies)
    return [
        FlagInput(path, Document.of(*pair, found), rename_from=old_path)
        for (path, old_path), pair, found in zip(paths, bodies, edits, strict=True)
    ]


def excerpt(document: Document, flag: Flag) -> str:
    rows = document.rows(None, side_by_side=False)
    at = next(index for index, row in enumerate(rows) if row.line(flag.side) == flag.line - 1)
    lines = []
    for row in rows[max(at - LINES_SHOWN // 2, 0) : at + LINES_SHOWN + 1]:
        sign = " " if row.kind == "same" else "-" if row.new is None else "+"
        text = document.old[row.old] if row.new is None else document.new[row.new]
        lines.append(f"  {sign} {text.strip()[:110]}")
    return "\n".join(lines)


def replay(path: str, options: argparse.Namespace) -> None:
    totals, kinds, seconds = Counter(), Counter(), 0.0
    for commit in commits(git.Repo(path), options.commits, options.skip):
        diffs = diffs_of(commit)
        started = time.thread_time()
        flags, unfinished, _ = find_flags(diffs)
        seconds += time.thread_time() - started
        flagged = {flag.path for flag in flags}
        totals.update(commits=1, files=len(diffs), flagged=len(flagged), flags=len(flags), unfinished=len(unfinished))
        kinds.update(flag.kind for flag in flags)
        documents = {diff.path: diff.document for diff in diffs}
        for flag in flags if options.show else []:
            print(f"* {commit.hexsha[:8]} {flag.path}:{flag.line} {flag.kind}: {flag.detail}")
            if flag.line:
                print(excerpt(documents[flag.path], flag))
    share, milliseconds = totals["flagged"] / totals["files"], seconds / totals["files"] * 1000
    print(f"= {path}: {share:.1%} of files flagged, {milliseconds:.1f} ms a file, {dict(totals)}, {dict(kinds)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repositories", nargs="+")
    parser.add_argument("--commits", type=int, default=100, help="how many of each repository")
    parser.add_argument("--skip", type=int, default=0, help="leave out so many of the latest")
    parser.add_argument("--show", action="store_true")
    options = parser.parse_args()
    for path in options.repositories:
        replay(path, options)


if __name__ == "__main__":
    main()
