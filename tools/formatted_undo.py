"""How well an undo passes through a real formatter, on real history.

    python -m tools.formatted_undo CHECKOUT SUFFIX [--edits N] [--neighbour] -- FORMATTER…

Each edit of a file in the checkout's history is played as an agent's, the formatter (which reads standard input) is
run on the result, and the edit is undone. Give the formatter another style than the project's, so that it has work.
With `--neighbour`, the file's next edit in history is made first, and has to stay.

A result is right if the formatter makes the same text of it as of the file that never had the edit, blank lines and
trailing commas aside. For Python, `ast.dump` is the judge.
"""

import argparse
import ast
import re
import subprocess
import time
from collections import Counter
from difflib import unified_diff
from itertools import islice, pairwise
from statistics import median

from diffwalker.content.merge import ConflictError, merge_texts

_LARGEST_BYTES = 40_000
_EDITS_OF_A_FILE = 4


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("checkout")
    parser.add_argument("suffix")
    parser.add_argument("formatter", nargs="+")
    parser.add_argument("--edits", type=int, default=100)
    parser.add_argument("--neighbour", action="store_true")
    parser.add_argument("--show", choices=["wrong", "conflict", "right"])
    options = parser.parse_args()
    totals, seconds = Counter(), []
    for path, before, after, later, expected in islice(_cases(options), options.edits):
        present, ideal = (_formatted(options.formatter, body) for body in (later, expected))
        if present is None or ideal is None:
            continue
        totals["edits"] += 1
        totals["git's merge passes"] += _merged(after, present, before, None) is not None
        started = time.process_time()
        result = _merged(after, present, before, path)
        seconds.append(time.process_time() - started)
        verdict = _verdict(options, result, ideal)
        totals[verdict] += 1
        if verdict == options.show:
            sides = (before, after) if result is None else (ideal, result)
            lines = unified_diff(*(side.decode(errors="replace").splitlines(keepends=True) for side in sides), n=2)
            print(f"=== {verdict}: {path}\n{''.join(islice(lines, 40))}")
    print(dict(totals), f"median {median(seconds) * 1000:.0f} ms of processor time")


def _cases(options):
    """A path; the file before an edit, after it and as it is formatted; and that last one without the edit."""

    def git(*arguments):
        return subprocess.run(["git", "-C", options.checkout, *arguments], capture_output=True).stdout

    for path in git("ls-files", f"*.{options.suffix}").decode().splitlines():
        commits = git("log", "--no-merges", "--format=%H", f"-n{_EDITS_OF_A_FILE + 1}", "--", path).decode().split()
        versions = [git("cat-file", "blob", f"{commit}:{path}") for commit in reversed(commits)]
        if not all(0 < len(body) < _LARGEST_BYTES for body in versions):
            continue
        for index, (before, after) in enumerate(pairwise(versions)):
            if not options.neighbour:
                yield path, before, after, after, before
            elif index + 2 < len(versions) and (expected := _merged(after, versions[index + 2], before, None)):
                yield path, before, after, versions[index + 2], expected


def _merged(base, present, wanted, path):
    try:
        return merge_texts(base, present, wanted, path)
    except ConflictError:
        return None


def _formatted(formatter, body):
    done = subprocess.run(formatter, input=body, capture_output=True)
    return done.stdout if done.returncode == 0 else None


def _verdict(options, result, ideal):
    if result is None:
        return "conflict"
    if result == ideal:
        return "exact"
    again = _formatted(options.formatter, result)
    if again is None:
        return "wrong"
    # The formatter changes docstrings, so both trees are of its output.
    meaning = (lambda body: ast.dump(ast.parse(body))) if options.suffix == "py" else _squeezed
    return "right" if meaning(again) == meaning(ideal) else "wrong"


def _squeezed(body):
    return re.sub(rb",(?=[)\]}>])", b"", re.sub(rb"\s+", b"", body))


if __name__ == "__main__":
    main()
