"""Working out which workspace, store and room a command means."""

import os
import shutil
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from diffwalker.base.errors import UsageError, WalkError
from diffwalker.base.paths import require_writable_data
from diffwalker.base.settings import Settings
from diffwalker.files.spelling import as_on_disk
from diffwalker.git.checkout import Checkout
from diffwalker.lifecycle.checkouts import set_aside_unless_in_use
from diffwalker.rooms.room import LOCAL
from diffwalker.store.directory import Store, read_manifest
from diffwalker.store.registry import Registration, Registry
from diffwalker.workspace.workspace import Workspace, usual_store

if TYPE_CHECKING:
    from diffwalker.lifecycle.start import StartOptions


def real_path(path: Path | str) -> Path:
    """The one name of a path: absolute, without links, and in the letter case that the disk has."""
    try:
        return as_on_disk(Path(os.path.realpath(os.path.expanduser(path))))
    except FileNotFoundError:
        raise WalkError("The current folder no longer exists.", "Change to one that does.") from None


def find_workspace(registry: Registry) -> Path:
    """For a command with no PATH: the git top level, else the nearest folder upwards with a store, else this one."""
    here = real_path(".")
    if checkout := Checkout.around(here):
        return _workspace_in(checkout, here, registry)
    return next((folder for folder in (here, *here.parents) if _has_store(registry, folder)), here)


def _workspace_in(checkout: Checkout, here: Path, registry: Registry) -> Path:
    """A checkout's top level, unless `here` lies in an ignored folder that has a session of its own."""
    for folder in (here, *here.parents):
        if folder == checkout.root:
            break
        if _has_store(registry, folder) and _is_ignored(checkout, folder):
            return folder
    return checkout.root


def _is_ignored(checkout: Checkout, folder: Path) -> bool:
    if folder == checkout.root:
        return False
    from diffwalker.files import ignoring  # Its imports are slow, and most commands run where it is not needed.

    return ignoring.is_ignored_folder(checkout, folder)


def _workspace_to_start(folder: Path, is_named: bool, resume: bool, registry: Registry) -> Path:
    """The checkout around a folder. One that the operator named and git ignores is watched by itself."""
    checkout = Checkout.around(folder) if folder.is_dir() else None
    if checkout is None:
        return folder
    # A restart names the folder that the checkout's own session was started in.
    around = registry.find(checkout.root) if resume else None
    if is_named and not (around and around.room_folder == folder) and _is_ignored(checkout, folder):
        return folder
    return _workspace_in(checkout, folder, registry)


def handle_to_start(
    settings: Settings, path: Path | None, room: str | None, store: Path | None, resume: bool
) -> Workspace:
    """The handle for `walk` or `watch start`, from the path, room and store that the operator named."""
    registry = Registry()
    folder = real_path(path or ".")
    if folder.is_file():
        raise WalkError(f"{folder} is a file.", "Name the folder to watch; `walk --open FILE` reviews an archive.")
    if not folder.is_dir() and not (resume and _has_store(registry, folder)):
        raise WalkError(f"There is no folder {folder}.", "Name one that exists.")
    workspace = _workspace_to_start(folder, path is not None, resume, registry)
    # Every folder has a built-in room of its own, so that name points at no other workspace.
    elsewhere = path is None and room != LOCAL and not _is_workspace(registry, workspace)
    in_that_room = _registered_to(registry, room) if room and elsewhere else []
    if len(in_that_room) == 1:
        workspace = folder = in_that_room[0].workspace
    found = registry.find(workspace)
    named = room or os.environ.get("TT_ROOM", "").strip() or None
    if resume and found and named is None:
        named = found.named_room
    return _handle(workspace, folder, store, named, registry, settings)


def existing_handle(settings: Settings, room: str | None = None, store: Path | None = None) -> Workspace:
    """The handle of the session that is there, if any, with the room that it was started in."""
    registry = Registry()
    workspace = find_workspace(registry)
    found = registry.find(workspace)
    if store and not _is_workspace(registry, workspace) and (manifest := read_manifest(Store(real_path(store)))):
        workspace = Path(manifest["canonical_path"])
        found = registry.find(workspace)
    if room and not (found and room in (found.room_id, found.named_room)):
        found = _only(_registered_to(registry, room), room)
        workspace = found.workspace
    named, folder = (found.named_room, found.room_folder) if found else (None, workspace)
    handle = _handle(workspace, folder, store, named, registry, settings)
    set_aside_unless_in_use(handle)
    return handle


def handle_of(found: Registration, registry: Registry, settings: Settings) -> Workspace:
    return Workspace(found.workspace, found.room_folder, found.store, found.named_room, registry, settings)


def _handle(
    workspace: Path, folder: Path, named_store: Path | None, room: str | None, registry: Registry, settings: Settings
) -> Workspace:
    store = Store(real_path(named_store)) if named_store else usual_store(registry, workspace)
    return Workspace(workspace, folder, store, room, registry, settings, store_is_named=named_store is not None)


def _has_store(registry: Registry, folder: Path) -> bool:
    return usual_store(registry, folder).manifest.exists()


def _is_workspace(registry: Registry, folder: Path) -> bool:
    return Checkout.at(folder) is not None or _has_store(registry, folder)


def _registered_to(registry: Registry, room: str) -> list[Registration]:
    return [found for found in registry.all() if room in (found.room_id, found.named_room)]


def _only(candidates: list[Registration], room: str) -> Registration:
    if not candidates:
        raise WalkError(f"No workspace is registered to room {room}.", "`diffwalker watch status --all` lists them.")
    if len(candidates) > 1:
        names = ", ".join(str(found.workspace) for found in candidates)
        raise WalkError(f"Several workspaces share room {room}: {names}.", "Run the command inside the one you mean.")
    return candidates[0]


class Launch(NamedTuple):
    """What `walk` or `watch start` is asked to open."""

    path: Path | None = None
    room: str | None = None
    store: Path | None = None
    resume: bool = False
    archive: Path | None = None
    force: bool = False
    base: str | None = None
    all_worktrees: bool = False
    fresh: bool = False

    @property
    def options(self) -> "StartOptions":
        from diffwalker.lifecycle.start import StartOptions  # Every command imports this module, and few start.

        archive = self.archive and real_path(self.archive)
        return StartOptions(self.resume, archive, self.force, base=self.base, fresh=self.fresh)

    def as_typed(self) -> list[str]:
        """The command-line options that ask another process for the same. The path is left to the caller."""
        values = {"--room": self.room, "--store": self.store, "--archive": self.archive, "--base": self.base}
        switches = {"--resume": self.resume, "--force": self.force, "--all": self.all_worktrees, "--fresh": self.fresh}
        with_values = [f"{name}={value}" for name, value in values.items() if value is not None]
        return with_values + [name for name, is_on in switches.items() if is_on]

    def handle(self, settings: Settings) -> Workspace:
        """Refuse what cannot be started, find the workspace, and begin logging to its file."""
        from diffwalker.lifecycle.logs import log_to_file

        if self.all_worktrees and (self.room or self.store or self.archive or self.force or self.base):
            cause = "--all resumes each worktree's session as it is, with its own room and store."
            raise UsageError(cause, "Leave out --room, --store, --archive, --force and --base.")
        if self.base and self.resume:
            raise UsageError("--base starts a new session, and --resume goes on with the old one.", "Give one of them.")
        if self.fresh and (self.resume or self.all_worktrees):
            raise UsageError("--fresh clears the session, and --resume and --all go on with it.", "Give one of them.")
        if shutil.which("git") is None:
            raise WalkError("git is not on PATH, and diffwalker compares files with it.", "Install git 2.29 or later.")
        require_writable_data()
        resumes = self.resume or (settings.always_on and not self.fresh)
        handle = handle_to_start(settings, self.path, self.room, self.store, resumes)
        log_to_file(handle.workspace)
        return handle
