"""What `walk` and `watch start` are asked to open, and the steps that they share."""

import shlex
import shutil
from pathlib import Path
from typing import NamedTuple

from diffwalker.config import Settings
from diffwalker.errors import WalkError
from diffwalker.session.locate import real_path, site_to_start
from diffwalker.session.logs import log_to_file
from diffwalker.session.opening import StartOptions
from diffwalker.session.site import Site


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

    def site(self, settings: Settings) -> Site:
        if shutil.which("git") is None:
            raise WalkError("git is not on PATH, and diffwalker compares files with it.", "Install git 2.29 or later.")
        site = site_to_start(settings, self.path, self.room, self.store, self.resume)
        log_to_file(site.workspace)
        return site


def resume_command(site: Site, program: str = "walk") -> str:
    try:
        here = Path.cwd() == site.workspace
    except FileNotFoundError:
        here = False
    return f"{program} --resume" + ("" if here else f" {shlex.quote(str(site.workspace))}")
