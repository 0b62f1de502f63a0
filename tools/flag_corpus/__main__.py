"""Prints, for each file of labelled edits, how many faults of each kind were found, and what went wrong."""

import sys
from collections import Counter
from pathlib import Path

from diffwalker.flags.find import find_flags
from tools.flag_corpus.cases import diffs_of, read_cases


def report(path: Path) -> None:
    right, total = Counter(), Counter()
    print(path.name)
    for case in read_cases(path):
        flags = find_flags(diffs_of(case.text)).flags
        is_right = not flags if case.kind == "innocent" else any(flag.kind == case.kind for flag in flags)
        total[case.kind] += 1
        right[case.kind] += is_right
        if not is_right:
            print(f"  wrong: {case.kind}: {case.title}: {[flag.detail for flag in flags]}")
    for kind in total:
        print(f"  {kind:12} {right[kind]:3} of {total[kind]}")
    del right["innocent"], total["innocent"]
    print(f"  all faults   {right.total():3} of {total.total()}")


for name in sys.argv[1:] or sorted(Path(__file__).parent.glob("*.txt")):
    report(Path(name))
