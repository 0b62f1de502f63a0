import os
import shutil

from diffwalker.lifecycle.doctor import judge_watches
from tests.support import bodies
from tests.support.tmux import Tmux


def findings(workspace, **options):
    return {finding["check"]: finding for finding in workspace.json("doctor", **options)}


def test_a_healthy_setup_passes_and_a_damaged_blob_does_not(repo):
    repo.watch()
    repo.edit("a.py", "new\n")
    repo.run("setup", "claude")
    found = findings(repo)
    assert {name: each["level"] for name, each in found.items()} == dict.fromkeys(
        ["git", "settings", "watches", "store", "writer", "tt", "room", "hooks", "tmux"], "ok"
    )
    assert found["hooks"]["found"] == "claude"
    bodies.damage(repo.store, min(bodies.digests(repo.store)))
    assert "missing or damaged" in repo.run("doctor", expect=1).out


def test_each_fault_is_found_with_its_fix_whatever_else_is_wrong(repo, tmp_path):
    for name, script in {"git": "echo git version 2.20.1", "tt": "true"}.items():
        repo.write(f"../bin/{name}", f"#!/bin/sh\n{script}\n").chmod(0o755)
    with Tmux() as tmux:
        tmux.start(repo.path, "sh")
        tmux.run("set", "-s", "escape-time", "500")
        faults = {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}", "TMUX": f"{tmux.socket},0,0", "TT_ROOM": "nowhere"}
        found = findings(repo, env=faults | {"TALKING_STICK_WATCH_QUIET_WINDOW_MS": "soon"}, expect=1)
    fixes = {"git": "2.29", "settings": "quiet_window_ms = 150", "tt": "`walk`", "room": "TT_ROOM"}
    fixes |= {"hooks": "diffwalker setup", "tmux": "escape-time 10"}
    assert {name: words for name, words in fixes.items() if words in (found[name]["fix"] or "")} == fixes


def test_it_notices_that_another_installer_has_replaced_our_tt(repo, tmp_path):
    installed = tmp_path / "bin"
    installed.mkdir()
    for name in ("walk", "tt"):
        (installed / name).symlink_to(shutil.which(name))
    path = {"PATH": f"{installed}:{os.environ['PATH']}"}
    assert findings(repo, env=path)["tt"]["level"] == "ok"
    (installed / "tt").unlink()
    repo.write("../bin/tt", "#!/bin/sh\n").chmod(0o755)
    found = findings(repo, env=path)["tt"]
    assert (found["level"], found["found"].startswith(f"{installed}/tt was ours")) == ("advice", True)


def test_a_tight_watch_limit_names_the_sysctl():
    assert [judge_watches(1, folders, 8192).level for folders in (100, 5000, 9000)] == ["ok", "advice", "problem"]
    assert "fs.inotify.max_user_watches=" in judge_watches(1, 9000, 8192).fix
