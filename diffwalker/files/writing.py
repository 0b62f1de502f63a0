"""Writing, moving and deleting many files as one job that no kill or power cut leaves half done. Blocking.

A job is first written down. New content then goes to hidden files in the workspace, and is flushed; up to here, an
interrupted job is rolled back. From then on there are only renames, and an interrupted job is completed.

No file is overwritten. It is displaced to a hidden name, and deleted only once it is known to hold what was expected,
so a save that lands at the last moment is still there to be kept.
"""

import errno
import json
import logging
import os
import posixpath
import stat
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

from diffwalker.base.disk import exchange, flush, flush_together, rename_to_free_name
from diffwalker.base.errors import WalkError
from diffwalker.files.classify import PARTIAL_SUFFIX, Classifier
from diffwalker.files.open_files import OpenFiles
from diffwalker.files.reading import FileReader
from diffwalker.files.survey import Survey, entries_under, folders_of
from diffwalker.model.changes import EXECUTABLE, SYMLINK, Version

# The job's file has one of these suffixes, which says how far it has come.
_PREPARING = ".preparing"
_CLEARING = ".clearing"
_PLACING = ".placing"

_CHANGED = "changed just now"
_DISK_FAILURES = (errno.EIO, errno.ENOSPC, errno.EDQUOT)
_CLOSING_SECONDS = 0.5  # How long a program that still has a displaced file open is given to finish with it.
_DELETING_THREADS, _DELETED_BY_A_THREAD = 8, 32

log = logging.getLogger(__name__)


class FileEdit(NamedTuple):
    """One file to write, move or delete.

    The file at `source`, if any, is replaced by `result`, if any, at `path`. With no `body`, its bytes stay.
    """

    source: str | None
    path: str
    result: Version | None
    body: bytes | None


class Kept(NamedTuple):
    """A displaced file that was not deleted: it `was_saved` to while the job ran, or else it is still open."""

    place: Path
    was_saved: bool


class Completion(NamedTuple):
    """The files, by path, that a job left alone, with the reason, and those whose displaced file it kept."""

    left_alone: dict[str, str]
    kept: dict[str, Kept]


class _Operation(NamedTuple):
    """A `FileEdit` as it is written down. `stamp`, `sha256` and `mode` are those of the source when it was read."""

    source: str | None
    path: str | None
    stamp: int | None
    sha256: str | None
    mode: int | None
    permissions: int | None
    staged: str | None  # The hidden file with the new content. After an exchange it is the displaced file.
    held: str | None  # Where the source waits until its new name is free, or until it is deleted.
    staged_state: tuple[str, bool] | None = None  # The new content's hash, and whether it is a link.
    identity: int | None = None  # Like `stamp`, but a rename leaves it the same.


class Job:
    """A set of edits to the operator's files. A workspace has one job at a time.

    `details` are the caller's, kept for whoever completes the job after a kill.
    """

    def __init__(self, root: Path, classifier: Classifier, file: Path, details: dict[str, Any]) -> None:
        self._root = root
        self._prefix = os.path.join(root, "")
        self._classifier = classifier
        self._file = file
        self._stage = _PREPARING
        self._operations: list[_Operation] = []
        self._reader = FileReader(str(root), classifier)
        self._real_folders = {""}
        self._left_alone: dict[str, str] = {}
        self._was_interrupted = False
        self.details = details

    @classmethod
    def interrupted(cls, root: Path, classifier: Classifier, file: Path) -> Self | None:
        """The job that a killed process left behind, if there is one."""
        for stage in (_PREPARING, _CLEARING, _PLACING):
            try:
                written = json.loads(file.with_suffix(stage).read_bytes())
            except FileNotFoundError:
                continue
            except ValueError:  # Killed while writing this, so nothing else had begun.
                file.with_suffix(stage).unlink()
                continue
            job = cls(root, classifier, file, written["details"])
            job._stage, job._operations = stage, [_Operation(*operation) for operation in written["operations"]]
            job._was_interrupted = True
            return job
        return None

    @property
    def is_committed(self) -> bool:
        return self._stage != _PREPARING

    @property
    def paths(self) -> list[str]:
        return sorted({path for operation in self._operations for path in (operation.source, operation.path) if path})

    def prepare(self, edits: Sequence[FileEdit], survey: Survey) -> None:
        """Do all that can fail for want of space or rights. If this raises, the workspace is as it was."""
        token, targets = os.urandom(4).hex(), {edit.path for edit in edits if edit.result}
        self._operations = [_operation(edit, survey, f".{token}-{index}", targets) for index, edit in enumerate(edits)]
        try:
            with open(self._file.with_suffix(_PREPARING), "w") as file:
                file.write(json.dumps({"details": self.details, "operations": self._operations}))
            files = []
            for edit, operation in zip(edits, self._operations, strict=True):
                if operation.staged and edit.result:
                    self._stage_content(edit, operation.staged, survey)
                    if edit.result.mode != SYMLINK:
                        files.append(self._prefix + operation.staged)
            self._flush((operation.staged for operation in self._operations), files)
            flush(self._file.with_suffix(_PREPARING))
        except OSError as error:
            self.roll_back()
            raise _unwritten("The new files", error) from error
        except BaseException:
            self.roll_back()
            raise

    def check_unchanged(self) -> None:
        """Refuse a prepared job if any of its files is no longer as it was read. Follow that with `roll_back`."""
        for operation in self._operations:
            if operation.source and not self._is_unchanged(operation):
                raise WalkError(f"{operation.source} {_CHANGED}, so nothing was written.", "Look, and try again.")

    def roll_back(self) -> None:
        for operation in self._operations:
            self._remove(operation.staged)
        self.forget()

    def complete(self, place_to_keep: Callable[[str], Path]) -> Completion:
        """Carry out a prepared job. Follow with `forget`. `place_to_keep` gives a free path for a file's name."""
        self._reader, self._real_folders = FileReader(str(self._root), self._classifier), {""}
        leaving = [each for each in self._operations if each.source and each.source != each.path]
        try:
            if leaving and self._stage != _PLACING:
                self._advance(_CLEARING)
                for operation in leaving:
                    self._clear(operation)
                self._flush(path for each in leaving for path in (each.source, each.held))
            self._advance(_PLACING)
            self._remove_emptied_folders(leaving)
            for operation in self._operations:
                if operation.path:
                    self._place(operation, operation.path)
            self._flush(path for each in self._operations for path in (each.path, each.staged))
            kept = self._delete_displaced(place_to_keep)
        except OSError as error:
            raise _interrupted("The files", error) from error
        self._remove_emptied_folders(leaving)
        return Completion(self._left_alone, kept)

    def forget(self) -> None:
        self._file.with_suffix(self._stage).unlink(missing_ok=True)

    def _advance(self, stage: str) -> None:
        os.replace(self._file.with_suffix(self._stage), self._file.with_suffix(stage))
        self._stage = stage
        flush(self._file.parent)

    def _flush(self, names: Iterable[str | None], files: Sequence[str] = ()) -> None:
        """Make some names durable, with the folders that lead to them, and the content of some files."""
        folders = [self._prefix + folder for folder in ("", *_folders_above(names))]
        flush_together([folder for folder in folders if os.path.isdir(folder) and os.access(folder, os.R_OK)], files)

    def _stage_content(self, edit: FileEdit, staged: str, survey: Survey) -> None:
        assert edit.result is not None and edit.body is not None
        full = self._prefix + staged
        replaced = survey.status(edit.source) if edit.source else None
        # A file that root brings back belongs to whoever owns its folder.
        owner = replaced or (survey.status(posixpath.dirname(staged)) if os.geteuid() == 0 else None)
        try:
            write_new(full, edit.result, edit.body, owner)
            if replaced and stat.S_ISREG(replaced.st_mode) and edit.result.mode != SYMLINK:
                _copy_attributes(f"{self._prefix}{edit.source}", full)
        except OSError as error:
            raise _unwritten(edit.path, error) from error

    def _clear(self, operation: _Operation) -> None:
        """Take away a file that is deleted or moved."""
        assert operation.source is not None
        if self._exists(operation.held) or not (operation.path or self._exists(operation.source)):
            return  # This was done before the kill.
        try:
            if not self._is_unchanged(operation):
                raise OSError(0, _CHANGED)
            if operation.held:
                os.rename(self._prefix + operation.source, self._prefix + operation.held)
            else:  # An earlier release wrote the job down.
                os.unlink(self._prefix + operation.source)
        except OSError as error:
            self._leave_alone(operation.source, error)
            self._remove(operation.staged)

    def _place(self, operation: _Operation, path: str) -> None:
        full, incoming = self._prefix + path, operation.staged or operation.held
        if incoming and not self._is_waiting(incoming, operation):
            return  # It was placed before the kill, or is left alone.
        try:
            if incoming is None:
                self._change_mode(operation, full)
                return
            if operation.source == path and not (self._was_interrupted and self._exists(operation.held)):
                if not self._is_unchanged(operation):
                    raise OSError(0, _CHANGED)
                if operation.held is None:  # An earlier release wrote the job down.
                    os.replace(self._prefix + incoming, full)
                    return
                if exchange(self._prefix + incoming, full):
                    return
                os.rename(full, self._prefix + operation.held)
            self._make_room(path)
            if not operation.staged and operation.permissions is not None:
                os.chmod(self._prefix + incoming, operation.permissions)
            rename_to_free_name(self._prefix + incoming, full)
        except OSError as error:
            self._leave_alone(path, error)
            # In this order, because a held file with no staged one counts as replaced.
            self._put_back(operation)
            self._remove(operation.staged)

    def _is_waiting(self, incoming: str, operation: _Operation) -> bool:
        """Whether a hidden file has still to be put in place."""
        if not (self._was_interrupted and operation.staged_state):
            return self._exists(incoming)
        version = self._reader.read(incoming)[0].version
        return version is not None and (version.sha256, version.mode == SYMLINK) == tuple(operation.staged_state)

    def _change_mode(self, operation: _Operation, full: str) -> None:
        if operation.permissions is not None and stat.S_IMODE(os.lstat(full).st_mode) != operation.permissions:
            if not self._is_unchanged(operation):
                raise OSError(0, _CHANGED)
            os.chmod(full, operation.permissions)

    def _delete_displaced(self, place_to_keep: Callable[[str], Path]) -> dict[str, Kept]:
        """Delete each file that was replaced or taken away, unless it was saved to meanwhile or is still open."""
        displaced: dict[str, _Operation] = {}
        for operation in self._operations:
            if operation.source and (operation.staged or not operation.path):
                for hidden in (operation.staged, operation.held):
                    if hidden and self._exists(hidden):
                        displaced[hidden] = operation
                        break
        still_open = self._still_open(displaced)  # First, so that whoever has closed a file has also written to it.
        kept, unwanted = {}, []
        for hidden, operation in displaced.items():
            assert operation.source is not None
            was_saved = not self._is_as_read(hidden, operation)
            if was_saved or hidden in still_open:
                kept[operation.source] = Kept(self._keep(hidden, operation.source, place_to_keep), was_saved)
            else:
                unwanted.append(self._prefix + hidden)
        _delete_files(unwanted)
        return kept

    def _still_open(self, paths: Iterable[str]) -> set[str]:
        found, give_up_at = set(paths), time.monotonic() + _CLOSING_SECONDS
        while found and (found := found & OpenFiles(self._prefix).for_writing(time.time())):
            if time.monotonic() > give_up_at:
                break
            time.sleep(0.01)
        return found

    def _keep(self, hidden: str, source: str, place_to_keep: Callable[[str], Path]) -> Path:
        """Keep the very file and not a copy, so that it also gets what is yet to be written to it."""
        place = place_to_keep(posixpath.basename(source))
        try:
            os.rename(self._prefix + hidden, place)
        except OSError:  # That place is on another filesystem.
            place = self._root / hidden.replace(PARTIAL_SUFFIX, ".kept")
            os.rename(self._prefix + hidden, place)
        flush(place.parent)
        return place

    def _leave_alone(self, path: str, error: OSError) -> None:
        """A failing disk interrupts the job instead, but only once, so that one bad file cannot block later jobs."""
        if error.errno in _DISK_FAILURES and not self._was_interrupted:
            raise _interrupted(path, error) from error
        self._left_alone[path] = _reason(error)

    def _put_back(self, operation: _Operation) -> None:
        if operation.source and operation.held and self._exists(operation.held):
            name = operation.source
            if self._exists(name):
                name += f".{os.urandom(2).hex()}.kept"
                self._left_alone[operation.source] = f"was taken meanwhile, so its earlier file is now {name}"
            self._make_room(name)
            rename_to_free_name(self._prefix + operation.held, self._prefix + name)

    def _make_room(self, path: str) -> None:
        """See that a path is free, and has real folders above it."""
        self._check_folders(path, create=True)
        if self._exists(path):
            if not stat.S_ISDIR(os.lstat(self._prefix + path).st_mode):
                raise OSError(0, _CHANGED)
            for folder in reversed([path, *(inner for inner, _ in entries_under(self._prefix, path))]):
                os.rmdir(self._prefix + folder)

    def _check_folders(self, path: str, create: bool) -> None:
        if posixpath.dirname(path) in self._real_folders:
            return
        for folder in folders_of(path):
            if create:
                with suppress(FileExistsError):
                    os.mkdir(self._prefix + folder)
            if not stat.S_ISDIR(os.lstat(self._prefix + folder).st_mode):
                raise OSError(0, _CHANGED)
            self._real_folders.add(folder)

    def _remove_emptied_folders(self, leaving: Sequence[_Operation]) -> None:
        emptied = _folders_above(operation.source for operation in leaving)
        if emptied:
            emptied -= _folders_above(operation.path for operation in self._operations)
        for folder in sorted(emptied, reverse=True):
            with suppress(OSError):  # It still holds something.
                self._check_folders(folder, create=False)
                os.rmdir(self._prefix + folder)
        self._real_folders = {""}

    def _is_unchanged(self, operation: _Operation) -> bool:
        assert operation.source is not None
        try:
            self._check_folders(operation.source, create=False)
            if self._reader.stamp(os.lstat(self._prefix + operation.source)) == operation.stamp:
                return True
        except OSError:
            return False
        return self._has_content_read(operation.source, operation)

    def _is_as_read(self, displaced: str, operation: _Operation) -> bool:
        has_identity = _identity(os.lstat(self._prefix + displaced)) == operation.identity
        return has_identity or self._has_content_read(displaced, operation)

    def _has_content_read(self, path: str, operation: _Operation) -> bool:
        version = self._reader.read(path)[0].version
        return version is not None and (version.sha256, version.mode) == (operation.sha256, operation.mode)

    def _exists(self, path: str | None) -> bool:
        return path is not None and os.path.lexists(self._prefix + path)

    def _remove(self, hidden: str | None) -> None:
        if hidden:
            with suppress(FileNotFoundError, NotADirectoryError):
                os.unlink(self._prefix + hidden)


def write_new(full: str, version: Version, body: bytes, owner: os.stat_result | None = None) -> None:
    """Create a file or a link. It is never readable by more people than its permissions allow, even briefly."""
    if version.mode == SYMLINK:
        os.symlink(body, full)
        if owner:
            os.chown(full, owner.st_uid, owner.st_gid, follow_symlinks=False)
        return
    usual = 0o777 if version.mode == EXECUTABLE else 0o666
    descriptor = os.open(full, os.O_WRONLY | os.O_CREAT | os.O_EXCL, usual if version.permissions is None else 0o600)
    try:
        if owner:
            os.fchown(descriptor, owner.st_uid, owner.st_gid)
        rest = memoryview(body)
        while rest:
            rest = rest[os.write(descriptor, rest) :]
        if version.permissions is not None:
            os.fchmod(descriptor, version.permissions)
    finally:
        os.close(descriptor)


def _delete_files(paths: Sequence[str]) -> None:
    """Freeing a file's blocks can wait for the disk, and several threads wait at once."""

    def delete(some: Sequence[str]) -> None:
        for path in some:
            os.unlink(path)

    if len(paths) <= _DELETED_BY_A_THREAD:
        delete(paths)
        return
    with ThreadPoolExecutor(_DELETING_THREADS) as threads:
        starts = range(0, len(paths), _DELETED_BY_A_THREAD)
        list(threads.map(delete, (paths[start : start + _DELETED_BY_A_THREAD] for start in starts)))


def _operation(edit: FileEdit, survey: Survey, name: str, targets: set[str]) -> _Operation:
    """`name` starts the names of its hidden files. `targets` are all the paths at which the job leaves a file."""
    head = survey.snapshots[edit.source].head if edit.source else None
    found = head.version if head else None
    status = survey.status(edit.source) if edit.source and head and head.stamp else None
    staged = held = None
    if edit.body is not None:
        staged = _hidden(survey.nearest_folder(edit.path), f"{name}-new")
    if edit.source and edit.result is None:
        # Outside any folder that has to give way to a file.
        in_the_way = next((folder for folder in folders_of(edit.source) if folder in targets), edit.source)
        held = _hidden(posixpath.dirname(in_the_way), f"{name}-old")
    elif edit.source and edit.source != edit.path:
        # Above both names, so that it keeps neither folder from being removed.
        shared = posixpath.commonpath([posixpath.dirname(edit.source), posixpath.dirname(edit.path)])
        held = _hidden(shared, f"{name}-old")
    elif edit.source and staged:
        held = _hidden(edit.source.rpartition("/")[0], f"{name}-old")
    permissions = edit.result.permissions if edit.result else None
    return _Operation(
        source=edit.source,
        path=edit.path if edit.result else None,
        stamp=head.stamp if head else None,
        sha256=found.sha256 if found else None,
        mode=found.mode if found else None,
        permissions=None if found and found.permissions == permissions else permissions,
        staged=staged,
        held=held,
        staged_state=(edit.result.sha256, edit.result.mode == SYMLINK) if staged and edit.result else None,
        identity=_identity(status) if status else None,
    )


def _hidden(folder: str, name: str) -> str:
    return f"{folder}/{name}{PARTIAL_SUFFIX}" if folder else name + PARTIAL_SUFFIX


def _identity(status: os.stat_result) -> int:
    return hash((status.st_ino, status.st_size, status.st_mtime_ns, status.st_mode))


def _copy_attributes(source: str, target: str) -> None:
    """Extended attributes, which hold access lists and security labels. Python has no call for them on macOS."""
    if hasattr(os, "listxattr"):
        try:
            for name in os.listxattr(source):
                os.setxattr(target, name, os.getxattr(source, name))
        except OSError as error:
            log.info("The extended attributes of %r were not kept: %s", source, error)


def _folders_above(paths: Iterable[str | None]) -> set[str]:
    parents = {path.rpartition("/")[0] for path in paths if path}
    return {folder for parent in parents if parent for folder in (*folders_of(parent), parent)}


def _reason(error: OSError) -> str:
    return _CHANGED if error.errno in (0, errno.EEXIST) else f"could not be written: {error.strerror}"


def _unwritten(what: str, error: OSError) -> WalkError:
    return WalkError(f"{what} cannot be written: {error.strerror}. Nothing was changed.", "Mend that, and try again.")


def _interrupted(what: str, error: OSError) -> WalkError:
    return WalkError(
        f"{what} {_reason(error)}. The undo is only partly done.",
        "Mend that. `walk --resume`, or the next undo, then writes the rest.",
    )
