"""Which branch a checkout is on."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from diffwalker.git import GitError, workspace_git
from diffwalker.workspace.checkout import Checkout

_COMMIT = re.compile("[0-9a-f]{40}|[0-9a-f]{64}")
_REFTABLE_PLACEHOLDER = "ref: refs/heads/.invalid"


class HeadPosition(NamedTuple):
    """Both are None when HEAD cannot be read."""

    branch: str | None = None
    detached_at: str | None = None


def read_head(workspace: Path) -> HeadPosition | None:
    """None outside git. It starts git only where the HEAD file does not hold the answer."""
    checkout = Checkout.at(workspace)
    if checkout is None:
        return None
    file = checkout.git_dir / "HEAD"
    try:
        if file.is_symlink() or (line := _line(file.read_bytes())) == _REFTABLE_PLACEHOLDER:
            line = _ask_git(workspace)
    except (OSError, GitError):
        return HeadPosition()
    if line.startswith("ref: "):
        return HeadPosition(branch=line.removeprefix("ref: ").removeprefix("refs/heads/"))
    return HeadPosition(detached_at=line if _COMMIT.fullmatch(line) else None)


def _ask_git(workspace: Path) -> str:
    """The line that an ordinary HEAD file would hold."""
    if reference := _line(workspace_git(workspace, "symbolic-ref", "-q", "HEAD", accept=(0, 1))):
        return f"ref: {reference}"
    return _line(workspace_git(workspace, "rev-parse", "--verify", "HEAD"))


def _line(content: bytes) -> str:
    return os.fsdecode(content.strip())
