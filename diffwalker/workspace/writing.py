"""Putting a version of a file back into the workspace, in one step. Blocking."""

import os
import stat
from pathlib import Path

from diffwalker.errors import WalkError
from diffwalker.model.changes import EXECUTABLE, SYMLINK
from diffwalker.workspace.classify import PARTIAL_SUFFIX


def check_inside(root: Path, path: str) -> None:
    """Refuse a path that a symlink would lead elsewhere, or that has something other than a file in its way."""
    full = root / path
    if Path(os.path.realpath(full.parent)) != full.parent or not full.is_relative_to(root) or ".." in full.parts:
        raise WalkError(f"{path} now leads through a symlink, so it was not touched.", "Move the link away first.")
    blocking = [folder for folder in full.parents if folder.exists() and not folder.is_dir()]
    if blocking or (full.exists() and not full.is_file() and not full.is_symlink()):
        raise WalkError(f"{(blocking or [full])[0]} is in the way of {path}.", "Move it away first.")


def put_file(full: Path, body: bytes, mode: int) -> None:
    full.parent.mkdir(parents=True, exist_ok=True)
    partial = full.with_name(f".{os.urandom(6).hex()}{PARTIAL_SUFFIX}")
    try:
        if mode == SYMLINK:
            os.symlink(body, partial)
        else:
            with open(partial, "xb") as file:
                os.fchmod(
                    file.fileno(), _permissions(full if full.is_file() and not full.is_symlink() else partial, mode)
                )
                file.write(body)
                file.flush()
                os.fsync(file.fileno())
        os.replace(partial, full)
    finally:
        partial.unlink(missing_ok=True)


def _permissions(like: Path, mode: int) -> int:
    """We record only whether a file is executable. Who may read it stays as it is."""
    present = stat.S_IMODE(like.stat().st_mode)
    return present | (present & 0o444) >> 2 if mode == EXECUTABLE else present & ~0o111
