"""The room fixtures, and a journal to annotate with no watcher running."""

from contextlib import closing

import pytest

from tests.delivery.desk import Desk
from tests.rooms.conftest import new_stick, old_stick, stick

__all__ = ["new_stick", "old_stick", "stick"]


@pytest.fixture
def desk(folder):
    with closing(Desk(folder)) as desk:
        yield desk
