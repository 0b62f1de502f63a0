"""Flushing files to the disk, and the renames that Python has no call for. Blocking."""

import errno
import fcntl
import logging
import os
import sys
from collections.abc import Collection
from functools import cache
from pathlib import Path
from typing import Any

log = logging.getLogger(__name__)

# Flushing a whole filesystem is one call, but it also waits for what other programs have written.
_MOST_FLUSHED_ONE_BY_ONE = 16
_CURRENT_FOLDER = -2 if sys.platform == "darwin" else -100
_NO_REPLACE = 4 if sys.platform == "darwin" else 1
_EXCHANGE = 2
_UNSUPPORTED = (errno.EINVAL, errno.ENOSYS, errno.ENOTSUP)


def flush(path: str | Path) -> None:
    """Make a file's content, or a folder's names, durable."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
        if sys.platform == "darwin":  # There, fsync leaves the data in the drive's cache.
            try:
                fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            except OSError as error:
                log.info("The filesystem of %s cannot flush the drive's cache: %s", path, error)
    finally:
        os.close(descriptor)


def flush_together(folders: Collection[str], files: Collection[str] = ()) -> None:
    """Make the names in some folders durable, and the content of some files in them. Many cost one flush."""
    one_of_each_filesystem = {os.stat(folder).st_dev: folder for folder in folders}.values()
    if sys.platform == "linux" and len(folders) + len(files) > _MOST_FLUSHED_ONE_BY_ONE:
        for folder in one_of_each_filesystem:
            _flush_filesystem(folder)
        return
    for path in (*files, *folders):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    if sys.platform == "darwin":
        for folder in one_of_each_filesystem:
            flush(folder)


def exchange(one: str, other: str) -> bool:
    """Swap two files in one step. False, with nothing done, on a filesystem that cannot, such as NFS."""
    return _rename(one, other, _EXCHANGE)


def rename_to_free_name(source: str, target: str) -> None:
    """Rename a file, and raise `FileExistsError` rather than replace another."""
    if not _rename(source, target, _NO_REPLACE):
        if os.path.lexists(target):
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST))
        os.rename(source, target)


def _flush_filesystem(folder: str) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        _call("syncfs", descriptor)
    finally:
        os.close(descriptor)


def _rename(source: str, target: str, how: int) -> bool:
    name = "renameatx_np" if sys.platform == "darwin" else "renameat2"
    try:
        _call(name, _CURRENT_FOLDER, os.fsencode(source), _CURRENT_FOLDER, os.fsencode(target), how)
    except OSError as error:
        if error.errno in _UNSUPPORTED:
            return False
        raise
    return True


def _call(name: str, *arguments: int | bytes) -> None:
    """Call a function of the C library, and raise its failure as `os` would."""
    import ctypes

    function = getattr(c_library(), name, None)
    if function is None or function(*arguments) != 0:
        number = ctypes.get_errno() if function else errno.ENOSYS
        raise OSError(number, os.strerror(number))


@cache
def c_library() -> Any:
    """The C library, for the functions that Python has no call for."""
    import ctypes

    return ctypes.CDLL(None, use_errno=True)
