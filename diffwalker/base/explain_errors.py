"""Putting a failure of the disk or the database into words with a remedy."""

import errno
import logging
import os
import sqlite3
from collections.abc import Awaitable
from pathlib import Path

from diffwalker.base.database import result_code
from diffwalker.base.errors import CorruptStoreError, WalkError
from diffwalker.base.paths import watch_path

log = logging.getLogger(__name__)

EXPECTED = (WalkError, OSError, sqlite3.Error)

_FULL = "Free some space (`diffwalker watch gc --stores` may), then `walk --resume` goes on from the last change."


def _mount_point(path: str | Path) -> Path:
    return next(filter(os.path.ismount, Path(os.path.realpath(path)).parents), Path(path))


def explained(error: BaseException) -> WalkError | None:
    """A failure as a cause and a remedy. None for a bug of ours, which deserves its traceback."""
    if isinstance(error, BaseExceptionGroup):
        causes = [explained(each) for each in error.exceptions]
        return causes[0] if all(causes) else None
    if isinstance(error, WalkError):
        return error
    if isinstance(error, OSError):
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            where = f" (on {_mount_point(error.filename)})" if isinstance(error.filename, str | Path) else ""
            return WalkError(f"The disk is full: {error.strerror}{where}.", _FULL)
        where = f" ({error.filename})" if error.filename else ""
        return WalkError(f"{error.strerror or error}{where}.", "Mend that and try again; `diffwalker doctor` may help.")
    if isinstance(error, sqlite3.DatabaseError) and not isinstance(error, sqlite3.ProgrammingError):
        code = result_code(error)
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            return CorruptStoreError(
                f"A database is corrupt: {error}.", "`walk --archive FILE` keeps a raw copy and starts afresh."
            )
        if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
            return WalkError(f"The disk is full or failing: {error}.", _FULL)
        if code == sqlite3.SQLITE_BUSY:
            return WalkError(
                "Another process keeps the store locked.",
                "If a `walk` is suspended, bring it back with `fg`, or end it.",
            )
        if code in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN):
            return WalkError(f"Cannot write the store or {watch_path()}: {error}.", "Make them writable.")
        return WalkError(f"The store cannot be used: {error}.", "Try again; `diffwalker doctor` may help.")
    return None


def in_words(error: BaseException) -> WalkError:
    """Like `explained`, for a caller that goes on whatever the failure: a bug keeps its own message."""
    return explained(error) or WalkError(str(error))


async def logging_failure(work: Awaitable[None]) -> None:
    """Await background work, and only log its failure. Recording shares the loop, and matters more."""
    try:
        await work
    except EXPECTED as error:
        log.warning("Background work failed: %s", error)
    except Exception:
        log.exception("A bug in background work")
