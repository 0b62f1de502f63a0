"""`make soak`: ten busy minutes under four panes, a kill and a failure at every write, and hundreds of kills."""

import argparse
import math
import os
import random
import sys
import tempfile
import time
import traceback
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, contextmanager
from itertools import chain, count
from pathlib import Path

from tests.formats.test_released_formats import unpack
from tests.formats.test_upgrading import FIRST, is_whole
from tests.session.crashes import PHASES, Ordeal
from tests.session.faults import DISK_FULL, IO_ERROR, KILL, Saboteur
from tests.session.launched import LaunchedWorkspace
from tests.support.launcher import Launcher
from tools.load_run import endure

_FAULTS = {"kill-each-write": KILL, "disk-full": DISK_FULL, "io-error": IO_ERROR}
_SKIPPED = "skipped, since failing a chosen write needs Linux and a C compiler"
_TRIALS_PER_WORKSPACE = 50  # Checking a session takes longer as it grows.


@contextmanager
def _throwaway_workspace(launcher):
    with tempfile.TemporaryDirectory(prefix="soak-") as root:
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        os.environ.clear()
        os.environ.update(PATH=path, HOME=root, TMPDIR=root, TALKING_STICK_DATA_DIR=f"{root}/data", USER="operator")
        os.environ.update(LANG="C.UTF-8", TERM="xterm-256color", GIT_CONFIG_NOSYSTEM="1")
        with LaunchedWorkspace(Path(root, "work"), launcher) as workspace:
            workspace.git("init", "-q")
            yield workspace


def _kill(launcher, saboteur, phase, kills, seed):
    """Every tenth kill comes from outside, at a random time. The others come at a random write."""
    choice, done = random.Random(f"{seed} {phase}"), 0
    while done < kills:
        with _throwaway_workspace(launcher) as workspace:
            ordeal = Ordeal(workspace, saboteur, choice.random())
            writes, seconds = ordeal.measure(phase)
            for _ in range(min(_TRIALS_PER_WORKSPACE, kills - done)):
                if saboteur.available and done % 10:
                    moment = {"at": choice.randint(1, writes)}
                else:
                    moment = {"kill_after": choice.uniform(0, seconds)}
                done += _trial(ordeal, phase, KILL, **moment)
    return f"kills, {phase}: {done}"


def _strike_each_write(launcher, saboteur, name, phase, seed):
    if not saboteur.available:
        return f"{name}, {phase}: {_SKIPPED}"
    tried, struck, writes = 0, 0, None
    while writes is None or tried < writes:
        with _throwaway_workspace(launcher) as workspace:
            ordeal = Ordeal(workspace, saboteur, seed)
            writes, _ = ordeal.measure(phase)
            for _ in range(min(_TRIALS_PER_WORKSPACE, writes - tried)):
                tried += 1
                struck += _trial(ordeal, phase, _FAULTS[name], at=tried)
    return f"{name}, {phase}: {tried} writes tried, {struck} struck"


def _kill_upgrades(launcher, saboteur):
    """Kill the upgrade of the first release's store at each of its writes, on a fresh copy each time."""
    for at in count(1) if saboteur.available else ():
        with (
            _throwaway_workspace(launcher) as scratch,
            LaunchedWorkspace(unpack(FIRST, scratch.path.parent).path, launcher) as shop,
        ):
            with saboteur.striking(shop.store.path, KILL, at):
                code = shop.run("log", expect=None).returncode
            assert is_whole(shop), f"Killed at write {at}."
        if code == 0:
            return f"upgrade: killed at each of {at - 1} writes"
    return f"upgrade: {_SKIPPED}"


def _endure(launcher, _saboteur, minutes, seed):
    with _throwaway_workspace(launcher) as workspace:
        endure(workspace, minutes * 60, seed)
    return "endurance"


def _trial(ordeal, phase, fault, **moment):
    try:
        return ordeal.trial(phase, fault, **moment)[0]
    except Exception as error:
        error.add_note(f"In {phase}, with fault {fault} and {moment}.")
        raise


def _run(part):
    """Run one part with a launcher of its own, say how it went, and return whether it passed."""
    function, *arguments = part
    started = time.monotonic()
    with tempfile.TemporaryDirectory(prefix="soak-") as tools:
        saboteur = Saboteur(Path(tools))
        with closing(Launcher(saboteur.env)) as launcher:
            try:
                result = function(launcher, saboteur, *arguments)
            except Exception:
                print(f"FAILED {function.__name__}{tuple(arguments)}\n{traceback.format_exc()}", flush=True)
                return False
    print(f"{result}; passed in {time.monotonic() - started:.0f} s", flush=True)
    return True


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=("kills", *_FAULTS, "upgrade", "endurance"))
    parser.add_argument("--phases", nargs="+", choices=PHASES, default=PHASES, help="Where to strike.")
    parser.add_argument("--kills", type=int, default=500)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--jobs", type=int, default=2 * os.cpu_count(), help="How many parts to run at once.")
    options = parser.parse_args()
    phases, seed = options.phases, options.seed
    parts = {
        **{name: [(_strike_each_write, name, phase, seed) for phase in phases] for name in _FAULTS},
        "kills": [(_kill, phase, math.ceil(options.kills / len(phases)), seed) for phase in phases],
        "upgrade": [(_kill_upgrades,)],
        "endurance": [(_endure, options.minutes, seed)],
    }
    if options.only:
        parts = {options.only: parts[options.only]}
    started, alone = time.monotonic(), parts.pop("endurance", [])  # It measures lag, so it has the machine to itself.
    print(f"Seed {seed}", flush=True)
    # Each part changes its process's environment, so it gets a new one.
    with ProcessPoolExecutor(options.jobs, max_tasks_per_child=1) as pool:
        passed = [*pool.map(_run, alone), *pool.map(_run, chain.from_iterable(parts.values()))]
    print(f"{sum(passed)} of {len(passed)} parts passed in {(time.monotonic() - started) / 60:.0f} minutes.")
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
