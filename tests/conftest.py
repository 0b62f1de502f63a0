"""Every test gets a throwaway home, data directory and git configuration."""

import os
import sys
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.support.launcher import Launcher
from tests.support.terminal import Terminal
from tests.support.workspace import Workspace

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def sealed_environment(tmp_path, monkeypatch):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    for name in list(os.environ):
        if not name.startswith("PYTEST_"):
            monkeypatch.delenv(name)
    home = tmp_path / "home"
    home.mkdir()
    sealed = {
        "PATH": path,
        "HOME": str(home),
        "USER": "operator",
        "LANG": "C.UTF-8",
        "TERM": "xterm-256color",
        "TALKING_STICK_DATA_DIR": str(tmp_path / "data"),
        "GIT_CONFIG_NOSYSTEM": "1",
        # Git would start maintenance in the background, and change a repository while a test looks at it.
        "GIT_CONFIG_COUNT": "2",
        "GIT_CONFIG_KEY_0": "maintenance.auto",
        "GIT_CONFIG_VALUE_0": "false",
        "GIT_CONFIG_KEY_1": "gc.auto",
        "GIT_CONFIG_VALUE_1": "0",
        "GIT_CEILING_DIRECTORIES": str(tmp_path),
    }
    for name, value in sealed.items():
        monkeypatch.setenv(name, value)


@pytest.fixture(scope="session")
def launcher():
    with closing(Launcher()) as launcher:
        yield launcher


@pytest.fixture
def folder(tmp_path, launcher):
    """A workspace outside git that holds `a.py` and `b.py`."""
    with Workspace(tmp_path / "work", launcher) as workspace:
        workspace.write("a.py", "one\ntwo\nthree\n")
        workspace.write("b.py", "alpha\nbeta\n")
        yield workspace


@pytest.fixture
def repo(folder):
    """The same workspace with both files committed."""
    folder.git("init", "-q", "-b", "main")
    folder.commit()
    return folder


@pytest.fixture
def terminal(sealed_environment):
    """Starts `walk` in a workspace: `terminal(repo, "--resume", size=(60, 15), quiet_window_ms=20)`."""
    started = []

    def start(*arguments, **options):
        started.append(Terminal(*arguments, **options))
        return started[-1]

    yield start
    for each in started:
        each.close()
