"""Finding a folder's git checkout and reading where its HEAD is, from git's files and without starting git."""

import os
from pathlib import Path
from typing import NamedTuple, Self


class Checkout(NamedTuple):
    """A git work tree: its top level, its git folder, and the git folder that its repository's worktrees share."""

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

    def head_mark(self) -> tuple[int, ...]:
        """A value that changes whenever HEAD moves. Cheap enough to poll."""
        marks = []
        for name in ("HEAD", "logs/HEAD", "reftable/tables.list"):
            try:
                marks.append(os.stat(f"{self.git_dir}/{name}").st_ctime_ns)
            except OSError:  # No repository has all three.
                marks.append(0)
        return tuple(marks)

    def exclude(self, path: Path) -> None:
        """Keep a path of ours out of `git status`, through `.git/info/exclude`."""
        line = self._exclude_line(path)
        listing = self.common_dir / "info" / "exclude"
        listing.parent.mkdir(exist_ok=True)
        present = listing.read_bytes() if listing.exists() else b""
        if line not in present.splitlines():
            with listing.open("ab") as file:
                file.write((b"\n" if present and not present.endswith(b"\n") else b"") + line + b"\n")

    def stop_excluding(self, path: Path) -> None:
        listing = self.common_dir / "info" / "exclude"
        lines = listing.read_bytes().splitlines(keepends=True) if listing.exists() else []
        kept = [line for line in lines if line.rstrip(b"\r\n") != self._exclude_line(path)]
        if kept != lines:
            listing.write_bytes(b"".join(kept))

    def _exclude_line(self, path: Path) -> bytes:
        relative = path.relative_to(self.root).as_posix()
        return os.fsencode("/" + "".join(_escaped(character) for character in relative))


class HeadPoller:
    """Follows the HEAD of a folder that may become a checkout, or stop being one."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._checkout: Checkout | None = None

    def mark(self) -> tuple[int, ...] | None:
        """A value that changes whenever HEAD moves, or None outside git. Blocking."""
        # Finding the checkout costs more than the mark, so it is done only while there is no HEAD to see.
        if (checkout := self._checkout) and (mark := checkout.head_mark())[0]:
            return mark
        self._checkout = checkout = Checkout.at(self._folder)
        return checkout.head_mark() if checkout else None


def workspace_root(folder: Path) -> Path:
    """The git top level of a real path, or the path itself outside git."""
    checkout = Checkout.around(folder)
    return checkout.root if checkout else folder


def _first_line(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes().partition(b"\n")[0].strip()) if path.is_file() else ""
    except OSError:  # To git, too, a pointer that cannot be read leads to no repository.
        return ""


def _escaped(character: str) -> str:
    return "?" if character == "\n" else "\\" + character if character in "\\*?[ " else character
