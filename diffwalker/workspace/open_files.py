"""Which files are open for writing right now. Only Linux tells, and only of processes that we may inspect."""

import os
import stat


def open_for_writing(root: str) -> set[str]:
    """For files whose opening we could not have seen: in a new folder, at the baseline, or while polling."""
    prefix = os.path.join(root, "")
    found = set()
    for process in _names("/proc"):
        if process.isdigit():
            for descriptor in _names(f"/proc/{process}/fd"):
                link = f"/proc/{process}/fd/{descriptor}"
                try:
                    target = os.readlink(link)
                    # The link's own permissions mirror the mode that the file was opened in.
                    if target.startswith(prefix) and os.lstat(link).st_mode & stat.S_IWUSR:
                        found.add(target.removeprefix(prefix))
                except OSError:
                    continue
    return found


def _names(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []
