import pytest

from tests.tui.screen import Screen


@pytest.fixture
def walk(repo, terminal):
    """Starts `walk` in the repository and waits for its baseline."""
    return lambda *arguments, **options: terminal(repo, *arguments, **options).sees("session start:")


@pytest.fixture
def pane(repo):
    """Starts the same screen in this process, which is far quicker."""
    started = []

    def start(*arguments, **options):
        started.append(Screen(repo, *arguments, **options))
        return started[-1]

    yield start
    for screen in reversed(started):
        screen.stop()
