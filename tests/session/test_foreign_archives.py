"""Opening an archive that is damaged or was built to mislead."""

import asyncio
import gzip
import io
import json
import os
import random
import tarfile
import tempfile
import tracemalloc
from pathlib import Path

import pytest

from diffwalker.base.errors import WalkError
from diffwalker.base.settings import Settings
from diffwalker.lifecycle.archive import open_archive
from diffwalker.store import archive as archive_format
from diffwalker.store.blobs import BODIES_PATH
from tests.session.launched import execute


@pytest.fixture
def sound(repo, tmp_path, monkeypatch):
    """The members of a real archive, by name."""
    repo.session()
    repo.note("A note.")
    repo.run("watch", "archive", "--to", tmp_path / "sound.tar.gz")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
    with tarfile.open(tmp_path / "sound.tar.gz") as tar:
        return {member.name: tar.extractfile(member).read() for member in tar}


@pytest.fixture
def opening(tmp_path):
    """Opens some bytes as an archive. Returns the refusal, or else the files that were unpacked."""

    async def review(settings):
        async with open_archive(tmp_path / "foreign.tar.gz", settings) as opened:
            for change in await opened.journal.changes():
                opened.journal.blobs.read(change.after)
            return {path.name for path in opened.journal.store.path.iterdir()}

    def attempt(content, **settings):
        (tmp_path / "foreign.tar.gz").write_bytes(content)
        try:
            return asyncio.run(review(Settings(**settings)))
        except WalkError as refusal:
            assert refusal.remedy
            return refusal.cause
        finally:
            assert not os.listdir(tmp_path / "scratch") and not (tmp_path / "escaped").exists()

    return attempt


def header(name, **fields):
    member = tarfile.TarInfo(name)
    for field, value in fields.items():
        setattr(member, field, value)
    return member


def as_tar(members, *extra):
    output = io.BytesIO()
    with tarfile.open(fileobj=output, mode="w") as tar:
        for member in extra:
            tar.addfile(member, io.BytesIO(bytes(member.size)))
        for name, content in members.items():
            tar.addfile(header(name, size=len(content)), io.BytesIO(content))
    return output.getvalue()


def packed(members, *extra):
    return gzip.compress(as_tar(members, *extra), 1)


def test_members_that_lead_elsewhere_are_refused(sound, opening, tmp_path):
    for name in ("../../escaped", f"{tmp_path}/escaped", "blobs/../../../escaped"):
        assert "leads out of it" in opening(packed(sound | {name: b"text"}))
    for kind in (tarfile.SYMTYPE, tarfile.LNKTYPE, tarfile.FIFOTYPE, tarfile.CHRTYPE):
        assert "not a plain file" in opening(packed(sound, header("blobs", type=kind, linkname=str(tmp_path))))


def test_the_projection_and_its_git_configuration_are_never_unpacked(sound, opening, tmp_path):
    configuration = f"[core]\n\tfsmonitor = touch {tmp_path}/escaped\n".encode()
    planted = dict.fromkeys(("projection.git/config", ".git/config", ".gitconfig", "watch.sqlite-wal"), configuration)
    assert opening(packed(sound | planted)) <= {"blobs", "watch.sqlite", "watch.sqlite-wal", "watch.sqlite-shm"}


def test_an_archive_that_unpacks_without_bound_is_refused_in_little_memory(sound, opening, monkeypatch):
    large = packed(sound, header("watch.sqlite", size=20_000_000))
    long_name = packed(sound, header("n" * 20_000_000))
    many = gzip.compress(header("d", type=tarfile.DIRTYPE).tobuf() * 10_000, 1)
    monkeypatch.setattr(archive_format, "MAX_MEMBERS", 9_000)
    tracemalloc.start()
    try:
        assert "unpacks to more than" in opening(large, max_store_bytes=10_000_000)
        assert "impossibly long" in opening(long_name)
        assert "more than 9,000 members" in opening(many)
        assert tracemalloc.get_traced_memory()[1] < 2_000_000
    finally:
        tracemalloc.stop()


def test_a_missing_or_altered_part_is_refused(sound, opening):
    label = json.loads(sound["archive.json"])

    def without(name):
        return packed({other: content for other, content in sound.items() if other != name})

    def labelled(**fields):
        return packed(sound | {"archive.json": json.dumps(label | fields).encode()})

    assert "is corrupt" in opening(packed(sound | {BODIES_PATH: b"altered"}))
    assert "body that is not there" in opening(without(BODIES_PATH))
    assert "it lacks" in opening(without("archive.json")) and "it lacks" in opening(without("watch.sqlite"))
    assert "has format 99" in opening(labelled(format=99))
    assert "names no format" in opening(labelled(format="1"))
    assert "does not say" in opening(labelled(workspace=["a list"]))
    for content in (b"", b"not gzip", gzip.compress(b"not tar"), packed(sound)[:-5]):
        assert "not a sound diffwalker archive" in opening(content)


TAMPERING = {
    "CREATE TRIGGER t AFTER DELETE ON drafts BEGIN DELETE FROM turns; END": "does not have our tables",
    "CREATE VIEW v AS SELECT 1": "does not have our tables",
    "PRAGMA user_version = 99": "has format 99",
    "UPDATE file_changes SET kind = 'exploded'": "nonsense in file_changes.kind",
    "UPDATE file_changes SET lines_added = 'many'": "nonsense in file_changes.lines_added",
    "UPDATE change_batches SET head_move = x'ff'": "nonsense in change_batches.head_move",
    "UPDATE file_changes SET after_version_id = '../../escaped:1'": "contradict",
    "UPDATE file_changes SET before_version_id = NULL, after_version_id = NULL": "contradict",
    "UPDATE file_changes SET path = CAST(x'ff' AS TEXT)": "nonsense",
    "UPDATE annotations SET created_at = 'yesterday'": "nonsense",
    "DELETE FROM watch_session": "nonsense",
}


def test_a_journal_that_we_could_not_have_written_is_refused(sound, opening, tmp_path):
    for statement, refusal in TAMPERING.items():
        (journal := tmp_path / "tampered.sqlite").write_bytes(sound["watch.sqlite"])
        execute(journal, statement)
        assert refusal in opening(packed(sound | {"watch.sqlite": journal.read_bytes()})), statement


TAMPERING_WITH_BODIES = {
    "CREATE VIEW v AS SELECT 1": "does not have our tables",
    "PRAGMA user_version = 99": "has format 99",
    "UPDATE bodies SET size = 1 << 40": "too large to unpack",
    "UPDATE bodies SET data = 'text'": "nonsense",
    "UPDATE bodies SET size = size - 1": "does not match its hash",
    "UPDATE bodies SET data = (SELECT min(data) FROM bodies)": "does not match its hash",
    "UPDATE bodies SET base = sha256": "does not match its hash",
    "DELETE FROM bodies": "not there",
}


def test_bodies_that_we_could_not_have_written_are_refused(sound, opening, tmp_path):
    for statement, refusal in TAMPERING_WITH_BODIES.items():
        (bodies := tmp_path / "tampered.sqlite").write_bytes(sound[BODIES_PATH])
        execute(bodies, statement)
        assert refusal in opening(packed(sound | {BODIES_PATH: bodies.read_bytes()})), statement


def test_a_loose_body_of_the_first_format_is_checked_too(opening, tmp_path, monkeypatch):
    (tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
    with tarfile.open(Path(__file__).parents[1] / "formats/1-1-1-1/archive.tar.gz") as tar:
        members = {member.name: tar.extractfile(member).read() for member in tar}
    loose = next(name for name in members if name.startswith("blobs/"))
    assert "does not match its hash" in opening(packed(members | {loose: b"altered"}))


def test_random_damage_at_every_layer_is_opened_or_refused_and_never_a_crash(sound, opening):
    choice, whole, outcomes = random.Random(7), as_tar(sound), set()

    def damaged(content):
        spots = [at for at, byte in enumerate(content) if byte]  # Most of a tar and of a small journal is zeros.
        while True:
            changed = bytearray(content)
            for at in choice.sample(spots, choice.randint(1, 4)):
                changed[at] = choice.randrange(256)
            yield bytes(changed)

    def with_odd_header():
        """The checksum is right, so that the damage is not turned away at the door."""
        kind = choice.choice([tarfile.XHDTYPE, tarfile.XGLTYPE, tarfile.GNUTYPE_LONGNAME, tarfile.GNUTYPE_SPARSE])
        key = choice.choice(["size", "path", "GNU.sparse.map", "GNU.sparse.size", "hdrcharset", "mtime"])
        record = f" {key}={choice.choice(['-1', '9' * 30, '', '1,x', 'nan', chr(0)])}\n".encode()
        record = b"%02d%b" % (len(record) + 2, record)
        size = choice.choice([len(record), len(record), 0, 2**33, -1])
        return header("odd", type=kind, size=size).tobuf(tarfile.GNU_FORMAT) + record.ljust(512, b"\0") + whole

    compressed, tars = damaged(packed(sound)), damaged(whole)
    journals, labels = damaged(sound["watch.sqlite"]), damaged(sound["archive.json"])
    bodies = damaged(sound[BODIES_PATH])
    for _ in range(40):
        for content in (
            next(compressed),
            gzip.compress(next(tars), 1),
            gzip.compress(with_odd_header(), 1),
            packed(sound | {"watch.sqlite": next(journals)}),
            packed(sound | {"archive.json": next(labels)}),
            packed(sound | {BODIES_PATH: next(bodies)}),
        ):
            outcomes.add(type(opening(content)))
    assert outcomes == {set, str}
