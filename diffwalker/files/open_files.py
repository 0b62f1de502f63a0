"""Which files are open for writing right now. Only Linux tells, and only of processes that we may inspect."""

import os
import stat
import time

_PROCESSES = "/proc"
_FRESH_SECONDS = 1.0
_CLOCK_SLACK = 0.02  # File times come from a coarser clock than ours.


class OpenFiles:
    """Finds the files under a root that are open for writing. Blocking.

    It is for files whose opening we could not have seen: in a new folder, at the baseline, or while polling.
    """

    def __init__(self, root: str) -> None:
        self._prefix = os.path.join(root, "")
        self._found: set[str] = set()
        self._looked_at = 0.0
        self.available = True  # False once a look has shown that this system does not tell.

    def for_writing(self, last_change: float) -> set[str]:
        """The open files. A recent look serves again if it came after the `last_change` of the files in question."""
        now = time.time()
        is_recent = 0 <= now - self._looked_at < _FRESH_SECONDS
        came_after_change = self._looked_at > last_change + _CLOCK_SLACK
        if not (is_recent and came_after_change):
            self._looked_at, self._found = now, self._look()
        return self._found

    def _look(self) -> set[str]:
        processes = [name for name in _names(_PROCESSES) if name.isdigit()]
        self.available = bool(processes)
        found = set()
        for process in processes:
            for descriptor in _names(f"{_PROCESSES}/{process}/fd"):
                link = f"{_PROCESSES}/{process}/fd/{descriptor}"
                try:
                    target = os.readlink(link)
                    # The link's own permissions mirror the mode that the file was opened in.
                    if target.startswith(self._prefix) and os.lstat(link).st_mode & stat.S_IWUSR:
                        found.add(target.removeprefix(self._prefix))
                except OSError:  # It has been closed since.
                    continue
        return found


def _names(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:  # The process has ended, or is somebody else's.
        return []
