"""Sessions that are recorded once and kept between runs, so that a measure need not wait for a baseline."""

import hashlib
import os
import shutil
import sys
from pathlib import Path

from diffwalker.history import search_index
from diffwalker.recorder import projection
from diffwalker.store import blobs, directory, journal_writer, schema
from tools.benchmarks import long_feed, repositories
from tools.benchmarks.bench import CACHE

# A kept session is recorded anew when any of these changes.
_DECIDING_MODULES = (schema, projection, blobs, directory, journal_writer, search_index, repositories, long_feed)


def empty_session(bench, repository):
    """A baseline and no changes, to be resumed."""
    return _copy_of(f"empty-{repository.files}", bench, repository, fill=lambda store: None)


def long_session(bench, repository):
    """A baseline and 100,000 changes, to be resumed."""
    return _copy_of(f"long-{repository.files}", bench, repository, fill=long_feed.record)


def million_session(bench, repository):
    """A baseline and 1,000,000 changes, to be resumed."""
    session = long_session(bench, repository)
    long_feed.repeat(session.store)
    return session


def _copy_of(name, bench, repository, fill):
    kept = CACHE / f"session-{name}-{_edition()}"
    if not kept.exists():
        print(f"Recording the session {name}, which later runs reuse…", file=sys.stderr)
        for outdated in CACHE.glob(f"session-{name}-*"):
            shutil.rmtree(outdated)
        original = bench.new_session(repository)
        with original.writer():
            pass
        fill(original.store)
        original.store.path.rename(kept)
    session = bench.new_session(repository)
    shutil.copytree(kept, session.store.path)
    return session


def _edition():
    sources = b"".join(Path(module.__file__).read_bytes() for module in _DECIDING_MODULES)
    return hashlib.sha256(os.fsencode(CACHE) + sources).hexdigest()[:12]
