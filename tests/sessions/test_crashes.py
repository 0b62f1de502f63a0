"""A short run of the crashes and failing writes that `make soak` runs at length."""

import random

import pytest

from tests.sessions.crashes import PHASES, Ordeal
from tests.sessions.faults import DISK_FULL, IO_ERROR, KILL

TRIALS = 3


@pytest.mark.parametrize("fault", [KILL, DISK_FULL, IO_ERROR], ids=["kill", "disk full", "I/O error"])
@pytest.mark.parametrize("phase", PHASES)
def test_a_session_survives_a_fault_at_a_random_write(folder, saboteur, phase, fault):
    ordeal, choice = Ordeal(folder, saboteur, seed=1), random.Random(f"{phase} {fault}")
    writes, _ = ordeal.measure(phase)
    for part in range(TRIALS):  # One from each stretch of the phase.
        ordeal.trial(phase, fault, at=1 + int(writes * (part + choice.random()) / TRIALS))
    assert ordeal.struck[phase]


def test_a_session_survives_being_killed_from_outside(folder, any_saboteur):
    ordeal, choice = Ordeal(folder, any_saboteur, seed=2), random.Random(2)
    for phase in PHASES:
        ordeal.trial(phase, KILL, kill_after=choice.uniform(0.02, 0.1))
    assert ordeal.struck.total()
