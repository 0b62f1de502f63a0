"""The files of one workspace's store."""

import hashlib
import os
from pathlib import Path
from typing import NamedTuple

from diffwalker.paths import watch_path


def workspace_key(workspace: Path) -> str:
    return hashlib.sha256(os.fsencode(workspace)).hexdigest()[:32]


class Store(NamedTuple):
    path: Path

    @property
    def manifest(self) -> Path:
        return self.path / "manifest.json"

    @property
    def journal(self) -> Path:
        return self.path / "watch.sqlite"

    @property
    def blobs(self) -> Path:
        return self.path / "blobs"

    @property
    def projection(self) -> Path:
        return self.path / "projection.git"

    def journal_bytes(self) -> int:
        try:
            return self.journal.stat().st_size
        except FileNotFoundError:
            return 0


def default_store(workspace: Path) -> Store:
    return Store(Path(watch_path("workspaces", workspace_key(workspace))))
