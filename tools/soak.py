"""`make soak`: hundreds of kills, a kill and a failure at every write, and then ten busy minutes under four panes."""

import argparse
import os
import random
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from functools import partial
from itertools import count, cycle
from pathlib import Path

from tests.formats.test_released_formats import unpack
from tests.formats.test_upgrading import FIRST, is_whole
from tests.session.crashes import PHASES, Ordeal
from tests.session.faults import DISK_FULL, IO_ERROR, KILL, Saboteur
from tests.session.launched import LaunchedWorkspace
from tests.support.launcher import Launcher
from tools.load_run import endure

_FAULTS = {"kill-each-write": KILL, "disk-full": DISK_FULL, "io-error": IO_ERROR}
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


def _kill(launcher, saboteur, kills, seed):
    """Every tenth round kills from outside, at a random time. The others kill at a random write."""
    choice, done = random.Random(seed), dict.fromkeys(PHASES, 0)
    while sum(done.values()) < kills:
        with _throwaway_workspace(launcher) as workspace:
            ordeal = Ordeal(workspace, saboteur, choice.random())
            lengths = {phase: ordeal.measure(phase) for phase in PHASES}
            for number, phase in zip(range(_TRIALS_PER_WORKSPACE), cycle(PHASES)):
                writes, seconds = lengths[phase]
                while done[phase] * len(PHASES) < kills:
                    if saboteur.available and number >= len(PHASES):
                        moment = {"at": choice.randint(1, writes)}
                    else:
                        moment = {"kill_after": choice.uniform(0, seconds)}
                    if _trial(ordeal, phase, KILL, **moment):
                        done[phase] += 1
                        break
        print("  kills:", ", ".join(f"{phase} {kills}" for phase, kills in done.items()), flush=True)


def _strike_each_write(launcher, saboteur, name, phases, seed):
    if not saboteur.available:
        print("  skipped: failing a chosen write needs Linux and a C compiler")
        return
    for phase in phases:
        tried, struck, writes = 0, 0, None
        while writes is None or tried < writes:
            with _throwaway_workspace(launcher) as workspace:
                ordeal = Ordeal(workspace, saboteur, seed)
                writes, _ = ordeal.measure(phase)
                for _ in range(min(_TRIALS_PER_WORKSPACE, writes - tried)):
                    tried += 1
                    struck += _trial(ordeal, phase, _FAULTS[name], at=tried)
        print(f"  {phase}: {tried} writes tried, {struck} struck", flush=True)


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
            print(f"  killed at each of {at - 1} writes", flush=True)
            return


def _trial(ordeal, phase, fault, **moment):
    try:
        return ordeal.trial(phase, fault, **moment)[0]
    except Exception as error:
        error.add_note(f"In {phase}, with fault {fault} and {moment}.")
        raise


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=("kills", *_FAULTS, "upgrade", "endurance"))
    parser.add_argument("--phases", nargs="+", choices=PHASES, default=PHASES, help="Where to strike each write.")
    parser.add_argument("--kills", type=int, default=500)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="soak-") as tools:
        saboteur = Saboteur(Path(tools))
        with closing(Launcher(saboteur.env)) as launcher:

            def endurance():
                with _throwaway_workspace(launcher) as workspace:
                    endure(workspace, options.minutes * 60, options.seed)

            parts = {
                "kills": lambda: _kill(launcher, saboteur, options.kills, options.seed),
                **{
                    name: partial(_strike_each_write, launcher, saboteur, name, options.phases, options.seed)
                    for name in _FAULTS
                },
                "upgrade": lambda: _kill_upgrades(launcher, saboteur),
                "endurance": endurance,
            }
            for name in [options.only] if options.only else parts:
                print(f"{name} (seed {options.seed})", flush=True)
                started = time.monotonic()
                parts[name]()
                print(f"  passed in {time.monotonic() - started:.0f} s", flush=True)


if __name__ == "__main__":
    main()
