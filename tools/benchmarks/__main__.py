"""`make bench`: measure the installed `walk` from outside, beside its yardsticks, and print a Markdown table."""

import argparse
import fcntl
import shutil
import signal
import sys
import time
import traceback

from tools.benchmarks import (
    blaming,
    board,
    bursts,
    committing,
    keys,
    month,
    outlining,
    resting,
    saving,
    stalls,
    starting,
    storage,
    undoing,
    web,
)
from tools.benchmarks.bench import CACHE, open_bench
from tools.benchmarks.machine import describe_machine
from tools.benchmarks.table import Failure, markdown

MEASURES = {
    measure.__name__.replace("_", "-"): measure
    for measure in (
        *(saving.row, saving.attached, saving.diff),
        *(starting.paint, starting.baseline, starting.resume, starting.hook, starting.first_write),
        *(resting.idle, resting.memory, resting.always_on),
        *(keys.long_feed, keys.search, keys.changeset_keys, keys.long_diff, keys.baseline_keys, keys.burst_keys),
        *(bursts.burst, bursts.changeset, saving.git_add, stalls.stalls),
        *(storage.edits, storage.appends),
        *(blaming.blame, undoing.undo, committing.commit, committing.reading),
        *(outlining.outline, outlining.uses, month.month),
        board.board,
        *(web.web_save, web.web_changeset, web.web_stalled),
    )
}
# `idle` reports memory too; `memory` is for when two minutes are too long to wait.
_BY_DEFAULT = [name for name in MEASURES if name != "memory"]


def main():
    options = _parse_options()
    if sys.platform != "linux" or not shutil.which("tmux"):
        sys.exit("The benchmarks need Linux and tmux.")
    CACHE.mkdir(parents=True, exist_ok=True)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.setswitchinterval(0.0002)  # Or the thread that timestamps frames could wait 5 ms for its turn.
    with open(CACHE / "lock", "w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            sys.exit(f"Another run is using {CACHE}.")
        machine = describe_machine(CACHE)
        with open_bench(options.quick, options.huge) as bench:
            rows = [row for name in options.only for row in _run(name, bench)]
            print(f"\n{markdown(rows)}\n\nAt 20,000 files unless a row says otherwise.\n\n{machine}", flush=True)
    # A missed target is a finding. Only a measure that could not be taken is an error.
    sys.exit(any(isinstance(row, Failure) for row in rows))


def _run(name, bench):
    started = time.monotonic()
    try:
        for row in MEASURES[name](bench):
            print("  " + " | ".join(filter(None, row.cells())), file=sys.stderr)
            yield row
    except Exception as error:
        traceback.print_exc()
        yield Failure(f"`{name}`", str(error).strip().partition("\n")[0] or type(error).__name__)
    print(f"{name} took {time.monotonic() - started:.0f} s", file=sys.stderr)


def _parse_options():
    parser = argparse.ArgumentParser(prog="python -m tools.benchmarks", description=__doc__)
    parser.add_argument("--only", type=_names, default=_BY_DEFAULT, metavar="NAME[,NAME]", help=", ".join(MEASURES))
    parser.add_argument("--quick", action="store_true", help="fewer repeats and a shorter idle period")
    parser.add_argument("--huge", action="store_true", help="take `row` and `baseline` at 200,000 files too")
    return parser.parse_args()


def _names(text):
    names = text.split(",")
    if unknown := [name for name in names if name not in MEASURES]:
        raise argparse.ArgumentTypeError(f"there is no measure `{unknown[0]}`; choose from {', '.join(MEASURES)}")
    return names


if __name__ == "__main__":
    main()
