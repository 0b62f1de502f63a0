"""Which directories a store may take, who can read it, and what happens to schema that are not today's."""

import json
import os
import stat

import pytest

from diffwalker.base.paths import watch_path
from diffwalker.store import schema
from diffwalker.store.directory import default_store
from diffwalker.store.registry import REGISTRY, registry_path
from tests.session.launched import LaunchedWorkspace, contents, execute
from tests.support.waiting import wait_for
from tests.support.workspace import query


def test_a_store_inside_the_repository_stays_out_of_git_status_and_the_feed(repo):
    repo.use_store(repo.path / "tools/my [store]")
    repo.session("--store", "tools/my [store]")
    writer = repo.watch()  # Found through the registry, and reset in place.
    repo.edit("b.py", "the only change\n")
    repo.run("watch", "stop")

    assert writer.wait() == 0 and [row["path"] for row in repo.changes()] == ["b.py"]
    assert repo.git("status", "--porcelain", "-uall") == b" M a.py\n M b.py\n"
    assert (repo.path / ".git/info/exclude").read_text().count(r"/tools/my\ \[store]") == 1
    assert [row["path"] for row in repo.json("log")] == ["b.py"]
    assert not default_store(repo.path).path.exists()


def test_a_store_inside_a_linked_worktree_is_excluded_in_the_main_repository(repo, tmp_path, launcher):
    repo.git("worktree", "add", "-q", tmp_path / "linked")
    with LaunchedWorkspace(tmp_path / "linked", launcher) as linked:
        linked.start("--store", ".walk")
        (linked.path / ".walk/.gitignore").unlink()
        assert linked.git("status", "--porcelain") == b""
    assert "/.walk" in (repo.path / ".git/info/exclude").read_text().splitlines()


def test_a_data_directory_inside_the_workspace_is_not_recorded(folder, monkeypatch):
    monkeypatch.setenv("TALKING_STICK_DATA_DIR", str(folder.path / "data"))
    folder.store = default_store(folder.path)
    folder.session()
    folder.start("--resume")
    assert {row["path"] for row in folder.rows("SELECT path FROM path_heads")} == {"a.py", "b.py"}


def test_a_directory_that_is_not_this_workspaces_store_is_refused_and_untouched(repo, workspace_at, tmp_path):
    other = workspace_at("other")
    other.start()
    repo.write("docs/thesis.txt", "years of work\n")
    repo.write("webapp/manifest.json", '{"name": "not ours"}')
    places = (repo.path, other.store.path)
    before = [contents(place) for place in places]

    for store in (".", "..", "docs", "webapp", ".git", "a.py", other.store.path):
        assert "Nothing was touched" in repo.refused("watch", "start", "--force", "--store", store)
    for command in (["start", "--resume"], ["reset", "--force"], ["gc"], ["archive", "--to", tmp_path / "x.tar.gz"]):
        assert f"is for {other.path}" in repo.refused("watch", *command, "--store", other.store.path)

    assert [contents(place) for place in places] == before and repo.status()["state"] == "none"


def test_a_manifest_for_another_folder_is_a_hard_error(repo):
    repo.session()
    manifest = json.loads(repo.store.manifest.read_text())
    repo.store.manifest.write_text(json.dumps(manifest | {"canonical_path": "/somewhere/else"}))
    before = contents(repo.store.path)

    for command in (["watch", "start", "--force"], ["watch", "start", "--resume"], ["log"]):
        refusal = repo.refused(*command)
        assert "is for /somewhere/else" in refusal and f"mv {repo.store.path}" in refusal
    assert contents(repo.store.path) == before


def test_a_registry_row_for_another_folder_is_a_hard_error(repo):
    session = repo.session()
    execute(registry_path(), "UPDATE watch_workspaces SET canonical_path = '/somewhere/else'")
    assert "under the key of" in repo.refused("watch", "start", "--force")
    assert repo.session_id() == session


def test_another_store_can_be_named_only_while_no_writer_runs_and_leaves_the_first_alone(repo, tmp_path):
    writer = repo.watch()
    session = repo.session_id()
    (tmp_path / "empty").mkdir()
    assert f"into {repo.store.path}" in repo.refused("watch", "start", "--store", tmp_path / "empty")
    repo.refused("watch", "reset", "--store", tmp_path / "empty")
    writer.terminate()
    writer.wait()

    assert "was left as it is" in repo.start("--store", tmp_path / "empty").out
    assert repo.status()["store"] == str(tmp_path / "empty") and repo.session_id() == session


def test_a_second_data_directory_cannot_write_to_a_store_that_is_being_recorded(repo, tmp_path):
    store = repo.use_store(tmp_path / "shared")
    elsewhere = {"TALKING_STICK_DATA_DIR": str(tmp_path / "other-data")}
    writer = repo.watch("--store", store)
    repo.run("watch", "reset")  # The lock must pass to the new folder.
    session = repo.session_id()

    for command in (["watch", "start"], ["watch", "start", "--resume"], ["watch", "gc"], ["forget", "a.py"]):
        assert "another data directory" in repo.refused(*command, "--store", store, env=elsewhere)

    repo.edit("a.py", "once\n")
    writer.kill()
    writer.wait()
    repo.start("--resume", "--store", store, env=elsewhere)
    assert repo.session_id() == session and len(repo.changes()) == 1


def test_everything_that_we_keep_is_readable_by_its_owner_alone(repo, tmp_path):
    careless = "import os; os.umask(0)"
    (tmp_path / "open").mkdir(mode=0o777)
    repo.watch("--store", repo.use_store(tmp_path / "open"), prelude=careless)
    repo.edit("a.py", "secret\n")
    wait_for((repo.store.projection / "refs/heads/main").exists)
    repo.run("watch", "archive", "--to", tmp_path / "a.tar.gz", prelude=careless)
    repo.run("watch", "stop")

    paths = [tmp_path / "a.tar.gz"]
    for top in (watch_path(), repo.store.path):
        paths += [os.path.join(folder, name) for folder, _, files in os.walk(top) for name in (".", *files)]
    assert len(paths) > 20 and not [path for path in paths if stat.S_IMODE(os.stat(path).st_mode) & 0o077]


@pytest.mark.parametrize("marked", ["manifest", "journal", "session row", "registry"])
def test_a_newer_format_is_refused_and_left_as_it_is(repo, tmp_path, marked):
    repo.session()
    if marked == "manifest":
        manifest = json.loads(repo.store.manifest.read_text())
        repo.store.manifest.write_text(json.dumps(manifest | {"schema_version": 99}))
    elif marked == "session row":
        execute(repo.store.journal, "UPDATE watch_session SET schema_version = 99")
    else:
        execute(registry_path() if marked == "registry" else repo.store.journal, "PRAGMA user_version = 99")
    execute(registry_path(), "PRAGMA wal_checkpoint(TRUNCATE)")

    def untouched():
        return contents(repo.store.path), (tmp_path / "data/watch/registry.sqlite").read_bytes()

    before = untouched()
    for command in ("start --force", "start --resume", "reset --force", "gc", f"archive --to {tmp_path}/a.tgz"):
        refusal = repo.refused("watch", *command.split())
        assert "has format 99" in refusal and "Upgrade diffwalker" in refusal
    assert untouched() == before


def _next_release(*statements):
    """A prelude that gives the journal and the registry one more migration each."""
    added = (";".join(statements),)
    return f"from diffwalker.store import registry, schema; schema.JOURNAL += {added}; registry.REGISTRY += {added}"


def test_a_later_release_migrates_todays_files_whole_or_not_at_all(repo):
    session = repo.session()
    repo.note("Carried over.")
    databases = {repo.store.journal: schema.JOURNAL, registry_path(): REGISTRY}
    adding = ("CREATE TABLE later (word TEXT)", "INSERT INTO later VALUES ('migrated')")

    repo.start("--resume", prelude=_next_release(*adding, "INSERT INTO missing VALUES (1)"), expect=1)
    for database, scripts in databases.items():
        assert query(database, "PRAGMA user_version") == [{"user_version": len(scripts)}]
        assert not query(database, "SELECT * FROM later")

    for _ in ("migrating", "already migrated"):
        repo.start("--resume", prelude=_next_release(*adding))
    for database, scripts in databases.items():
        assert query(database, "PRAGMA user_version") == [{"user_version": len(scripts) + 1}]
        assert query(database, "SELECT * FROM later") == [{"word": "migrated"}]
    assert (repo.session_id(), repo.notes(), len(repo.changes())) == (session, ["Carried over."], 1)
    assert "Upgrade diffwalker" in repo.refused("log")
