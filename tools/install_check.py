"""`make test-install`: the package as a user gets it, run outside the checkout. It needs the package index."""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from tests.web.client import Client

PROJECT = Path(__file__).parent.parent
PYTHONS = [shutil.which(name) or name for name in os.environ.get("PYTHONS", "").split()] or [sys.executable]
# Taken before each test's environment is sealed: pip needs to know where its index and its cache are.
OUTSIDE = dict(os.environ)

pytestmark = pytest.mark.timeout(900)


def run(*command, **env):
    done = subprocess.run(list(map(str, command)), env=OUTSIDE | env, capture_output=True, text=True, cwd="/")
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--outdir", folder, PROJECT)
    return {"wheel": next(folder.glob("*.whl")), "git": f"git+{PROJECT.resolve().as_uri()}"}


def lowest_versions():
    wanted = tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]["dependencies"]
    return [re.sub(r">=([^,]+).*", r"==\1", requirement) for requirement in wanted]


def with_venv(python, source, folder):
    run(python, "-m", "venv", folder)
    run(folder / "bin/pip", "install", source, *lowest_versions())
    return folder / "bin"


def with_pipx(python, source, folder):
    places = {"PIPX_HOME": f"{folder}/pipx", "PIPX_BIN_DIR": f"{folder}/bin", "PIPX_MAN_DIR": f"{folder}/man"}
    run(sys.executable, "-m", "pipx", "install", "--python", python, source, **places)
    return folder / "bin"


def with_uv(python, source, folder):
    places = {"UV_TOOL_DIR": f"{folder}/uv", "UV_TOOL_BIN_DIR": f"{folder}/bin"}
    run(sys.executable, "-m", "uv", "tool", "install", "--python", python, source, **places)
    return folder / "bin"


@pytest.mark.parametrize("python", PYTHONS, ids=range(len(PYTHONS)))
@pytest.mark.parametrize("source", ["wheel", "git"])
@pytest.mark.parametrize("install", [with_venv, with_pipx, with_uv])
def test_each_executable_does_the_main_job(python, source, install, sources, repo, terminal, tmp_path):
    programs = install(python, sources[source], tmp_path / "installed")
    for number, command in enumerate((["walk"], ["tt", "walk"], ["diffwalker", "walk"])):
        screen = terminal(repo, *command[1:], program=str(programs / command[0])).sees("session start:")
        repo.write("a.py", f"print({number})\n")
        screen.sees(f"+ print({number})").press("x").sees("Please explain").press("ctrl s").sees("note waiting").quit()
    assert "a.py" in repo.run("inbox", program=str(programs / "diffwalker")).out
    assert "hook" in repo.run("setup", "opencode", "--print", program=str(programs / "diffwalker")).out
    server = repo.spawn("web", "--json", program=str(programs / "diffwalker"))
    browser = Client(json.loads(server.stdout.readline())["url"])
    browser.sees("/session", "print(2)")
    assert browser.get("/static/any/main.js") and browser.get("/static/any/page.css")


@pytest.mark.parametrize("as_link", [False, True])
def test_another_tt_is_left_in_place(sources, as_link, folder, tmp_path):
    theirs = folder.write("../installed/lib/tt" if as_link else "../installed/bin/tt", "#!/bin/sh\necho theirs\n")
    theirs.chmod(0o755)
    if as_link:  # As npm installs it.
        (tmp_path / "installed/bin").mkdir()
        (tmp_path / "installed/bin/tt").symlink_to(theirs)
    programs = with_pipx(sys.executable, sources["wheel"], tmp_path / "installed")
    assert folder.run(program=str(programs / "tt")).out == "theirs\n"
    assert folder.run("--version", program=str(programs / "walk")).out.startswith("diffwalker ")
