"""Finding a checkout's git folders from git's own files, without starting git."""

import os
from pathlib import Path
from typing import NamedTuple, Self


class GitFolders(NamedTuple):
    """A checkout's top level, its git folder, and the git folder that all worktrees of its repository share."""

    root: Path
    git_dir: Path
    common_dir: Path

    @classmethod
    def at(cls, folder: Path) -> Self | None:
        """The checkout whose top level is exactly `folder`."""
        git_dir = folder / ".git"
        pointer = _first_line(git_dir).removeprefix("gitdir: ")
        if pointer:
            git_dir = Path(os.path.realpath(folder / pointer))
        if not os.path.lexists(git_dir / "HEAD"):
            return None
        return cls(folder, git_dir, Path(os.path.realpath(git_dir / _first_line(git_dir / "commondir"))))

    @classmethod
    def around(cls, folder: Path) -> Self | None:
        """The innermost checkout that holds `folder`."""
        return next(filter(None, map(cls.at, (folder, *folder.parents))), None)

    @property
    def is_linked(self) -> bool:
        return self.common_dir != Path(os.path.realpath(self.git_dir))

    @property
    def main_root(self) -> Path:
        """The top level of the main checkout, which differs from `root` in a linked worktree."""
        return self.common_dir.parent if self.common_dir.name == ".git" else self.root


def _first_line(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes().partition(b"\n")[0].strip()) if path.is_file() else ""
    except OSError:  # To git, too, a pointer that cannot be read leads to no repository.
        return ""
