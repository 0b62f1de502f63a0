"""Talking Stick's rules: naming a room, who can be asked, and what it reports about a message."""

import asyncio
from contextlib import closing

import pytest

from diffwalker.rooms.current import CurrentRoom
from diffwalker.rooms.room import Outgoing, Route
from diffwalker.rooms.stick.room import StickRoom
from tests.support.stick import CLAUDE, CODEX
from tests.support.waiting import PATIENCE_SECONDS


def room_of(workspace, folder=None, named=None):
    with closing(CurrentRoom(workspace, folder or workspace, named)) as current:
        return current.sample().room_id


def send(stick, folder, recipient, *parts):
    room = StickRoom(stick.room_id, folder.path, PATIENCE_SECONDS)
    outgoing = Outgoing("3f9c2a1b77de", Route(stick.room_id, recipient, parts), ("3f9c2a1b77de",), {})
    return room, outgoing, asyncio.run(room.send(outgoing))


def test_only_a_harnesss_own_session_id_is_taken_for_one(folder, new_stick):
    room = StickRoom(new_stick.open_room(folder.path), folder.path, PATIENCE_SECONDS)
    for number, session in enumerate(["harness:s1", "pid:41@Mon", "term:w0t1"]):
        new_stick.join(f"claude:{number}", harness_session_id=session)
    assert [member.harness_session for member in asyncio.run(room.roster()).members] == ["s1", None, None]


def test_a_room_is_named_by_its_declaration(repo, new_stick):
    repo.write("services/backend/.talking-stick/room.toml", 'name = "api"\n')
    repo.write("broken/.talking-stick/room.toml", "name = ")
    broken, api = new_stick.open_room(repo.path / "broken"), new_stick.open_room(repo.path / "services/backend")
    assert [room_of(repo.path, named=name) for name in ("api", "#api", "backend", "broken")] == [api, api, api, broken]


def test_a_declared_folder_of_a_linked_worktree_names_the_main_checkouts_room(repo, new_stick):
    repo.write("api/.talking-stick/room.toml", "")
    repo.write("web/a.py", "")
    repo.commit()
    tree = repo.path.parent / "tree"
    repo.git("worktree", "add", "-q", str(tree))
    api, _ = new_stick.open_room(repo.path / "api"), new_stick.open_room(repo.path / "web")
    assert [room_of(tree, named=str(tree / name)) for name in ("api", "web")] == [api, "local"]


@pytest.mark.parametrize("schema", [20, 21, 22])
def test_declared_rooms_count_before_room_ask_existed(repo, new_stick, schema):
    with new_stick.writing() as database:
        database.execute("UPDATE schema_migrations SET id = ? WHERE id > 5", (schema,))
    repo.write("api/.talking-stick/room.toml", "")
    top = new_stick.open_room(repo.path)
    assert (room_of(repo.path), room_of(repo.path, repo.path / "api")) == (top, "local")


def test_a_person_gets_a_message_since_only_agents_can_be_asked(folder, new_stick):
    person = "human:ana:chat:0a1b2c3d"
    new_stick.open_room(folder.path, person)
    _, _, receipt = send(new_stick, folder, person, "Why?")
    assert (receipt.parts, [message["to"] for message in new_stick.messages()]) == (1, [person])
    assert new_stick.members() == {person}


@pytest.mark.parametrize(
    "record",
    [("message_receipts", "delivered_at"), ("native_event_receipts", "acknowledged_at")],
    ids=["polled", "pushed"],
)
def test_a_note_is_read_once_its_recipient_has_every_part(folder, new_stick, record):
    new_stick.open_room(folder.path, CODEX, CLAUDE)
    room, outgoing, _ = send(new_stick, folder, CODEX, "one", "two")
    first, second = (message["seq"] for message in new_stick.messages())
    new_stick.receive(CODEX, first, *record)
    new_stick.receive(CLAUDE, second, *record)
    new_stick.receive(CODEX, second, "native_event_receipts", None)
    assert asyncio.run(room.responses([outgoing])) == {}
    new_stick.receive(CODEX, second, *record)
    response = asyncio.run(room.responses([outgoing]))[outgoing.id]
    assert (response.read_by, bool(response.read_at), response.replies) == (CODEX, True, ())


def test_a_send_says_when_nothing_can_wake_its_recipient(folder, new_stick):
    new_stick.open_room(folder.path, CODEX)
    new_stick.join(CLAUDE, wait_intent="active")
    receipts = [send(new_stick, folder, agent, "Why?")[2] for agent in (CODEX, CLAUDE)]
    assert [(each.reachable, each.parts) for each in receipts] == [(False, 1), (True, 1)]
