"""The workspaces of these tests run their commands from one launcher, which can also sabotage them."""

import pytest

from tests.session.faults import Saboteur
from tests.session.launched import LaunchedWorkspace
from tests.support.launcher import Launcher


@pytest.fixture(scope="session")
def any_saboteur(tmp_path_factory):
    return Saboteur(tmp_path_factory.mktemp("faults"))


@pytest.fixture
def saboteur(any_saboteur):
    if not any_saboteur.available:
        pytest.skip("Failing a chosen write needs Linux and a C compiler.")
    return any_saboteur


@pytest.fixture(scope="session")
def launcher(any_saboteur):
    launcher = Launcher(any_saboteur.env)
    yield launcher
    launcher.close()


@pytest.fixture
def workspace_at(tmp_path, launcher, monkeypatch):
    """Makes workspaces outside git that hold `a.py` and `b.py`."""
    (tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "scratch"))
    workspaces = []

    def make(name):
        workspaces.append(workspace := LaunchedWorkspace(tmp_path / name, launcher))
        workspace.write("a.py", "one\ntwo\nthree\n")
        workspace.write("b.py", "alpha\nbeta\n")
        return workspace

    yield make
    for workspace in workspaces:
        workspace.__exit__()


@pytest.fixture
def folder(workspace_at):
    return workspace_at("work")
