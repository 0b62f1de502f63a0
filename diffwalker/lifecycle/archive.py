"""Archiving a session, with a warning of the credentials in it, and opening an archive for review."""

import asyncio
import logging
import os
import re
import shutil
import sqlite3
import tempfile
import time
from collections.abc import AsyncIterator, Collection, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from diffwalker.base.disk import flush
from diffwalker.base.errors import CorruptStoreError, WalkError
from diffwalker.base.explain_errors import in_words
from diffwalker.base.paths import private_dir
from diffwalker.base.settings import Settings
from diffwalker.base.tasks import run_to_end
from diffwalker.base.text import count, some_of
from diffwalker.base.times import file_stamp, now_iso
from diffwalker.content.secrets import holds_secret
from diffwalker.context.tracker import read_context
from diffwalker.files.classify import PARTIAL_SUFFIX
from diffwalker.git.checkout import Checkout
from diffwalker.git.runner import GitError
from diffwalker.notes.threads import Threads
from diffwalker.recorder.projection import Projection
from diffwalker.session.session import ArchiveOrigin, NoSessionError, Session
from diffwalker.store import archive
from diffwalker.store.blobs import BODIES_PATH, UNREADABLE, Blobs, UnreachableBodyError
from diffwalker.store.directory import Store, check_journal, check_ownership, reporting_damage, workspace_key
from diffwalker.store.forgetting import stored_versions
from diffwalker.store.journal import Journal
from diffwalker.store.marks import MarkStore
from diffwalker.store.notes import NoteStore
from diffwalker.workspace.workspace import Workspace

log = logging.getLogger(__name__)

_SUFFIXES = (".tar.gz", ".tgz")
_PROGRESS_SECONDS = 0.5
_NAMED_PATHS = 50
_SEARCHED_BYTES = 1024 * 1024
_CREDENTIAL_NAMES = re.compile(
    r"""(^|/)(
        \.env(\.[^/]*)? | [^/]*\.env | \.envrc | \.dev\.vars
        | [^/]*\.(pem|key|p8|p12|pfx|ppk|jks|keystore|kdbx|ovpn|tfvars|tfstate(\.backup)?)
        | id_(rsa|dsa|ecdsa|ed25519)(_[^/.]*)?
        | [._]netrc | \.(npmrc|pypirc|pgpass|htpasswd|git-credentials|s3cfg) | kubeconfig
        | \.docker/config\.json | \.kube/config
        | \.?(credentials|secrets?)(\.(json|ya?ml|toml|ini|cfg|conf|txt|xml|properties))?
        | (service[-_]?account|client[-_]secret)[^/]*\.json
    )$""",
    re.VERBOSE | re.IGNORECASE,
)
_TEMPLATE_NAMES = re.compile(r"[._-](example|sample|template|dist)([._-][^/]*)?$", re.IGNORECASE)


def check_destination(handle: Workspace, wanted: Path) -> None:
    """Refuse a place where an archive cannot go. Blocking."""
    if wanted.is_relative_to(handle.store.path):
        raise WalkError(f"{wanted} is inside the store, which a reset deletes.", "Name a file somewhere else.")
    if not wanted.parent.is_dir():
        raise WalkError(f"There is no folder {wanted.parent} for the archive.", "Create it, or name another file.")


async def archive_session(handle: Workspace, wanted: Path) -> Path:
    """Archive the session as it stands, while recording goes on. Returns where the archive went."""
    async with handle.session_lock():
        return await write_archive(handle, wanted)


async def write_archive(handle: Workspace, wanted: Path) -> Path:
    """Write an archive, and return where it went: it never overwrites. Given a folder, it names the file itself.

    Call this holding the session lock, which keeps a reset from taking the store away meanwhile.
    """
    job = _Archiving(handle, asyncio.get_running_loop())
    return await run_to_end(asyncio.to_thread(job.run, wanted), job.cancel)


async def keep_archive(handle: Workspace) -> None:
    """Write the archive that `keep_archives` asks for at a reset. The oldest go once the new one is verified."""

    def remove_oldest() -> None:
        for old in sorted(folder.glob("*.tar.gz"))[: -handle.settings.keep_archives]:
            old.unlink()

    folder = Path(await asyncio.to_thread(private_dir, "archives", workspace_key(handle.workspace)))
    await write_archive(handle, folder / f"{file_stamp()}.tar.gz")
    await asyncio.to_thread(remove_oldest)


class _Archiving:
    """The writing of one archive. `run` blocks, and sends its notices to the loop."""

    def __init__(self, handle: Workspace, loop: asyncio.AbstractEventLoop) -> None:
        self._handle = handle
        self._loop = loop
        self._told_at = time.monotonic()
        self._cancelled = False
        self._projection: Projection | None = None

    def cancel(self) -> None:
        self._cancelled = True
        if self._projection:
            self._projection.interrupt()

    def run(self, wanted: Path) -> Path:
        handle = self._handle
        if os.path.isdir(wanted):
            wanted /= f"{handle.workspace.name}-{file_stamp().partition('.')[0]}.tar.gz"
        check_destination(handle, wanted)
        if not check_ownership(handle.store, handle.workspace):
            raise NoSessionError(handle)
        try:
            with _scratch(handle) as scratch, _partial_folder(handle, wanted.parent) as partial:
                label, files = self._contents(Store(scratch))
                archive.write(partial / "archive", label, files, self._progress)
                written = _put_in_place(handle, partial / "archive", wanted)
        except (*UNREADABLE, UnreachableBodyError, archive.BadArchiveError) as error:
            cause = in_words(error).cause
            raise WalkError(
                f"Could not write the archive {wanted}, so nothing was reset. {cause}",
                "Name a file that you may write, on a disk with room. TMPDIR needs some too.",
            ) from error
        taken = "" if written == wanted else f" ({wanted.name} already exists)"
        raw = " The store is corrupt, so this is a raw copy of it." if label["raw"] else ""
        self._notify(f"Archived the session to {written}{taken}.{raw}")
        return written

    def _contents(self, snapshot: Store) -> tuple[dict[str, Any], list[tuple[str, Path]]]:
        """The archive's label, and its members with the files to fill them from."""
        handle, store = self._handle, self._handle.store
        context = read_context(handle.registry, handle.workspace, handle.settings)
        label = {"workspace": str(handle.workspace), "archived_at": now_iso(), "context": context.as_json()}
        label["context_label"] = context.label
        try:
            if (session := check_journal(store, thorough=True)) is None:
                raise NoSessionError(handle)
            with reporting_damage(store):
                is_whole = self._take_snapshot(snapshot)
        except CorruptStoreError as error:
            log.warning("The archive will be a raw copy: %s", error)
            return label | {"raw": True}, archive.files_below(store.path, store.path)
        files = [(store.manifest.name, store.manifest), (store.journal.name, snapshot.journal)]
        if not is_whole:
            return label | {"raw": True}, files + archive.files_below(store.blobs, store.path)
        files.append((BODIES_PATH, snapshot.path / BODIES_PATH))
        files += archive.files_below(snapshot.projection, snapshot.path)
        return label | {"raw": False, "session_id": session.session_id}, files

    def _take_snapshot(self, snapshot: Store) -> bool:
        """Copy the journal and the bodies that it names, and build their projection. False if a body is damaged."""
        store = self._handle.store
        self._notify("Archiving the session…", progress=True)
        digests = archive.snapshot_journal(store, snapshot.journal)
        with closing(Blobs(store.blobs)) as blobs:
            damaged, with_secrets = False, set()
            for done, sha256 in enumerate(digests):
                self._progress("Checking the stored versions", done, len(digests))
                try:
                    if _holds_credential(blobs.read_by_hash(sha256)):
                        with_secrets.add(sha256)
                except UnreachableBodyError:
                    raise  # A raw copy cannot be opened, and a reset would follow it.
                except WalkError as error:
                    log.warning("The archive will be a raw copy: %s", error)
                    damaged = True
            if suspects := _credential_like(snapshot, with_secrets):
                self._notify(_credentials_warning(suspects))
            if damaged:
                return False
            snapshot.blobs.mkdir()
            blobs.copy_to(snapshot.blobs, digests)
            # Built anew, since the store's own may be behind, damaged or changing.
            self._projection = Projection(snapshot.projection, blobs)
            try:
                self._progress("Building the git history", 0, 1)
                self._projection.update(snapshot.journal)
            except GitError as error:
                log.warning("The archive will have no projection, and is whole without it: %s", error)
                self._projection.discard()
        return True

    def _progress(self, stage: str, done: int, total: int) -> None:
        if self._cancelled:
            raise InterruptedError
        if time.monotonic() - self._told_at >= _PROGRESS_SECONDS:
            self._told_at = time.monotonic()
            self._notify(f"{stage}… {min(100 * done // max(total, 1), 100)}%", progress=True)

    def _notify(self, text: str, progress: bool = False) -> None:
        self._loop.call_soon_threadsafe(self._handle.notify, text, progress)


def has_credential_name(path: str) -> bool:
    return bool(_CREDENTIAL_NAMES.search(path)) and not _TEMPLATE_NAMES.search(path)


def _holds_credential(body: bytes) -> bool:
    """Whether a body has a private key or a provider's token in it. Very large ones are not searched."""
    return len(body) <= _SEARCHED_BYTES and holds_secret(body.decode(errors="replace"))


def _credential_like(store: Store, with_secrets: Collection[str]) -> list[str]:
    """The paths with a stored body, now or earlier, that have such a name or one of these hashes. Blocking."""
    found = {path for path, sha256 in stored_versions(store) if sha256 in with_secrets or has_credential_name(path)}
    return sorted(found)


def _credentials_warning(paths: Sequence[str]) -> str:
    return (
        f"Warning: the archive includes {count(len(paths), 'file')} that may hold credentials: "
        f"{some_of(paths, _NAMED_PATHS)}. "
        "Before you share one, run `diffwalker forget PATH` and archive again."
    )


@contextmanager
def _scratch(handle: Workspace) -> Iterator[Path]:
    """A temporary folder. One process at a time archives a store, so another of this name is a killed one's."""
    prefix = f"diffwalker-{workspace_key(handle.store.path)}-"
    for left in Path(tempfile.gettempdir()).glob(f"{prefix}*"):
        shutil.rmtree(left, ignore_errors=True)
    with tempfile.TemporaryDirectory(prefix=prefix, ignore_cleanup_errors=True) as scratch:
        yield Path(scratch)


@contextmanager
def _partial_folder(handle: Workspace, folder: Path) -> Iterator[Path]:
    """Where the archive is until it is verified: on its destination's disk, unseen by git and by the feed."""
    partial = folder / f".{workspace_key(handle.store.path)}{PARTIAL_SUFFIX}"
    shutil.rmtree(partial, ignore_errors=True)
    if folder.is_relative_to(handle.workspace):
        handle.registry.claim_file(partial)
    partial.mkdir(mode=0o700)
    try:
        (partial / ".gitignore").write_text("*\n")
        yield partial
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def _put_in_place(handle: Workspace, partial: Path, wanted: Path) -> Path:
    suffix = next((suffix for suffix in _SUFFIXES if wanted.name.endswith(suffix)), wanted.suffix)
    path, number = wanted, 0
    while True:
        while os.path.lexists(path):
            number += 1
            path = wanted.with_name(f"{wanted.name.removesuffix(suffix)}-{number}{suffix}")
        if path.is_relative_to(handle.workspace):
            handle.registry.claim_file(path)
            if checkout := Checkout.around(path.parent):
                checkout.exclude(path)
        with suppress(FileExistsError):  # Somebody has just taken the name, so try the next.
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
    if not await asyncio.to_thread(path.is_file):
        raise WalkError(f"There is no archive {path}.", "`diffwalker watch archive --to FILE` writes one.")
    async with AsyncExitStack() as stack:
        scratch = await asyncio.to_thread(tempfile.TemporaryDirectory, prefix="diffwalker-")
        stack.push_async_callback(asyncio.to_thread, scratch.cleanup)
        store = Store(Path(scratch.name))
        label = await asyncio.to_thread(archive.unpack, path, store, settings.max_store_bytes)
        note_store = await NoteStore.open(store, None)
        stack.push_async_callback(note_store.close)
        journal = await Journal.open(store)
        stack.push_async_callback(journal.close)
        try:
            # Read it all once, so that a nonsensical row is refused here rather than met on the screen.
            session_id = (await journal.info()).session_id
            async for _ in journal.pages():
                pass
            await asyncio.gather(journal.baseline(), Threads(note_store).refresh(), MarkStore(note_store).all())
        except (ValueError, TypeError, KeyError, AttributeError, OverflowError, sqlite3.Error) as error:
            raise archive.BadArchiveError(path, f"its journal holds nonsense ({error})") from error
        origin = ArchiveOrigin(path, label["workspace"], label["context_label"])
        yield Session(session_id, journal, note_store, settings, origin)
