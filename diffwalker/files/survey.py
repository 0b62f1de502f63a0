"""Looking at the files that an undo would touch: what they hold, and what stands in the way. Blocking."""

import os
import stat
from collections.abc import Collection, Iterator
from itertools import accumulate
from pathlib import Path
from typing import Literal

from diffwalker.files.classify import Classifier
from diffwalker.files.reading import FileReader, Snapshot
from diffwalker.model.changes import Version

Use = Literal["create", "rewrite", "remove"]


def folders_of(path: str) -> list[str]:
    """`a` and `a/b` for `a/b/c`."""
    return list(accumulate(path.split("/")[:-1], "{}/{}".format))


def entries_under(prefix: str, folder: str) -> Iterator[tuple[str, bool]]:
    """Each path below a folder, and whether it is a folder. A folder comes before what it holds, however deep."""
    unlisted = [folder]
    while unlisted:
        folder = unlisted.pop()
        with os.scandir(prefix + folder) as listing:
            entries = [(f"{folder}/{entry.name}", entry.is_dir(follow_symlinks=False)) for entry in listing]
        unlisted += [path for path, is_folder in entries if is_folder]
        yield from entries


def is_ours_to_write(path: str) -> bool:
    """Whether a path from a journal stays inside the workspace, and outside git's own files."""
    return "\0" not in path and {"", ".", "..", ".git"}.isdisjoint(path.lower().split("/"))


class Survey:
    """The workspace at one moment: each path is looked at once, and remembered.

    Where the filesystem ignores case, a file is found only under the name that its folder lists.
    """

    def __init__(self, root: Path, classifier: Classifier) -> None:
        self._prefix = os.path.join(root, "")
        self._reader = FileReader(str(root), classifier, check_spelling=False)  # `exists` does that.
        self._statuses: dict[str, os.stat_result | None] = {}
        self._names: dict[str, set[str] | None] = {}
        self._folder_obstacles: dict[tuple[str, int], str | None] = {}
        self.snapshots: dict[str, Snapshot] = {}

    def read(self, path: str) -> tuple[Version | None, bytes | None]:
        """A file's version, and its body if that is small enough to keep. Raises `OSError` if it has no version."""
        if not is_ours_to_write(path) or not self.exists(path):
            return None, None
        self.status(path)  # Before the reading, so that no later write can pass for the state that was read.
        snapshot, body = self._reader.read(path)
        if snapshot.outcome != "absent" and snapshot.version is None:
            raise OSError("cannot be read")
        self.snapshots[path] = snapshot
        return snapshot.version, body

    def exists(self, path: str) -> bool:
        """Whether something has exactly this name, and no link leads to it."""
        folder, _, name = path.rpartition("/")
        if folder not in self._names:
            for each in ("", *folders_of(path)):  # From the top, so that no depth of folders is too much.
                if each not in self._names:
                    self._names[each] = self._list(each)
        names = self._names[folder]
        return names is None or name in names  # What is wrong with a folder shows when the file is opened.

    def is_folder(self, path: str) -> bool:
        if not path:
            return True
        status = self.status(path) if self.exists(path) else None
        return status is not None and stat.S_ISDIR(status.st_mode)

    def status(self, path: str) -> os.stat_result | None:
        if path not in self._statuses:
            try:
                self._statuses[path] = os.lstat(self._prefix + path)
            except OSError:
                self._statuses[path] = None
        return self._statuses[path]

    def nearest_folder(self, path: str) -> str:
        """The deepest folder above a path that exists."""
        folder = path.rpartition("/")[0]
        while not self.is_folder(folder):
            folder = folder.rpartition("/")[0]
        return folder

    def obstacle(self, path: str, use: Use, leaving: Collection[str]) -> str | None:
        """Why a path cannot be put to a use, even once the files in `leaving` are gone."""
        if not is_ours_to_write(path):
            return "lies outside the workspace, or in .git"
        # Between rounds of planning `leaving` only shrinks, so its size tells one from another.
        key = path.rpartition("/")[0], len(leaving)
        if key not in self._folder_obstacles:
            self._folder_obstacles[key] = self._folder_obstacle(path, leaving)
        if reason := self._folder_obstacles[key]:
            return reason
        status = self.status(path)
        if status is None or use == "remove":
            return None
        if use == "rewrite":
            return None if _can_give_to(status) else "belongs to another user or group, which replacing would change"
        if path in leaving or any(folder in leaving for folder in folders_of(path)):
            return None
        if stat.S_ISDIR(status.st_mode):
            return "is a folder now" if any(file not in leaving for file in self.files_under(path)) else None
        return None if self._is_other_spelling(path, status, leaving) else "is taken by another file"

    def files_under(self, folder: str) -> Iterator[str]:
        return (path for path, is_folder in entries_under(self._prefix, folder) if not is_folder)

    def _list(self, folder: str) -> set[str] | None:
        """The names in a folder, or None if it cannot be listed."""
        try:
            return set(os.listdir(self._prefix + folder) if self.is_folder(folder) else ())
        except OSError:
            return None

    def _folder_obstacle(self, path: str, leaving: Collection[str]) -> str | None:
        for folder in folders_of(path):
            status = self.status(folder)
            if status is None or folder in leaving:
                break
            if stat.S_ISLNK(status.st_mode):
                return f"leads through a symlink, {folder}"
            if not stat.S_ISDIR(status.st_mode):
                return f"has the file {folder} in its way"
        if not os.access(self._prefix + self.nearest_folder(path), os.W_OK | os.X_OK):
            return "is in a folder that you may not write to"
        return None

    def _is_other_spelling(self, path: str, status: os.stat_result, leaving: Collection[str]) -> bool:
        """Whether `path` only seems taken because the filesystem finds a leaving file under it."""
        others = filter(None, map(self.status, leaving))
        return not self.exists(path) and any(os.path.samestat(status, other) for other in others)


def _can_give_to(owner: os.stat_result) -> bool:
    user = os.geteuid()
    return user == 0 or (owner.st_uid == user and owner.st_gid in (os.getegid(), *os.getgroups()))
