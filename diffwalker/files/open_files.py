"""Which files are open for writing right now. Only Linux tells, and only of processes that we may inspect."""

import os
import stat
import time
from contextlib import suppress
from pathlib import Path

_PROCESSES = "/proc"
_FRESH_SECONDS = 1.0
_CLOCK_SLACK = 0.02  # File times come from a coarser clock than ours.


class OpenFiles:
    """Finds the files under a root that are open for writing. Blocking.

    It is for files whose opening we could not have seen: in a new folder, at the baseline, or while polling.
    """

    def __init__(self, root: str) -> None:
        self._root = root
        self._found: set[str] = set()
        self._looked_at = 0.0
        self.available = True  # False once a look has shown that this system does not tell.

    def for_writing(self, last_change: float) -> set[str]:
        """The open files. A recent look serves again if it came after the `last_change` of the files in question."""
        now = time.time()
        is_recent = 0 <= now - self._looked_at < _FRESH_SECONDS
        came_after_change = self._looked_at > last_change + _CLOCK_SLACK
        if not (is_recent and came_after_change):
            self._looked_at, self._found = now, set(writers(self._root))
            self.available = bool(_names(_PROCESSES))
        return self._found


def writers(root: str) -> dict[str, set[int]]:
    """The processes that have each file under a root open for writing."""
    prefix = os.path.join(root, "")
    found: dict[str, set[int]] = {}
    for process in filter(str.isdigit, _names(_PROCESSES)):
        for descriptor in _names(f"{_PROCESSES}/{process}/fd"):
            link = f"{_PROCESSES}/{process}/fd/{descriptor}"
            try:
                target = os.readlink(link)
                # The link's own permissions mirror the mode that the file was opened in.
                if target.startswith(prefix) and os.lstat(link).st_mode & stat.S_IWUSR:
                    found.setdefault(target.removeprefix(prefix), set()).add(int(process))
            except OSError:  # It has been closed since.
                continue
    return found


def ancestry(pid: int) -> dict[int, str]:
    """The command lines of a process, its parent and so on, by id."""
    line: dict[int, str] = {}
    with suppress(OSError):  # The first process has no parent, and any may have ended.
        while pid not in line:
            line[pid] = os.fsdecode(Path(f"{_PROCESSES}/{pid}/cmdline").read_bytes())
            pid = int(Path(f"{_PROCESSES}/{pid}/stat").read_bytes().rpartition(b")")[2].split()[1])
    return line


def _names(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:  # The process has ended, or is somebody else's.
        return []
