"""Finding a folder's room, following it, and knowing who holds its stick."""

import sqlite3
from contextlib import ExitStack, closing

import pytest

from diffwalker.model.status import RoomState
from diffwalker.rooms.current import CurrentRoom
from tests.support.stick import CLAUDE, CODEX, NEW, SENDER, dead_process
from tests.support.waiting import wait_for

BUILT_IN = RoomState("local", "local")


@pytest.fixture
def link():
    with ExitStack() as links:
        yield lambda workspace, folder=None, named=None: links.enter_context(
            closing(CurrentRoom(workspace, folder or workspace, named))
        )


def test_with_no_talking_stick_it_is_the_built_in_room_and_nothing_is_created(folder, link, tmp_path):
    found = link(folder.path)
    assert (found.sample(), found.last_active_at(), found.named_missing) == (BUILT_IN, None, False)
    assert not (tmp_path / "data" / "rooms.sqlite").exists()


def test_a_room_is_followed_as_it_appears_vanishes_and_is_recreated(folder, link, stick):
    found = link(folder.path)
    assert found.sample() == BUILT_IN
    first = stick.open_room(folder.path, CODEX)
    stick.hand_to(CODEX)
    assert found.sample() == RoomState("talking-stick", first, CODEX, 1, 1)
    stick.delete_room()
    assert found.sample() == BUILT_IN
    second = stick.open_room(folder.path)
    assert found.sample() == RoomState("talking-stick", second, None, 0, 0)


def test_a_replaced_or_ruined_database_is_noticed(folder, link, new_stick):
    new_stick.open_room(folder.path)
    found = link(folder.path)
    new_stick.create_database()
    room_id = new_stick.open_room(folder.path)
    assert found.sample().room_id == room_id
    for path in new_stick.database.parent.glob("rooms.sqlite*"):
        path.unlink()
    new_stick.database.write_bytes(b"not a database" * 100)
    assert found.sample() == BUILT_IN


def test_a_locked_database_keeps_the_last_state(folder, link, new_stick):
    room_id = new_stick.open_room(folder.path, CODEX)
    with closing(sqlite3.connect(new_stick.database, isolation_level=None)) as writer:
        writer.execute("PRAGMA journal_mode = DELETE")  # Only so can a writer shut readers out.
        found = link(folder.path, named=room_id)
        writer.execute("BEGIN EXCLUSIVE")
        writer.execute("DELETE FROM path_rooms")
        found._recheck_at = 0
        assert (found.sample().room_id, found.named_missing) == (room_id, False)
        writer.commit()
    assert (found.sample(), found.named_missing) == (BUILT_IN, True)


def test_a_lease_that_runs_out_with_no_write_ends_the_credit(folder, link, new_stick):
    new_stick.open_room(folder.path, CODEX)
    found = link(folder.path)
    new_stick.hand_to(CODEX, lease_seconds=0.5)
    wait_for(lambda: found.sample().owner is None)
    assert found.sample().turn_id == 1


def test_an_owner_is_dead_once_its_process_is_gone_and_it_has_fallen_silent(folder, link, stick):
    stick.open_room(folder.path)
    stick.join(CODEX, **dead_process())
    stick.hand_to(CODEX)
    found = link(folder.path)
    assert found.sample().owner == CODEX
    stick.join(CODEX, ago=700, **dead_process() | {"host_id": "another-host"})
    assert found.sample().owner == CODEX
    stick.join(CODEX, ago=700, **dead_process())
    assert found.sample().owner is None
    stick.remove(CODEX)
    assert found.sample().owner is None


def test_the_nearest_room_wins_and_none_above_the_repository_counts(repo, link, stick):
    inner = repo.write("api/deep/x.py", "").parent
    stick.open_room(repo.path.parent)
    assert link(repo.path, inner).sample() == BUILT_IN
    top, api = stick.open_room(repo.path), stick.open_room(repo.path / "api")
    assert (link(repo.path, inner).sample().room_id, link(repo.path).sample().room_id) == (api, top)


def test_a_declared_room_stops_the_search(repo, link, new_stick):
    repo.write("api/.talking-stick/room.toml", "")
    new_stick.open_room(repo.path)
    assert link(repo.path, repo.path / "api").sample() == BUILT_IN


def test_outside_git_the_old_release_looks_no_further_than_a_project_marker(folder, link, stick):
    inner = folder.write("sub/x.py", "").parent
    room_id = stick.open_room(folder.path)
    assert link(inner).sample().room_id == (room_id if stick.version == NEW else "local")
    folder.write("package.json", "{}")
    assert link(inner).sample().room_id == room_id


def test_worktrees_share_the_main_checkouts_room_only_in_the_new_release(repo, link, stick):
    room_id = stick.open_room(repo.path)
    assert not link(repo.path).sample().shared
    tree = repo.path.parent / "tree"
    repo.git("worktree", "add", "-q", str(tree))
    state = link(tree).sample()
    assert (state.room_id, state.shared) == ((room_id, True) if stick.version == NEW else ("local", False))
    assert link(repo.path).sample().shared == (stick.version == NEW)
    own = stick.open_room(tree)
    assert (link(tree).sample().room_id, link(tree).sample().shared) == (own, False)


def test_every_way_to_name_a_room(repo, link, new_stick):
    top, api = new_stick.open_room(repo.path), new_stick.open_room(repo.path / "services" / "api")
    new_stick.open_room(repo.path / "a" / "web")
    new_stick.open_room(repo.path / "b" / "web")
    for name in (api, str(repo.path / "services" / "api"), "api", "#api", "services/api"):
        assert link(repo.path, named=name).sample().room_id == api
    assert link(repo.path, named="root").sample().room_id == top
    for name in ("web", "pi", "#", "no-such-room"):
        found = link(repo.path, named=name)
        assert (found.sample(), found.named_missing) == (BUILT_IN, True)


def test_identities_merge_by_harness_session_and_our_own_visits_are_no_activity(folder, link, new_stick):
    new_stick.open_room(folder.path, SENDER)
    new_stick.join(CLAUDE, ago=1000, harness_session_id="s1")
    found = link(folder.path)
    assert [found.identity("claude:0", session) for session in ("s1", "s2", None)] == [CLAUDE, "claude:0", "claude:0"]
    before = found.last_active_at()
    new_stick.join(CODEX)
    found.sample()
    assert found.last_active_at() - before > 999
