"""What any release stored opens whole."""

import json
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from diffwalker.store.directory import workspace_key
from tests.support.workspace import Workspace
from tools.format_sample import ORIGIN, VERSIONS

SAMPLES = sorted(path.parent for path in Path(__file__).parent.glob("*/said.json"))
each_sample = pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.name)


def unpack(sample, home):
    """The sample's data directory and workspace under `home`, with the paths that they name changed to match."""
    subprocess.run(["tar", "-xzf", sample / "store.tar.gz", "-C", home], check=True, capture_output=True)
    shop, old = Workspace(home / "shop"), ORIGIN / "shop"
    (shop.store.path.parent / workspace_key(old)).rename(shop.store.path)
    swaps = [(workspace_key(old), workspace_key(shop.path)), (str(ORIGIN), str(shop.path.parent))]
    for was, now in swaps:
        shop.store.manifest.write_text(shop.store.manifest.read_text().replace(was, now))
        for path in (home / "data").rglob("*.sqlite"):
            with closing(sqlite3.connect(path)) as database, database:
                columns = (
                    "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.type = 'table'"
                )
                for table, column in database.execute(columns).fetchall():
                    update = f"UPDATE {table} SET {column} = replace({column}, ?1, ?2) WHERE instr({column}, ?1)"
                    database.execute(update, (was, now))
    return shop


def without_new_keys(now, then):
    if isinstance(then, dict):
        return {key: without_new_keys(now[key], value) for key, value in then.items()}
    return [without_new_keys(*pair) for pair in zip(now, then, strict=True)] if isinstance(then, list) else now


def test_there_is_a_sample_of_today_s_formats():
    assert "-".join(map(str, VERSIONS)) in [sample.name for sample in SAMPLES]


@each_sample
def test_a_released_store_opens_whole_and_goes_on(sample, tmp_path, terminal):
    with unpack(sample, tmp_path) as shop:
        for command, records in json.loads((sample / "said.json").read_text()).items():
            assert without_new_keys(shop.json(command), records) == records
        assert shop.run("show", 1, "--before").out == "one\ntwo\nthree\n"
        assert [note["body"] for note in shop.json("inbox")] == ["Nobody has read this one."]
        screen = terminal(shop, "--resume").sees("6 changes", "Half a thought", "You asked.", "A ✓ <0xFF>.py")
        assert shop.edit("a.py", "later\n")["change_seq"] == 7
        screen.sees("7 changes")


@each_sample
def test_a_released_archive_opens_whole(sample, folder, terminal):
    screen = terminal(folder, "--open", sample / "archive.tar.gz").sees("6 changes", "· main", "b.py → c.py")
    screen.press("G", "w").sees("by claude", "+ TWO", "Why so loud?", "You asked.", "Half a thought")
    screen.press("2").sees("Shout the second line")
