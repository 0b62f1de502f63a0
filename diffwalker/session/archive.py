"""Archiving a session, and opening an archive for review."""

import asyncio
import os
import shutil
import sqlite3
import tempfile
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from itertools import chain, count
from pathlib import Path
from typing import Any

from diffwalker.config import Settings
from diffwalker.context.tracker import read_context
from diffwalker.errors import CorruptStoreError, WalkError
from diffwalker.git import GitError
from diffwalker.paths import private_dir
from diffwalker.recorder.projection import Projection, catch_up
from diffwalker.session.failures import explained
from diffwalker.session.session import ArchiveOrigin, NoSessionError, Session
from diffwalker.session.workspace import WorkspaceHandle
from diffwalker.store import archive
from diffwalker.store.blobs import Blobs, blob_name, flush
from diffwalker.store.directory import Store, check_journal, check_ownership, reporting_damage, workspace_key
from diffwalker.store.journal import Journal
from diffwalker.store.notes import NoteStore
from diffwalker.times import file_stamp, now_iso
from diffwalker.workspace.checkout import Checkout
from diffwalker.workspace.classify import PARTIAL_SUFFIX

_SUFFIXES = (".tar.gz", ".tgz")
_PROGRESS_SECONDS = 0.5


def check_destination(handle: WorkspaceHandle, wanted: Path) -> None:
    if wanted.is_relative_to(handle.store.path):
        raise WalkError(f"{wanted} is inside the store, which a reset deletes.", "Name a file somewhere else.")
    if not wanted.parent.is_dir():
        raise WalkError(f"There is no folder {wanted.parent} for the archive.", "Create it, or name another file.")


async def archive_session(handle: WorkspaceHandle, wanted: Path) -> Path:
    """Archive the session as it stands, while recording goes on. Returns where the archive went."""
    async with handle.session_lock():
        return await write_archive(handle, wanted)


async def write_archive(handle: WorkspaceHandle, wanted: Path) -> Path:
    """Returns where it went: it never overwrites. A folder stands for a file in it, named after the workspace.

    Call this holding the session lock, which keeps a reset from taking the store away meanwhile.
    """
    if os.path.isdir(wanted):
        wanted /= f"{handle.workspace.name}-{file_stamp().partition('.')[0]}.tar.gz"
    check_destination(handle, wanted)
    if not check_ownership(handle.store, handle.workspace):
        raise NoSessionError(handle)
    try:
        with _scratch(handle) as scratch, _workbench(handle, wanted.parent) as bench:
            label, files = await _contents(handle, Store(scratch))
            with _progress(handle, len(files)) as progress:
                await asyncio.to_thread(archive.write, bench / "archive", label, files, progress)
            written = _put_in_place(handle, bench / "archive", wanted)
    except (OSError, sqlite3.Error, archive.BadArchiveError) as error:
        cause = (explained(error) or WalkError(str(error))).cause
        raise WalkError(
            f"Could not write the archive {wanted}, so nothing was reset. {cause}",
            "Name a file that you may write, on a disk with room. TMPDIR needs some too.",
        ) from error
    taken = "" if written == wanted else f" ({wanted.name} already exists)"
    raw = " The store is corrupt, so this is a raw copy of it." if label["raw"] else ""
    handle.notify(f"Archived the session to {written}{taken}.{raw}")
    return written


async def keep_archive(handle: WorkspaceHandle) -> None:
    """What `keep_archives` asks for at a reset. The oldest go once the new one is verified."""
    folder = Path(private_dir("archives", workspace_key(handle.workspace)))
    await write_archive(handle, folder / f"{file_stamp()}.tar.gz")
    for old in sorted(folder.glob("*.tar.gz"))[: -handle.settings.keep_archives]:
        old.unlink()


async def _contents(handle: WorkspaceHandle, snapshot: Store) -> tuple[dict[str, Any], list[tuple[str, Path]]]:
    store = handle.store
    context = await asyncio.to_thread(read_context, handle.registry, handle.workspace, handle.settings)
    label = {"workspace": str(handle.workspace), "archived_at": now_iso(), "context": context.as_json()}
    label["context_label"] = context.label
    try:
        if (session := await asyncio.to_thread(check_journal, store, thorough=True)) is None:
            raise NoSessionError(handle)
        await asyncio.to_thread(archive.snapshot_journal, store, snapshot.journal)
        journal = await Journal.open(snapshot)
        try:
            with reporting_damage(store):
                blobs = sorted(await journal.stored_digests())
                if not (damaged := await asyncio.to_thread(Blobs(store.blobs).damaged, blobs)):
                    await _project(snapshot, store, journal)
        finally:
            await journal.close()
    except CorruptStoreError:
        return label | {"raw": True}, archive.files_below(store.path, store.path)
    files = [(store.manifest.name, store.manifest), (store.journal.name, snapshot.journal)]
    if damaged:
        return label | {"raw": True}, files + archive.files_below(store.blobs, store.path)
    files += [(f"blobs/{blob_name(digest)}", store.blobs / blob_name(digest)) for digest in blobs]
    files += archive.files_below(snapshot.projection, snapshot.path)
    return label | {"raw": False, "session_id": session.session_id}, files


async def _project(snapshot: Store, store: Store, journal: Journal) -> None:
    """Built from the snapshot, since the live one may be behind, damaged or changing."""
    projection = Projection(snapshot.projection, Blobs(store.blobs))
    try:
        await catch_up(projection, journal)
    except GitError:
        projection.discard()  # The archive is whole without it.
    finally:
        await asyncio.to_thread(projection.abandon)


@contextmanager
def _progress(handle: WorkspaceHandle, files: int) -> Iterator[archive.Progress]:
    """For the thread that writes. It also ends that thread once nobody waits for it, as after Ctrl+C."""
    loop, told_at, wanted = asyncio.get_running_loop(), time.monotonic(), True
    handle.notify(f"Archiving {files:,} files…", progress=True)

    def report(done: int, total: int) -> None:
        nonlocal told_at
        if not wanted:
            raise InterruptedError
        if time.monotonic() - told_at >= _PROGRESS_SECONDS:
            told_at = time.monotonic()
            stage = "Archiving" if 2 * done <= total else "Verifying"
            loop.call_soon_threadsafe(handle.notify, f"{stage} {files:,} files… {100 * done // total}%", True)

    try:
        yield report
    finally:
        wanted = False


@contextmanager
def _scratch(handle: WorkspaceHandle) -> Iterator[Path]:
    """A store is archived by one process at a time, so a folder of this name is what a killed one left."""
    prefix = f"diffwalker-{workspace_key(handle.store.path)}-"
    for left in Path(tempfile.gettempdir()).glob(f"{prefix}*"):
        shutil.rmtree(left, ignore_errors=True)
    with tempfile.TemporaryDirectory(prefix=prefix, ignore_cleanup_errors=True) as scratch:
        yield Path(scratch)


@contextmanager
def _workbench(handle: WorkspaceHandle, folder: Path) -> Iterator[Path]:
    """Where the archive is until it is verified: on its destination's disk, unseen by git and by the feed."""
    bench = folder / f".{workspace_key(handle.store.path)}{PARTIAL_SUFFIX}"
    shutil.rmtree(bench, ignore_errors=True)
    if folder.is_relative_to(handle.workspace):
        handle.registry.claim_file(bench)
    bench.mkdir(mode=0o700)
    try:
        (bench / ".gitignore").write_text("*\n")
        yield bench
    finally:
        shutil.rmtree(bench, ignore_errors=True)


def _put_in_place(handle: WorkspaceHandle, partial: Path, wanted: Path) -> Path:
    suffix = next((suffix for suffix in _SUFFIXES if wanted.name.endswith(suffix)), wanted.suffix)
    numbered = (wanted.with_name(f"{wanted.name.removesuffix(suffix)}-{number}{suffix}") for number in count(1))
    names = chain([wanted], numbered)
    while True:
        if os.path.lexists(path := next(names)):
            continue
        if path.is_relative_to(handle.workspace):
            handle.registry.claim_file(path)
            if checkout := Checkout.around(path.parent):
                checkout.exclude(path)
        with suppress(FileExistsError):
            try:
                os.link(partial, path)
            except OSError:  # Some filesystems have no hard links. Reserve the name first, then.
                path.touch(exist_ok=False)
                os.replace(partial, path)
            flush(path.parent)
            return path


@asynccontextmanager
async def open_archive(path: Path, settings: Settings) -> AsyncIterator[Session]:
    """The session in an archive, read from a throwaway copy."""
    if not path.is_file():
        raise WalkError(f"There is no archive {path}.", "`diffwalker watch archive --to FILE` writes one.")
    async with AsyncExitStack() as stack:
        store = Store(Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="diffwalker-"))))
        label = await asyncio.to_thread(archive.unpack, path, store, settings.max_store_bytes)
        note_store = await NoteStore.open(store, None)
        stack.push_async_callback(note_store.close)
        journal = await Journal.open(store)
        stack.push_async_callback(journal.close)
        try:
            # Read it all once, so that a nonsensical row is refused here rather than met on the screen.
            session_id = (await journal.info()).session_id
            await asyncio.gather(journal.changes(), journal.baseline(), note_store.annotations(), note_store.reviewed())
        except (ValueError, TypeError, AttributeError, OverflowError, sqlite3.Error) as error:
            raise archive.BadArchiveError(path, f"its journal holds nonsense ({error})") from error
        origin = ArchiveOrigin(path, label["workspace"], label["context_label"])
        yield Session(session_id, journal, note_store, settings, origin)
