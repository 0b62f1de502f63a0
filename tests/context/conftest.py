"""A repository with a TWS worktree, the stand-in `tws`, and a way to drive a checkout's context."""

import asyncio
import os
from contextlib import closing

import pytest

from diffwalker.base.settings import Settings
from diffwalker.context import tws as tws_module
from diffwalker.context.records import Choice
from diffwalker.context.tracker import ContextTracker, read_context
from diffwalker.store.registry import Registry
from tests.support.tws import StandInTws, entry
from tests.support.waiting import PATIENCE_SECONDS
from tests.support.workspace import Workspace


class Driver:
    def __init__(self, registry, path, tws=True):
        self._arguments = (registry, path, Settings(tws=tws))

    def tracker(self):
        return ContextTracker(*self._arguments)

    def read(self):
        return read_context(*self._arguments)

    def refresh(self):
        return asyncio.run(self.tracker().refresh())

    def choose(self, mode, feature=None, expect=None):
        return asyncio.run(self.tracker().choose(Choice(mode, feature), expect))


@pytest.fixture
def registry(sealed_environment):
    with closing(Registry()) as opened:
        yield opened


@pytest.fixture
def drive(registry):
    return lambda path, tws=True: Driver(registry, path, tws)


@pytest.fixture
def tws(sealed_environment, tmp_path, monkeypatch):
    stand_in = StandInTws(tmp_path / "stand-in")
    monkeypatch.setenv("PATH", f"{stand_in.folder}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr(tws_module, "TIMEOUT_SECONDS", 2 * PATIENCE_SECONDS)  # The machine may be busy.
    yield stand_in
    stand_in.release()


@pytest.fixture
def worktree(repo, tws):
    """The worktree of node `tax` in feature `billing`, on branch `ana/tax`. The feature `search` is empty."""
    path = f"{repo.path}.tws/billing/worktrees/tax"
    repo.git("worktree", "add", "-q", "-b", "ana/tax", path)
    tws.describe(repo.path, {"billing": [entry("tax", "ana/tax", path)], "search": []})
    with Workspace(repo.path / path) as workspace:
        yield workspace


@pytest.fixture
def context(drive, worktree):
    return drive(worktree.path)
