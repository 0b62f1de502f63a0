"""Archiving a session, and opening an archive for review."""

import asyncio
import os
import tempfile
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from itertools import count
from pathlib import Path
from typing import Any

from diffwalker.config import Settings
from diffwalker.context.tracker import read_context
from diffwalker.diffs.projection import Projection
from diffwalker.errors import CorruptStoreError, WalkError
from diffwalker.git import GitError
from diffwalker.moments import file_stamp, now_iso
from diffwalker.places import private_dir
from diffwalker.session.books import Books, NoSessionError
from diffwalker.session.failures import EXPECTED, explained
from diffwalker.session.site import Site
from diffwalker.store import archive
from diffwalker.store.blobs import Blobs, blob_name, flush
from diffwalker.store.directory import check_journal, check_ownership
from diffwalker.store.journal import Journal
from diffwalker.store.layout import Store, workspace_key
from diffwalker.store.notebook import Notebook
from diffwalker.watcher.projector import catch_up
from diffwalker.workspace.checkout import Checkout
from diffwalker.workspace.classify import PARTIAL_SUFFIX

_SUFFIXES = (".tar.gz", ".tgz")
_PROGRESS_ABOVE_FILES = 2000


def check_destination(site: Site, wanted: Path) -> None:
    if wanted.is_relative_to(site.store.path):
        raise WalkError(f"{wanted} is inside the store, which a reset deletes.", "Name a file somewhere else.")
    if not wanted.parent.is_dir():
        raise WalkError(f"There is no folder {wanted.parent} for the archive.", "Create it, or name another file.")


async def write_archive(site: Site, wanted: Path) -> Path:
    """Returns where it went: it never overwrites. A folder stands for a file in it, named after the workspace."""
    if wanted.is_dir():
        wanted /= f"{site.workspace.name}-{file_stamp().partition('.')[0]}.tar.gz"
    check_destination(site, wanted)
    if not check_ownership(site.store, site.workspace):
        raise NoSessionError(site)
    partial = wanted.with_name(f".{os.urandom(6).hex()}{PARTIAL_SUFFIX}")
    try:
        with tempfile.TemporaryDirectory(prefix="diffwalker-") as scratch, _hidden_from_git(partial):
            try:
                label, files = await _contents(site, Store(Path(scratch)))
                await asyncio.to_thread(archive.write, partial, label, files, _progress(site, len(files)))
                written = _put_in_place(site, partial, wanted)
            finally:
                partial.unlink(missing_ok=True)
    except EXPECTED as error:
        cause = (explained(error) or WalkError(str(error))).cause
        raise WalkError(
            f"Could not write the archive {wanted}, so nothing was reset. {cause}",
            "Name a file on a disk that has room and that you may write.",
        ) from error
    taken = "" if written == wanted else f" ({wanted.name} already exists)"
    raw = " The store is corrupt, so this is a raw copy of it." if label["raw"] else ""
    site.tell(f"Archived the session to {written}{taken}.{raw}")
    return written


async def keep_archive(site: Site) -> None:
    """What `keep_archives` asks for at a reset. The oldest go once the new one is verified."""
    folder = Path(private_dir("archives", workspace_key(site.workspace)))
    await write_archive(site, folder / f"{file_stamp()}.tar.gz")
    for old in sorted(folder.glob("*.tar.gz"))[: -site.settings.keep_archives]:
        old.unlink()


async def _contents(site: Site, snapshot: Store) -> tuple[dict[str, Any], list[tuple[str, Path]]]:
    store = site.store
    context = await asyncio.to_thread(read_context, site.registry, site.workspace, site.settings)
    label = {"workspace": str(site.workspace), "archived_at": now_iso(), "context": context.as_json()}
    label["context_label"] = context.label
    try:
        if (session := await asyncio.to_thread(check_journal, store, thorough=True)) is None:
            raise NoSessionError(site)
        await asyncio.to_thread(archive.snapshot_journal, store, snapshot.journal)
        journal = await Journal.open(snapshot)
        try:
            blobs = sorted(await journal.stored_digests())
            if damaged := await asyncio.to_thread(Blobs(store.blobs).damaged, blobs):
                raise CorruptStoreError(f"{len(damaged)} blobs are missing or damaged.")
            await _project(snapshot, store, journal)
        finally:
            await journal.close()
    except CorruptStoreError:
        return label | {"raw": True}, archive.files_below(store.path, store.path)
    files = [(store.manifest.name, store.manifest), (store.journal.name, snapshot.journal)]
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


def _progress(site: Site, files: int) -> archive.Progress:
    loop, shown = asyncio.get_running_loop(), -1

    def report(done: int, total: int) -> None:
        nonlocal shown
        step = 10 if files > _PROGRESS_ABOVE_FILES else 1000
        if (percent := 100 * done // total // step * step) > shown:
            shown = percent
            stage = "Archiving" if 2 * done <= total else "Verifying"
            loop.call_soon_threadsafe(site.tell, f"{stage} {files:,} files… {percent}%")

    return report


@contextmanager
def _hidden_from_git(path: Path) -> Iterator[None]:
    checkout = Checkout.around(path.parent)
    if checkout:
        checkout.exclude(path)
    try:
        yield
    finally:
        if checkout:
            checkout.stop_excluding(path)


def _put_in_place(site: Site, partial: Path, wanted: Path) -> Path:
    suffix = next((suffix for suffix in _SUFFIXES if wanted.name.endswith(suffix)), wanted.suffix)
    numbered = (wanted.with_name(f"{wanted.name.removesuffix(suffix)}-{number}{suffix}") for number in count(1))
    path = wanted
    while True:
        if not os.path.lexists(path):
            if path.is_relative_to(site.workspace):
                site.registry.claim_file(path)
                if checkout := Checkout.around(path.parent):
                    checkout.exclude(path)
            try:
                path.touch(exist_ok=False)  # Reserves the name, also where there are no hard links.
            except FileExistsError:
                continue
            os.replace(partial, path)
            flush(path.parent)
            return path
        path = next(numbered)


@asynccontextmanager
async def open_archive(path: Path, settings: Settings) -> AsyncIterator[tuple[Books, dict[str, Any]]]:
    """The books of a throwaway copy, and the archive's label."""
    if not path.is_file():
        raise WalkError(f"There is no archive {path}.", "`diffwalker watch archive --to FILE` writes one.")
    async with AsyncExitStack() as stack:
        store = Store(Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="diffwalker-"))))
        label = await asyncio.to_thread(archive.unpack, path, store, settings.max_store_bytes)
        notebook = await Notebook.open(store, None)
        stack.push_async_callback(notebook.close)
        journal = await Journal.open(store)
        stack.push_async_callback(journal.close)
        try:
            # Read it all once, so that a nonsensical row is refused here rather than met on the screen.
            session_id = (await journal.info()).session_id
            await asyncio.gather(journal.changes(), journal.baseline(), notebook.annotations(), notebook.drafts())
            await notebook.save_position({})
        except (ValueError, TypeError, AttributeError, OverflowError) as error:
            raise archive.BadArchiveError(path, f"its journal holds nonsense ({error})") from error
        yield Books(session_id, journal, notebook, None), label
