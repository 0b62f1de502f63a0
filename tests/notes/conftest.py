"""The room fixtures, and a journal to annotate with no watcher running."""

from contextlib import closing

import pytest

from tests.notes.outbox import Outbox
from tests.rooms.conftest import new_stick, old_stick, stick

__all__ = ["new_stick", "old_stick", "stick"]


@pytest.fixture
def outbox(folder):
    with closing(Outbox(folder)) as outbox:
        yield outbox
