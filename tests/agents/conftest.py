"""A session for hooks to find, and an agent of each harness."""

import pytest

from tests.agents.players import HARNESSES, Agent, Room


@pytest.fixture
def room(folder):
    return Room(folder.path)


@pytest.fixture(params=HARNESSES)
def agent(request, folder):
    return Agent(request.param, folder)


@pytest.fixture
def claude(folder):
    return Agent("claude", folder)
