from contextlib import ExitStack

import pytest

from tests.support.workspace import Workspace

TEN_LINES = "".join(f"line {number}\n" for number in range(10))


@pytest.fixture
def worktree(repo, tmp_path):
    """Makes worktrees of a repository that also holds `ten.txt`: `worktree("name")`, or in a `folder` of it."""
    repo.write("ten.txt", TEN_LINES)
    repo.commit()
    with ExitStack() as stack:

        def add(name, folder=None):
            path = (repo.path / folder if folder else tmp_path) / name
            repo.git("worktree", "add", "-q", "-b", name, str(path))
            return stack.enter_context(Workspace(path))

        yield add
