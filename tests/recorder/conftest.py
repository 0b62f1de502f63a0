"""Recorders that end with their test, and a git that can be made to fail."""

import os
import shutil

import pytest

from tests.recorder.macos import imitate_macos
from tests.recorder.marks import linux_only, macos_only
from tests.recorder.running import Running


def pytest_generate_tests(metafunc):
    if "system" in metafunc.fixturenames:
        marks = list(metafunc.definition.iter_markers())
        left_out = {"linux": macos_only.mark, "macos": linux_only.mark}
        systems = [name for name, mark in left_out.items() if mark not in marks]
        # The same test once more, as on macOS, belongs to the second tier.
        systems[1:] = [pytest.param(name, marks=pytest.mark.slow) for name in systems[1:]]
        metafunc.parametrize("system", systems, indirect=True)


@pytest.fixture
def system(request, monkeypatch, tmp_path):
    if request.param == "macos":
        imitate_macos(monkeypatch, tmp_path)
    return request.param


@pytest.fixture
def watch(system):
    started = []

    def start(workspace, wait=True, **settings):
        started.append(Running(workspace, **settings))
        return started[-1].ready() if wait else started[-1]

    yield start
    for running in started:
        running.stop()
    assert [running.failure for running in started if running.failure] == []


@pytest.fixture
def broken_git(tmp_path, monkeypatch):
    """Git fails for as long as the returned file exists."""
    flag, wrapper = tmp_path / "git-is-broken", tmp_path / "bin" / "git"
    wrapper.parent.mkdir()
    wrapper.write_text(
        f'#!/bin/sh\n[ -e "{flag}" ] && {{ echo "out of order" >&2; exit 128; }}\nexec {shutil.which("git")} "$@"\n'
    )
    wrapper.chmod(0o755)
    monkeypatch.setenv("PATH", f"{wrapper.parent}{os.pathsep}{os.environ['PATH']}")
    return flag
