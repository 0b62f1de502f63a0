"""A repository that is being recorded, and an agent in it."""

import pytest

from tests.agents.players import Agent


@pytest.fixture
def watched(repo):
    repo.write(".gitignore", ".env\nbuild/\n")
    repo.commit()
    repo.writer = repo.watch(quiet_window_ms=20)
    return repo


@pytest.fixture
def claude(watched):
    return Agent("claude", watched)
