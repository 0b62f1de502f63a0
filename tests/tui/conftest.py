import pytest


@pytest.fixture
def walk(repo, terminal):
    """Starts `walk` in the repository and waits for its baseline."""
    return lambda *arguments, **options: terminal(repo, *arguments, **options).sees("aseline captured")
