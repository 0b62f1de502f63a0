"""Packed bodies: how little room they take, and that every one comes back as it went in."""

import hashlib
import random
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from diffwalker.base.errors import WalkError
from diffwalker.model.changes import REGULAR, Version
from diffwalker.store.blob_writer import BlobWriter
from diffwalker.store.blobs import Blobs, blob_name
from diffwalker.store.directory import Store
from tests.support import bodies


@pytest.fixture
def store(tmp_path):
    (tmp_path / "store/blobs").mkdir(parents=True)
    return Store(tmp_path / "store")


@pytest.fixture
def writer(store):
    with closing(BlobWriter(store, 10**9)) as opened:
        yield opened


def version(body):
    return Version(hashlib.sha256(body).hexdigest(), len(body), REGULAR, "source", "stored")


def save(writer, contents, previous=None):
    """Store each content as the next version of one file."""
    versions = []
    for body in contents:
        with closing(writer.staging()) as staging:
            staging.put(version(body).sha256, body, previous)
            staging.commit([version(body).sha256])
        previous = version(body)
        versions.append(previous)
    return versions


def text(size, seed=0):
    return random.Random(seed).randbytes(size // 2).hex("\n", 30).encode()


def appended(body, times):
    return [body + b"".join(b"line %d\n" % line for line in range(lines)) for lines in range(times)]


def test_appending_to_a_large_file_costs_about_what_was_appended(store, writer):
    first, *later = appended(text(5_000_000), 7)
    versions = save(writer, [first])
    versions += save(writer, later, versions[0])
    blobs = Blobs(store.blobs)
    assert [blobs.read(each) for each in versions] == [first, *later]
    assert max(len(blobs.chain(each.sha256)[0].data) for each in versions[1:]) < 1000


def test_chains_stay_short_with_only_one_whole_copy(store, writer):
    contents = appended(text(20_000), 300)
    versions, blobs = save(writer, contents), Blobs(store.blobs)
    assert [blobs.read(each) for each in versions] == contents
    chains = [blobs.chain(each.sha256) for each in versions]
    assert max(map(len, chains)) == 13
    assert {chain[-1].sha256.hex() for chain in chains} == {versions[0].sha256}


def test_any_sequence_of_contents_comes_back(store, writer):
    chance, contents = random.Random(1), [b""]
    for _ in range(200):
        last, cut = contents[-1], chance.randrange(2000)
        edited = last[:cut] + chance.randbytes(5) + last[cut:]
        others = [b"", last[:7], chance.randbytes(cut), chance.choice(contents), b"\x37\xa4\x30\xec" + last]
        contents.append(edited if chance.random() < 0.7 else chance.choice(others))
    blobs = Blobs(store.blobs)
    assert [blobs.read(each) for each in save(writer, contents)] == contents


def test_only_committed_bodies_enter_the_store(store, writer):
    early, final = text(3_000_000), b"final"
    with closing(writer.staging()) as staging:
        for body in (early, final):
            staging.put(version(body).sha256, body)
        staging.commit([version(final).sha256])
    assert bodies.digests(store) == {version(final).sha256}
    assert store.size() < 100_000


def test_a_large_batch_takes_little_memory_and_lets_a_small_one_through(store, writer, monkeypatch):
    write, halfway, go_on = writer.write, threading.Event(), threading.Event()

    def write_then_wait(packed):
        write(packed)
        if len(packed) > 1:
            halfway.set()
            assert go_on.wait(30)

    def large_batch():
        with closing(writer.staging()) as staging:
            digests = []
            for seed in range(500):
                body = random.Random(seed).randbytes(40_000)
                digests.append(version(body).sha256)
                staging.put(digests[-1], body)
            staging.commit(digests)

    monkeypatch.setattr(writer, "write", write_then_wait)
    tracemalloc.start()
    try:
        with ThreadPoolExecutor() as threads:
            large = threads.submit(large_batch)
            assert halfway.wait(30)
            (small,) = save(writer, [b"small"])
            assert Blobs(store.blobs).read(small) == b"small" and len(bodies.digests(store)) < 100
            go_on.set()
            large.result()
        assert tracemalloc.get_traced_memory()[1] < 5_000_000
    finally:
        tracemalloc.stop()
    assert len(bodies.digests(store)) == 501


@pytest.mark.parametrize("spoil", [bodies.damage, bodies.lose])
def test_a_spoilt_body_is_never_returned_and_is_mended_when_seen_again(store, writer, spoil):
    contents = appended(text(2000), 3)
    first, second = save(writer, contents[:2])
    spoil(store, first.sha256)
    blobs = Blobs(store.blobs)
    with pytest.raises(WalkError, match="is damaged"):
        blobs.read(second)
    assert blobs.damaged([first.sha256, second.sha256]) == [first.sha256, second.sha256]

    (third,) = save(writer, contents[2:], second)
    assert blobs.read(third) == contents[2]
    save(writer, contents[:1], third)
    assert [blobs.read(first), blobs.read(second)] == contents[:2]


def test_removing_bodies_erases_them_and_keeps_those_that_were_packed_against_them(store, writer):
    secret = random.Random(2).randbytes(64)  # It does not compress, so it can be searched for.
    shared = random.Random(3).randbytes(5000)
    contents = [shared + secret, *appended(shared, 20)]
    first, *others = save(writer, contents)
    assert any(secret in path.read_bytes() for path in store.blobs.iterdir())
    blobs = Blobs(store.blobs)

    assert blobs.remove_all_but({each.sha256 for each in others})[0] == 1

    assert not any(secret in path.read_bytes() for path in store.blobs.iterdir())
    assert [blobs.read(each) for each in others] == contents[1:]
    with pytest.raises(WalkError, match="is missing"):
        blobs.read(first)


def test_a_copy_holds_the_named_bodies_and_no_others(store, writer, tmp_path):
    contents = appended(text(2000), 4)
    loose = store.blobs / blob_name(version(b"loose").sha256)
    loose.parent.mkdir()
    loose.write_bytes(b"loose")
    wanted = [*save(writer, contents)[1:], version(b"loose")]
    (tmp_path / "copy").mkdir()

    Blobs(store.blobs).copy_to(tmp_path / "copy", {each.sha256 for each in wanted})

    copy = Blobs(tmp_path / "copy")
    assert copy.digests() == {each.sha256 for each in wanted}
    assert [copy.read(each) for each in wanted] == [*contents[1:], b"loose"]


def test_the_limit_counts_every_file_of_the_store(store):
    with closing(BlobWriter(store, 1_000_000)) as writer:
        save(writer, [text(1000)])
        store.projection.mkdir()
        (store.projection / "pack").write_bytes(bytes(1_000_000))
        with pytest.raises(WalkError, match="max_store_bytes"):
            save(writer, [text(1000, seed=1)])
