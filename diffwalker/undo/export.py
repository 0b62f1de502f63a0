"""Writing the files of an earlier state to a folder outside the workspace. Blocking."""

import os
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from diffwalker.base.errors import WalkError
from diffwalker.content.bodies import Bodies, ReadBody, UnavailableError
from diffwalker.files.survey import folders_of, is_ours_to_write
from diffwalker.files.writing import write_new
from diffwalker.git.committed import Committed
from diffwalker.model.changes import SYMLINK, Version


def make_empty_folder(folder: Path, workspace: Path) -> None:
    if folder.resolve().is_relative_to(workspace):
        raise WalkError(
            f"{folder} is inside the workspace, so the copy would be recorded.", "Name a folder outside it."
        )
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()):
            raise WalkError(f"{folder} is not empty.", "Name a new or an empty folder.")
    except OSError as error:
        raise WalkError(f"{folder} cannot be used: {error.strerror}.", "Name a new or an empty folder.") from error


def write_tree(tree: Mapping[str, Version | None], folder: Path, workspace: Path, read: ReadBody) -> dict[str, str]:
    """Write files to an empty folder. Returns the reason for each that could not be written.

    A version of which only the hash was kept is taken from the workspace if it is still there, or else from git.
    """
    missing = {path: "it is too large to be recorded, or unreadable" for path in tree if tree[path] is None}
    missing |= {path: "its path leads out of the workspace" for path in tree if not is_ours_to_write(path)}
    versions = {path: version for path, version in tree.items() if version and path not in missing}
    bodies, committed = Bodies(read, most_bytes=0), Committed(workspace)
    # All folders are made before any link is, so nothing is ever written through one.
    for parent in sorted({parent for path in versions for parent in folders_of(path)}):
        (folder / parent).mkdir(exist_ok=True)
    for path, version in versions.items():
        if not version.stored:
            bodies.offer(version.sha256, partial(_present_body, version, workspace / path))
            bodies.offer(version.sha256, partial(committed.body_of, version, [path]))
        try:
            write_new(f"{folder}/{path}", version, bodies.checked(version))
        except UnavailableError as error:
            missing[path] = f"it {error}"
        except FileExistsError:  # Within a batch, a file and the folder that replaces it can both be in the tree.
            missing[path] = "another file or a folder has its name"
    return dict(sorted(missing.items()))


def _present_body(version: Version, file: Path) -> bytes | None:
    may_be_it = version.mode != SYMLINK and os.access(file, os.R_OK) and file.is_file()
    return file.read_bytes() if may_be_it and file.stat().st_size == version.size else None
