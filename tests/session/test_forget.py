"""`forget`, and the warning that leads to it."""

import subprocess
import tarfile

import pytest

from diffwalker.lifecycle.archive import has_credential_name
from diffwalker.lifecycle.forget import matching
from tests.session.crashes import check_store
from tests.support import bodies
from tests.support.waiting import wait_for

SECRET = "hunter2-Zq81x"


def projected(store):
    command = ["git", f"--git-dir={store.projection}", "cat-file", "--batch", "--batch-all-objects"]
    return subprocess.run(command, capture_output=True).stdout


def holders(tmp_path, store):
    """Whatever in the data directory has the secret, as it stands or compressed."""
    files = [path for path in (tmp_path / "data").rglob("*") if path.is_file()]
    found = [path.name for path in files if SECRET.encode() in path.read_bytes()]
    found += ["a body" for sha256 in bodies.digests(store) if SECRET.encode() in bodies.body(store, sha256)]
    return found + (["the projection"] if SECRET.encode() in projected(store) else [])


@pytest.mark.parametrize("recording", [True, False])
def test_a_secret_is_named_when_archiving_and_gone_from_everywhere_once_forgotten(repo, tmp_path, recording):
    writer = repo.watch()
    repo.edit(".env.local", f"KEY={SECRET}\n")
    repo.edit(".env.local", f"KEY={SECRET}\nMORE=1\n")
    repo.run("annotate", 1, "--lines", "1", "-m", "> Mine\nDo not commit this.")
    repo.run("annotate", 1, "-m", "Sent in one message with the next.", "--draft")
    repo.run("annotate", 2, "--lines", "1", "-m", "Nor this.", "--draft")
    repo.run("send")
    draft = repo.draft("Rotate it.")
    draft = draft._replace(target=draft.target._replace(quote=f"KEY={SECRET}"))
    repo.with_notebook(lambda notebook: notebook.save_draft(draft))
    repo.edit(".gitignore", ".env.local\n")
    repo.edit("a.py", "stays\n")
    wait_for(lambda: b"stays" in projected(repo.store))
    assert "credentials: .env.local." in repo.run("watch", "archive", "--to", tmp_path / "first.tar.gz").out
    assert {"a body", "the projection"} < set(holders(tmp_path, repo.store))
    if not recording:
        repo.run("watch", "stop")

    assert "Forgot .env.local: erased 2 stored versions and 4 quotations." in repo.run("forget", ".env.local").out

    assert holders(tmp_path, repo.store) == []
    assert [row["path"] for row in repo.json("log")] == [".env.local", ".env.local", ".gitignore", "a.py"]
    assert "forgotten" in repo.run("show", 2).err and repo.run("show", 4, "--after").out == "stays\n"
    assert "> Mine\nDo not commit this." in repo.run("inbox").out
    assert (repo.writer_pid() == writer.pid) == recording
    if not recording:
        repo.watch("--resume")
    wait_for(lambda: b"stays" in projected(repo.store))
    assert "credentials" not in repo.run("watch", "archive", "--to", tmp_path / "second.tar.gz").out
    with tarfile.open(tmp_path / "second.tar.gz") as tar:
        assert not [member.name for member in tar if SECRET.encode() in tar.extractfile(member).read()]
    assert holders(tmp_path, repo.store) == []
    check_store(repo)


def test_a_file_is_forgotten_under_its_earlier_name_but_a_copy_and_a_namesake_stay(repo):
    repo.watch()
    repo.edit("old.txt", "first\n")
    repo.edit("old.txt", "second\n")
    repo.shell("mv old.txt new.txt")
    repo.changes(3)
    repo.edit("old.txt", "another file\n")
    repo.edit("copy.txt", "second\n")

    (report,) = repo.json("forget", "new.txt")

    assert (report["paths"], report["versions"]) == (["new.txt", "old.txt"], 1)
    assert report["still_stored_as"] == ["copy.txt"]
    assert [row["after_body"] for row in repo.changes()] == [*["forgotten"] * 3, "stored", "stored"]
    assert repo.run("show", 5, "--after").out == "second\n"
    repo.edit("new.txt", "third\n")
    assert repo.run("show", 6, "--after").out == "third\n"


def test_the_baseline_and_cleared_sessions_are_forgotten_too(repo, tmp_path):
    repo.write("conf/keys.txt", f"{SECRET}\n")
    repo.session()
    repo.start()

    (report,) = repo.json("forget", "*.txt", cwd=repo.path / "conf")

    assert (report["versions"], report["still_recorded"]) == (2, ["conf/keys.txt"])
    repo.run("watch", "undo-reset")
    assert holders(tmp_path, repo.store) == [] and len(repo.changes()) == 1


def test_a_path_that_names_nothing_is_refused_and_nothing_is_forgotten(repo):
    assert "has no session" in repo.refused("forget", "a.py")
    repo.session()
    stored = bodies.digests(repo.store)
    assert "No recorded file matches nope.py" in repo.refused("forget", "a.py", "nope.py")
    for outside in ("../a.py", ""):
        assert "not a path inside" in repo.refused("forget", outside)
    assert bodies.digests(repo.store) == stored


def test_a_name_is_taken_literally_before_it_is_taken_as_a_glob():
    paths = {"a.py", "src/a.py", "src/[id].ts", "src/i.ts", "srcs/b.py"}
    assert matching(["a.py", "src/[id].ts", "*.ts", "**/a.py", "srcs"], paths) == {
        "a.py": {"a.py"},
        "src/[id].ts": {"src/[id].ts"},
        "*.ts": {"src/[id].ts", "src/i.ts"},
        "**/a.py": {"a.py", "src/a.py"},
        "srcs": {"srcs/b.py"},
    }


def test_a_token_is_named_whatever_its_file_is_called(repo, tmp_path):
    repo.write("settings.py", f"TOKEN = 'ghp_{'q7Zr2LmX9vKd' * 3}'\n")
    repo.session()
    assert "credentials: settings.py." in repo.run("watch", "archive", "--to", tmp_path / "a.tar.gz").out


def test_which_names_look_like_credentials():
    suspects = [".env", "app/.env.production", "tls/server.key", "id_ed25519", ".aws/credentials", "secrets.yaml"]
    others = [".env.example", "id_ed25519.pub", "environment.py", "secrets.py", "keyboard.ts", "docs/credentials.md"]
    assert [path for path in suspects + others if has_credential_name(path)] == suspects
