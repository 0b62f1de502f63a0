"""Upgrading a store of the first format: never from under its writer, and never half way."""

import json
import sqlite3
from contextlib import closing

import pytest

from tests.formats.test_released_formats import SAMPLES, unpack
from tests.session.conftest import any_saboteur, launcher, saboteur  # noqa: F401
from tests.session.faults import KILL
from tests.session.launched import LaunchedWorkspace
from tests.support import bodies

FIRST = SAMPLES[0]


@pytest.fixture
def shop(tmp_path, launcher):  # noqa: F811
    with LaunchedWorkspace(unpack(FIRST, tmp_path).path, launcher) as workspace:
        yield workspace


def journal_format(shop):
    return shop.rows("PRAGMA user_version")[0]["user_version"]


def is_whole(shop):
    then, now = json.loads((FIRST / "said.json").read_text())["log"], shop.json("log")
    same = [{key: new[key] for key in old} for old, new in zip(then, now, strict=True)] == then
    return same and len(shop.notes()) == 2 and shop.run("show", 1, "--before").out == "one\ntwo\nthree\n"


def test_a_store_is_neither_upgraded_nor_cleared_while_another_process_has_it_open(shop):
    with closing(sqlite3.connect(shop.store.journal)) as pane:
        pane.execute("SELECT * FROM watch_session").fetchall()
        assert "earlier release" in shop.refused("watch", "start")
        assert pane.execute("PRAGMA user_version").fetchall() == [(1,)]
    assert is_whole(shop)


def test_commands_that_start_together_all_get_the_upgraded_store(shop):
    commands = [shop.spawn("log", "--json") for _ in range(4)]
    assert [(command.wait(), len(command.out.splitlines())) for command in commands] == [(0, 6)] * 4


def test_a_kill_at_any_write_of_the_upgrade_loses_nothing(shop, saboteur):  # noqa: F811
    for at in range(1, 1000, 3):
        with saboteur.striking(shop.store.path, KILL, at):
            code = shop.run("log", expect=None).returncode
        if code == 0 or journal_format(shop) > 1:
            break
    assert at > 1 and is_whole(shop)


def test_loose_bodies_are_archived_and_forgotten_like_packed_ones(shop, tmp_path):
    assert "raw" not in shop.run("watch", "archive", "--to", tmp_path / "new.tar.gz").out.replace(str(tmp_path), "")
    shop.run("forget", "a.py")
    left = [bodies.body(shop.store, sha256) for sha256 in bodies.digests(shop.store)]
    assert b"alpha\nbeta\n" in left and not [body for body in left if b"three" in body]
