"""Talking Stick's rules for which room a folder, or a name, stands for."""

import os
from collections.abc import Mapping
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple, Self

# The rules changed with the releases, which we know by their highest schema migration.
_WIDER_SEARCH_SCHEMA = 9
_DECLARED_ROOMS_SCHEMA = 23

_PROJECT_MARKERS = ("CLAUDE.md", "AGENTS.md", "package.json", "pyproject.toml", "Cargo.toml", "go.mod")


class Repository(NamedTuple):
    root: Path
    main_root: Path  # Differs from `root` in a linked worktree.

    @classmethod
    def around(cls, folder: Path) -> Self | None:
        for root in (folder, *folder.parents):
            if os.path.exists(root / ".git" / "HEAD"):
                return cls(root, root)
            if pointer := _read_line(root / ".git").removeprefix("gitdir: "):
                common = Path(os.path.realpath(root / pointer / _read_line(root / pointer / "commondir")))
                return cls(root, common.parent if common.name == ".git" else root)
        return None

    def shares(self, room_path: Path, schema: int) -> bool:
        """Whether agents in other worktrees can be in the room at `room_path`."""
        if self.root != self.main_root:
            return not room_path.is_relative_to(self.root)
        try:
            return schema >= _WIDER_SEARCH_SCHEMA and bool(os.listdir(self.root / ".git" / "worktrees"))
        except OSError:
            return False


def candidates(folder: Path, repository: Repository | None, schema: int) -> list[Path]:
    """The paths whose room would be this folder's, best first."""
    upwards = [folder, *folder.parents]
    home = Path(os.path.realpath(os.path.expanduser("~")))
    below_home = [folder, *takewhile(lambda path: path not in (home, path.parent), upwards)]
    if schema >= _DECLARED_ROOMS_SCHEMA:
        reach = _up_to(upwards, repository.root) if repository else below_home
        stop = next((path for path in reach if os.path.exists(path / ".talking-stick" / "room.toml")), reach[-1])
        in_main = [repository.main_root / stop.relative_to(repository.root)] if repository else []
        return [*_up_to(reach, stop), *in_main]
    if schema >= _WIDER_SEARCH_SCHEMA:
        return [*_up_to(upwards, repository.root), repository.main_root, *below_home] if repository else below_home
    return _up_to(upwards, repository.root if repository else _project_root(upwards))


def pinned_room(name: str, rooms: Mapping[Path, str], folder: Path, repository: Repository | None) -> str | None:
    """The id of the one room that `--room` or TT_ROOM means: by id, path, `root`, short name or end of path."""
    if name in rooms.values():
        return name
    if os.path.isabs(name):
        return rooms.get(Path(name)) or rooms.get(Path(os.path.realpath(name)))
    roots = list(repository) if repository else [_project_root([folder, *folder.parents])]
    ending = Path(name.removeprefix("#")).parts
    if ending == ("root",):
        return next((rooms[root] for root in roots if root in rooms), None)
    matches = [path for path in rooms if ending and path.parts[-len(ending) :] == ending]
    matches = [path for path in matches if any(map(path.is_relative_to, roots))] or matches
    return rooms[matches[0]] if len(matches) == 1 else None


def _up_to(paths: list[Path], last: Path) -> list[Path]:
    return paths[: paths.index(last) + 1]


def _project_root(upwards: list[Path]) -> Path:
    marked = (path for path in upwards if any(os.path.exists(path / name) for name in _PROJECT_MARKERS))
    return next(marked, upwards[0])


def _read_line(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes().partition(b"\n")[0].strip()) if path.is_file() else ""
    except OSError:
        return ""
