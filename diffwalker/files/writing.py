"""Writing, moving and deleting many of the operator's files as one job that a kill cannot leave half done. Blocking.

A job is first written down. New content then goes to hidden files in the workspace; up to here, a killed job is rolled
back. From then on there are only renames and deletions, and a killed job is completed.
"""

import errno
import json
import logging
import os
import posixpath
import stat
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

from diffwalker.base.errors import WalkError
from diffwalker.files.classify import PARTIAL_SUFFIX, Classifier
from diffwalker.files.reading import FileReader
from diffwalker.files.survey import Survey, folders_of
from diffwalker.model.changes import EXECUTABLE, SYMLINK, Version

# The job's file has one of these suffixes, which says how far it has come.
_PREPARING = ".preparing"
_CLEARING = ".clearing"
_PLACING = ".placing"

# A larger job is not flushed file by file. What it replaces and what it writes can both be had again from the store.
_MOST_FLUSHED = 16
_CHANGED = "changed just now"
_DISK_FAILURES = (errno.EIO, errno.ENOSPC, errno.EDQUOT)

log = logging.getLogger(__name__)


class FileEdit(NamedTuple):
    """One file to write, move or delete.

    The file at `source`, if any, is replaced by `result`, if any, at `path`. With no `body`, its bytes stay.
    """

    source: str | None
    path: str
    result: Version | None
    body: bytes | None


class _Operation(NamedTuple):
    """A `FileEdit` as it is written down. `stamp`, `sha256` and `mode` are those of the source when it was read."""

    source: str | None
    path: str | None
    stamp: int | None
    sha256: str | None
    mode: int | None
    permissions: int | None
    staged: str | None  # The hidden file with the new content.
    held: str | None  # Where a moving file waits until its new name is free.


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
        token = os.urandom(4).hex()
        self._operations = [_operation(edit, survey, f".{token}-{index}") for index, edit in enumerate(edits)]
        try:
            with open(self._file.with_suffix(_PREPARING), "w") as file:
                file.write(json.dumps({"details": self.details, "operations": self._operations}))
            for edit, operation in zip(edits, self._operations, strict=True):
                if operation.staged:
                    self._stage_content(edit, operation.staged, survey, flush=len(edits) <= _MOST_FLUSHED)
            for operation in self._operations:
                if operation.source and not self._is_unchanged(operation):
                    raise WalkError(f"{operation.source} {_CHANGED}, so nothing was written.", "Look, and try again.")
        except BaseException:
            self.roll_back()
            raise

    def roll_back(self) -> None:
        for operation in self._operations:
            self._remove(operation.staged)
        self.forget()

    def complete(self) -> dict[str, str]:
        """Carry out a prepared job. Returns the files that were left alone, with the reason. Follow with `forget`."""
        self._reader, self._real_folders = FileReader(str(self._root), self._classifier), {""}
        if self._stage != _PLACING:
            self._advance(_CLEARING)
            for operation in self._operations:
                if operation.source and operation.source != operation.path:
                    self._clear(operation)
            self._advance(_PLACING)
        self._remove_emptied_folders()
        for operation in self._operations:
            if operation.path:
                self._place(operation, operation.path)
        return self._left_alone

    def forget(self) -> None:
        self._file.with_suffix(self._stage).unlink(missing_ok=True)

    def _advance(self, stage: str) -> None:
        os.replace(self._file.with_suffix(self._stage), self._file.with_suffix(stage))
        self._stage = stage

    def _stage_content(self, edit: FileEdit, staged: str, survey: Survey, flush: bool) -> None:
        assert edit.result is not None and edit.body is not None
        full = self._prefix + staged
        replaced = survey.status(edit.source) if edit.source else None
        # A file that root brings back belongs to whoever owns its folder.
        owner = replaced or (survey.status(posixpath.dirname(staged)) if os.geteuid() == 0 else None)
        try:
            write_new(full, edit.result, edit.body, owner, flush)
            if replaced and stat.S_ISREG(replaced.st_mode) and edit.result.mode != SYMLINK:
                _copy_attributes(f"{self._prefix}{edit.source}", full)
        except OSError as error:
            raise WalkError(
                f"{edit.path} cannot be written: {error.strerror}. Nothing was changed.", "Mend that, and try again."
            ) from error

    def _clear(self, operation: _Operation) -> None:
        """Take away a file that is deleted or moved."""
        assert operation.source is not None
        source = self._prefix + operation.source
        if self._exists(operation.held) or not (operation.held or self._exists(operation.source)):
            return  # This was done before the kill.
        try:
            if not self._is_unchanged(operation):
                raise OSError(0, _CHANGED)
            if operation.held:
                os.rename(source, self._prefix + operation.held)
            else:
                os.unlink(source)
        except OSError as error:
            self._leave_alone(operation.source, error)
            self._remove(operation.staged)

    def _place(self, operation: _Operation, path: str) -> None:
        incoming = operation.staged or operation.held
        if incoming and not self._exists(incoming):  # It was placed before the kill, or is left alone.
            if operation.staged:
                self._remove(operation.held)
            return
        try:
            if not incoming and stat.S_IMODE(os.lstat(self._prefix + path).st_mode) == operation.permissions:
                return  # Only its mode was to change, and that was done before the kill.
            if operation.source != path:
                self._make_room(path)
            elif not self._is_unchanged(operation):
                raise OSError(0, _CHANGED)
            if not operation.staged and operation.permissions is not None:
                os.chmod(self._prefix + (incoming or path), operation.permissions)
            if incoming:
                os.replace(self._prefix + incoming, self._prefix + path)
        except OSError as error:
            self._leave_alone(path, error)
            # In this order, because a held file with no staged one counts as replaced.
            self._put_back(operation)
            self._remove(operation.staged)
        else:
            if operation.staged:
                self._remove(operation.held)

    def _leave_alone(self, path: str, error: OSError) -> None:
        """A failing disk interrupts the job instead, but only once, so that one bad file cannot block later jobs."""
        if error.errno in _DISK_FAILURES and not self._was_interrupted:
            raise WalkError(
                f"{path} {_reason(error)}. The undo is only partly done.",
                "Mend that. `walk --resume`, or the next undo, then writes the rest.",
            ) from error
        self._left_alone[path] = _reason(error)

    def _put_back(self, operation: _Operation) -> None:
        if operation.source and operation.held and self._exists(operation.held):
            name = operation.source
            if self._exists(name):
                name += f".{os.urandom(2).hex()}.kept"
                self._left_alone[operation.source] = f"was taken meanwhile, so its earlier file is now {name}"
            self._make_room(name)
            os.rename(self._prefix + operation.held, self._prefix + name)

    def _make_room(self, path: str) -> None:
        """See that a path is free, and has real folders above it."""
        self._check_folders(path, create=True)
        full = self._prefix + path
        if self._exists(path):
            if not stat.S_ISDIR(os.lstat(full).st_mode):
                raise OSError(0, _CHANGED)
            for folder, _, _ in os.walk(full, topdown=False):
                os.rmdir(folder)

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

    def _remove_emptied_folders(self) -> None:
        vacated = (operation.source for operation in self._operations if operation.source != operation.path)
        emptied = _folders_above(vacated)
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
        version = self._reader.read(operation.source)[0].version
        return version is not None and (version.sha256, version.mode) == (operation.sha256, operation.mode)

    def _exists(self, path: str | None) -> bool:
        return path is not None and os.path.lexists(self._prefix + path)

    def _remove(self, hidden: str | None) -> None:
        if hidden:
            with suppress(FileNotFoundError, NotADirectoryError):
                os.unlink(self._prefix + hidden)


def write_new(
    full: str, version: Version, body: bytes, owner: os.stat_result | None = None, flush: bool = False
) -> None:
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
        if flush:
            os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _operation(edit: FileEdit, survey: Survey, name: str) -> _Operation:
    head = survey.snapshots[edit.source].head if edit.source else None
    found = head.version if head else None
    staged = held = None
    if edit.body is not None:
        staged = posixpath.join(survey.nearest_folder(edit.path), f"{name}-new{PARTIAL_SUFFIX}")
    if edit.result and edit.source and edit.source != edit.path:
        # Above both names, so that it keeps neither folder from being removed.
        shared = posixpath.commonpath([posixpath.dirname(edit.source), posixpath.dirname(edit.path)])
        held = posixpath.join(shared, f"{name}-old{PARTIAL_SUFFIX}")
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
    )


def _copy_attributes(source: str, target: str) -> None:
    """Extended attributes, which hold access lists and security labels. Python has no call for them on macOS."""
    if hasattr(os, "listxattr"):
        try:
            for name in os.listxattr(source):
                os.setxattr(target, name, os.getxattr(source, name))
        except OSError as error:
            log.info("The extended attributes of %r were not kept: %s", source, error)


def _folders_above(paths: Iterable[str | None]) -> set[str]:
    parents = {posixpath.dirname(path) for path in paths if path}
    return {folder for parent in parents if parent for folder in (*folders_of(parent), parent)}


def _reason(error: OSError) -> str:
    return f"could not be written: {error.strerror}" if error.errno else _CHANGED
