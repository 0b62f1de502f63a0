"""Writing the workspace, as it stood after some change, to another folder."""

import asyncio
import hashlib
import os
import posixpath
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from diffwalker.base.errors import WalkError
from diffwalker.files.survey import is_ours_to_write
from diffwalker.files.writing import write_new
from diffwalker.history.lines import ReadBody
from diffwalker.model.changes import SYMLINK, Version
from diffwalker.session.session import Session


class Export(NamedTuple):
    """What an export wrote. `missing` gives the reason for each file that could not be written."""

    seq: int
    files: int
    missing: dict[str, str]


async def export(session: Session, folder: Path, at: int | None = None) -> Export:
    """Write the files as they were after a change, by default the last, to a folder that is new or empty."""
    last_seq = await session.timeline.last_seq()
    if at is not None and at > last_seq:
        raise WalkError(f"This session has no change {at}.", "`diffwalker log` lists its changes; 0 is the baseline.")
    seq = last_seq if at is None else at
    workspace = session.handle.workspace
    tree = await session.timeline.tree_at(seq)
    await asyncio.to_thread(_make_empty_folder, folder, workspace)
    missing = await asyncio.to_thread(_write_tree, tree, folder, workspace, session.journal.blobs.read)
    return Export(seq, len(tree) - len(missing), missing)


def _make_empty_folder(folder: Path, workspace: Path) -> None:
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


def _write_tree(tree: Mapping[str, Version | None], folder: Path, workspace: Path, read: ReadBody) -> dict[str, str]:
    missing = {path: "it is too large to be recorded, or unreadable" for path in tree if tree[path] is None}
    versions = {path: version for path, version in tree.items() if version}
    # All folders are made before any link is, so nothing is ever written through one.
    for parent in {posixpath.dirname(path) for path in versions if is_ours_to_write(path)}:
        (folder / parent).mkdir(parents=True, exist_ok=True)
    for path, version in versions.items():
        try:
            if not is_ours_to_write(path):
                raise WalkError("its path leads out of the workspace")
            write_new(f"{folder}/{path}", version, _body(version, workspace / path, read))
        except WalkError as error:
            missing[path] = error.cause
        except FileExistsError:  # Within a batch, a file and the folder that replaces it can both be in the tree.
            missing[path] = "another file or a folder has its name"
    return dict(sorted(missing.items()))


def _body(version: Version, present: Path, read: ReadBody) -> bytes:
    """A version's bytes. If only its hash was kept, the `present` file will do as long as it has not changed."""
    if version.stored:
        body = read(version)
    elif version.mode != SYMLINK and os.access(present, os.R_OK) and present.is_file():
        body = present.read_bytes() if present.stat().st_size == version.size else b""
    else:
        body = b""
    if hashlib.sha256(body).hexdigest() != version.sha256:
        raise WalkError("its stored copy is damaged" if version.stored else "only its hash was kept")
    return body
