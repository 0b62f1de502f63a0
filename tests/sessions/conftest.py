"""The workspaces of these tests run their commands from one launcher, which can also sabotage them."""

import pytest

from tests.sessions.desk import Desk
from tests.sessions.faults import Saboteur
from tests.sessions.launcher import Launcher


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
def desk_at(tmp_path, launcher, monkeypatch):
    """Makes workspaces outside git that hold `a.py` and `b.py`."""
    (tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "scratch"))
    desks = []

    def make(name):
        desks.append(desk := Desk(tmp_path / name, launcher))
        desk.write("a.py", "one\ntwo\nthree\n")
        desk.write("b.py", "alpha\nbeta\n")
        return desk

    yield make
    for desk in desks:
        desk.__exit__()


@pytest.fixture
def folder(desk_at):
    return desk_at("work")
