"""A short run of the crashes and failing writes that `make soak` runs at length."""

import random
import shutil

import pytest

from tests.session.crashes import PHASES, Ordeal, heads, on_disk
from tests.session.faults import DISK_FULL, IO_ERROR, KILL


@pytest.mark.slow
@pytest.mark.parametrize("phase", PHASES)
def test_a_session_survives_kills_and_failures_at_random_writes(folder, saboteur, phase):
    ordeal, choice = Ordeal(folder, saboteur, seed=1), random.Random(phase)
    writes, _ = ordeal.measure(phase)
    for fault in (KILL, DISK_FULL, IO_ERROR):
        halves = (choice.randint(1, writes // 2), choice.randint(writes // 2, writes))
        assert sum(ordeal.trial(phase, fault, at)[0] for at in halves)


@pytest.mark.slow
def test_a_journal_that_is_killed_in_its_first_writes_is_no_obstacle(folder, saboteur):
    """Until it is in WAL mode it has a rollback file, which a read-only connection cannot play back."""
    left_half_written = False
    for at in range(2, 12):
        shutil.rmtree(folder.store.path, ignore_errors=True)
        with saboteur.striking(folder.store.journal, KILL, at):
            folder.start(expect=-9)
        left_half_written |= bool(folder.store.journal_bytes() and list(folder.store.path.glob("*-journal")))
        assert folder.status()["state"] in ("none", "stopped")
    assert left_half_written
    folder.start("--resume")
    assert heads(folder) == on_disk(folder)


def test_a_session_survives_being_killed_from_outside(folder, any_saboteur):
    ordeal, choice = Ordeal(folder, any_saboteur, seed=2), random.Random(2)
    for phase in PHASES:
        ordeal.trial(phase, KILL, kill_after=choice.uniform(0.02, 0.1))
    assert ordeal.struck.total()
