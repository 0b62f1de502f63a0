"""What `walk` and `watch start` are asked to open, and the steps that they share."""

import shlex
import shutil
from pathlib import Path
from typing import NamedTuple

from diffwalker.config import Settings
from diffwalker.errors import WalkError
from diffwalker.session.locate import handle_to_start, real_path
from diffwalker.session.logs import log_to_file
from diffwalker.session.start import StartOptions
from diffwalker.session.workspace import WorkspaceHandle


class Launch(NamedTuple):
    path: Path | None = None
    room: str | None = None
    store: Path | None = None
    resume: bool = False
    archive: Path | None = None
    force: bool = False

    @property
    def options(self) -> StartOptions:
        return StartOptions(self.resume, self.archive and real_path(self.archive), self.force)

    def handle(self, settings: Settings) -> WorkspaceHandle:
        if shutil.which("git") is None:
            raise WalkError("git is not on PATH, and diffwalker compares files with it.", "Install git 2.29 or later.")
        handle = handle_to_start(settings, self.path, self.room, self.store, self.resume)
        log_to_file(handle.workspace)
        return handle


def resume_command(handle: WorkspaceHandle, program: str = "walk") -> str:
    try:
        here = Path.cwd() == handle.workspace
    except FileNotFoundError:
        here = False
    return f"{program} --resume" + ("" if here else f" {shlex.quote(str(handle.workspace))}")
