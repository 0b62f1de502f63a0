"""Talking Stick's rules for which room a folder, or a name, stands for."""

import logging
import os
import tomllib
from collections.abc import Mapping
from itertools import takewhile
from pathlib import Path

from diffwalker.git.checkout import Checkout

log = logging.getLogger(__name__)

# The rules changed with the releases, which we know by their highest schema migration.
_WIDER_SEARCH_SCHEMA = 9
# Declared rooms came some releases before this one, with no migration that we know. There, a declaration shows them.
_DECLARED_ROOMS_SCHEMA = 23
_DECLARATION = Path(".talking-stick", "room.toml")

_PROJECT_MARKERS = ("CLAUDE.md", "AGENTS.md", "package.json", "pyproject.toml", "Cargo.toml", "go.mod")


class Repository(Checkout):
    """A checkout, as Talking Stick's rules see it."""

    def shares(self, room_path: Path, schema: int) -> bool:
        """Whether agents in other worktrees can be in the room at `room_path`."""
        if self.root != self.main_root:
            return not room_path.is_relative_to(self.root)
        return schema >= _WIDER_SEARCH_SCHEMA and any((self.git_dir / "worktrees").glob("*"))


def candidates(folder: Path, repository: Repository | None, schema: int) -> list[Path]:
    """The paths whose room would be this folder's, best first."""
    upwards = [folder, *folder.parents]
    home = Path(os.path.realpath(os.path.expanduser("~")))
    below_home = [folder, *takewhile(lambda path: path not in (home, path.parent), upwards)]
    reach = _up_to(upwards, repository.root) if repository else below_home
    declared = next((path for path in reach if os.path.exists(path / _DECLARATION)), None)
    if schema >= _DECLARED_ROOMS_SCHEMA or (declared and schema >= _WIDER_SEARCH_SCHEMA):
        stop = declared or reach[-1]
        in_main = [repository.main_root / stop.relative_to(repository.root)] if repository else []
        return [*_up_to(reach, stop), *in_main]
    if schema >= _WIDER_SEARCH_SCHEMA:
        return [*_up_to(upwards, repository.root), repository.main_root, *below_home] if repository else below_home
    return _up_to(upwards, repository.root if repository else _project_root(upwards))


def pinned_room(name: str, rooms: Mapping[Path, str], folder: Path, repository: Repository | None) -> str | None:
    """The id of the one room that `--room` or TT_ROOM means: by id, path, `root`, declared name or end of path."""
    if name in rooms.values():
        return name
    if os.path.isabs(name):
        real = Path(os.path.realpath(name))
        return rooms.get(Path(name)) or rooms.get(real) or rooms.get(_declared_room_path(real))
    roots = [repository.root, repository.main_root] if repository else [_project_root([folder, *folder.parents])]
    ending = Path(name.removeprefix("#")).parts
    if ending == ("root",):
        return next((rooms[root] for root in roots if root in rooms), None)
    matches = [
        path
        for path in rooms
        if ending and (path.parts[-len(ending) :] == ending or _declared_name(path) == name.removeprefix("#"))
    ]
    matches = [path for path in matches if any(map(path.is_relative_to, roots))] or matches
    return rooms[matches[0]] if len(matches) == 1 else None


def _up_to(paths: list[Path], last: Path) -> list[Path]:
    return paths[: paths.index(last) + 1]


def _project_root(upwards: list[Path]) -> Path:
    marked = (path for path in upwards if any(os.path.exists(path / name) for name in _PROJECT_MARKERS))
    return next(marked, upwards[0])


def _declared_room_path(folder: Path) -> Path:
    """A folder that declares a room in a linked worktree has the room of the same folder in the main checkout."""
    repository = Repository.around(folder) if os.path.exists(folder / _DECLARATION) else None
    return repository.main_root / folder.relative_to(repository.root) if repository else folder


def _declared_name(folder: Path) -> object:
    file = folder / _DECLARATION
    try:
        return tomllib.loads(file.read_text(encoding="utf-8-sig")).get("name") if file.is_file() else None
    except (OSError, ValueError) as error:
        log.debug("Cannot read %s: %s", file, error)
        return None
