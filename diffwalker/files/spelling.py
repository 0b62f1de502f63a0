"""How a name is spelled on disk. Blocking.

On macOS and some other filesystems a file also answers to its name in another letter case or Unicode form. Taking
both for files would turn `mv button.py Button.py` into a copy.
"""

import logging
import os
import unicodedata
from pathlib import Path

log = logging.getLogger(__name__)


class Spelling:
    """Checks the names of one pass over some files, listing each folder as seldom as it can."""

    def __init__(self) -> None:
        self._listings: dict[str, set[str]] = {}

    def is_exact(self, path: str) -> bool:
        """Whether the last name of a path that exists is the one in its folder, and not just taken for it."""
        folder, _, name = path.rpartition("/")
        if name in self._listings.get(folder, ()):
            return True
        if name.isascii() and (name == name.swapcase() or not os.path.lexists(f"{folder}/{name.swapcase()}")):
            return True
        try:
            self._listings[folder] = set(os.listdir(folder or "/"))
        except OSError as error:
            log.debug("Cannot check the spelling of %r: %s", path, error)
            return True
        return name in self._listings[folder]


def is_listed(path: str) -> bool:
    """Whether a path's folder holds its name, which can be asked even of a path that is too long to use."""
    folder, _, name = path.rpartition("/")
    try:
        return name in os.listdir(folder)
    except OSError as error:
        log.debug("Cannot list %r: %s", folder, error)
        return False


def as_on_disk(path: Path) -> Path:
    """An absolute path with each name that exists spelled as its folder has it."""
    spelling, found = Spelling(), Path(path.anchor)
    for name in path.parts[1:]:
        if os.path.lexists(found / name) and not spelling.is_exact(str(found / name)):
            found /= next((other for other in os.listdir(found) if _folded(other) == _folded(name)), name)
        else:
            found /= name
    return found


def _folded(name: str) -> str:
    return unicodedata.normalize("NFD", name).casefold()
