"""Installing and removing a harness's hooks and our MCP server, for one workspace or for all of a user's."""

import importlib.util
import os
import re
import shutil
import sys
import sysconfig
from abc import ABC, abstractmethod
from contextlib import suppress
from pathlib import Path
from typing import Self

import tomlkit

from diffwalker.agents import hook_settings, mcp_settings
from diffwalker.agents.events import HARNESSES
from diffwalker.agents.harnesses import OWN_FILE_MARKS, PROJECT_FILES, copilot_handlers, hooks_for, user_file
from diffwalker.agents.plugin_text import with_plugin
from diffwalker.base.errors import UsageError, WalkError
from diffwalker.base.explain_errors import EXPECTED
from diffwalker.base.paths import settings_path
from diffwalker.base.settings import parse_settings
from diffwalker.base.text import decode
from diffwalker.git.checkout import Checkout
from diffwalker.git.runner import workspace_git
from diffwalker.git.worktrees import worktrees_of
from diffwalker.rooms.builtin.database import open_room


class UnreadableSettingsError(WalkError):
    """A harness's file that we could not edit without losing something."""


class SettingsFile(ABC):
    """A harness's file, for a workspace or, with None, for the user, to which we add something of ours."""

    what: str  # What we add, in words.
    option: str  # What `setup` is given for it.

    def __init__(self, harness: str, workspace: Path | None) -> None:
        if harness not in HARNESSES:
            raise UsageError(f"diffwalker knows no agent called {harness!r}.", f"Choose one of {', '.join(HARNESSES)}.")
        self.harness = harness
        self._folder = self._project_folder(workspace) if workspace else None
        self.path = self._path_in(self._folder)
        self._target = Path(os.path.realpath(self.path))  # A link into somebody's dotfiles must stay a link.
        self._checkout = Checkout.around(self._target.parent) if workspace else None

    @abstractmethod
    def _path_in(self, folder: Path | None) -> Path: ...

    @abstractmethod
    def _holds_ours(self, text: str) -> bool: ...

    @abstractmethod
    def _edited(self, text: str, remove: bool) -> str: ...

    def _project_folder(self, workspace: Path) -> Path:
        return workspace

    @property
    def title(self) -> str:
        return f"diffwalker's {self.what} for {HARNESSES[self.harness]}"

    def covering_file(self) -> Self | None:
        """The user's file, if that is another one and already has what we would add here."""
        for_user = type(self)(self.harness, None)
        return for_user if for_user.path != self.path and for_user.is_installed() else None

    def is_installed(self) -> bool:
        try:
            return self._holds_ours(self._read())
        except (OSError, ValueError, RecursionError):
            return False

    def ours_alone(self) -> str:
        """What the file would hold if it held nothing else."""
        return self._edited("", remove=False)

    def preview(self, remove: bool = False) -> str:
        """The file as it would be. Empty if it would be gone."""
        try:
            return self._edited(self._read(), remove)
        except (OSError, ValueError, RecursionError) as error:
            remedy = f"`diffwalker setup {self.harness}{self.option} --print` shows what to add by hand."
            raise UnreadableSettingsError(
                f"{self.path} was left alone, because diffwalker cannot safely edit it: {error}.",
                "Remove what names diffwalker by hand." if remove else remedy,
            ) from error

    def install(self) -> bool:
        """Add what is ours to the file, and return whether anything had to change."""
        text = self.preview()
        if text == self._read():
            return False
        if self._is_tracked() and not self.is_installed():
            raise WalkError(
                f"{self.path} is tracked by git, and our entries name a path on this machine. It was left alone.",
                f"`diffwalker setup {self.harness}{self.option} --user` installs them for all your projects instead.",
            )
        if self._checkout and not self._target.exists():
            self._checkout.exclude(self._target)  # First, so that neither git nor the feed ever shows it.
        self._write(text)
        return True

    def remove(self) -> bool:
        """Take what is ours out of the file, and return whether there was anything."""
        text = self.preview(remove=True)
        if text == self._read():
            return False
        if text.strip() not in ("", "{}") or self.path.is_symlink() or self._is_tracked():
            self._write(text)
            return True
        self._target.unlink()
        if self._checkout and not _another_worktree_has(self._checkout, self._target):
            self._checkout.stop_excluding(self._target)
        if self._folder:
            with suppress(OSError):  # A folder that holds anything else stays.
                for folder in self.path.relative_to(self._folder).parents[:-1]:
                    (self._folder / folder).rmdir()
        return True

    def _read(self) -> str:
        try:
            return self._target.read_bytes().decode()
        except FileNotFoundError:
            return ""

    def _write(self, text: str) -> None:
        _replace(self._target, text)

    def _is_tracked(self) -> bool:
        if self._checkout is None:
            return False
        name = self._target.relative_to(self._checkout.root)
        return bool(workspace_git(self._checkout.root, "ls-files", "--", f":(literal){name}"))


class HookFile(SettingsFile):
    """The file that holds a harness's hooks."""

    what = "hooks"
    option = ""

    def _project_folder(self, workspace: Path) -> Path:
        checkout = Checkout.at(workspace)
        # Codex reads a linked worktree's hooks from the main checkout.
        return checkout.main_root if self.harness == "codex" and checkout and checkout.is_linked else workspace

    def _path_in(self, folder: Path | None) -> Path:
        return folder / PROJECT_FILES[self.harness] if folder else user_file(self.harness)

    def _holds_ours(self, text: str) -> bool:
        mark = OWN_FILE_MARKS.get(self.harness)
        return mark in text if mark else hook_settings.has_hooks(text)

    def _edited(self, text: str, remove: bool) -> str:
        if self.harness == "copilot":
            return hook_settings.with_handlers(text, {} if remove else copilot_handlers(_our_program()))
        if self.harness not in OWN_FILE_MARKS:
            return hook_settings.with_hooks(text, {} if remove else hooks_for(self.harness, _our_program()))
        if text and OWN_FILE_MARKS[self.harness] not in text:
            raise ValueError("it is somebody else's file")
        return with_plugin(text, None if remove else _our_program())


class McpFile(SettingsFile):
    """The file that registers a harness's MCP servers."""

    what = "MCP tools"
    option = " --mcp"

    def _path_in(self, folder: Path | None) -> Path:
        return folder / mcp_settings.PROJECT_FILES[self.harness] if folder else mcp_settings.user_settings(self.harness)

    def _holds_ours(self, text: str) -> bool:
        return mcp_settings.has_server(self.harness, text)

    def _edited(self, text: str, remove: bool) -> str:
        return mcp_settings.with_server(self.harness, text, None if remove else _our_program())


def require_mcp_library() -> None:
    if importlib.util.find_spec("mcp") is None:
        raise WalkError(
            "The MCP server needs the package `mcp`, which is not installed.",
            "Install diffwalker with its extra, as `diffwalker[mcp]`, or run `pipx inject diffwalker mcp`.",
        )


def installed(workspace: Path) -> list[str]:
    """The harnesses whose hooks are in place, for this workspace or for the user."""
    return [name for name in HARNESSES if any(HookFile(name, place).is_installed() for place in (workspace, None))]


def on_this_machine() -> list[str]:
    """The harnesses whose program is on `PATH`."""
    return [name for name in HARNESSES if shutil.which(name)]


def worktrees_without_hooks(harness: str, workspace: Path) -> int:
    """How many of the repository's other worktrees would run this harness without our hooks."""
    checkout = Checkout.at(workspace)
    if checkout is None or HookFile(harness, None).is_installed():
        return 0
    others = [root for root in worktrees_of(checkout.common_dir) if root != checkout.root]
    return sum(not HookFile(harness, root).is_installed() for root in others)


def set_always_on(is_on: bool) -> bool:
    """Write the setting into the settings file, leaving the rest as it is. Returns whether that changed anything."""
    file = Path(os.path.realpath(settings_path()))
    content = file.read_bytes() if file.exists() else b""
    if parse_settings(content, {}, settings_path()).always_on == is_on:
        return False
    settings = tomlkit.parse(re.sub(r"\r(?!\n)", "\n", decode(content)))
    settings["always_on"] = is_on
    _replace(file, settings.as_string())
    return True


def expect_hooks() -> None:
    """Create the room. Hooks leave no trace until it is there, and `doctor` could not tell that they fire."""
    with suppress(*EXPECTED):  # `doctor` names what is wrong with the data directory.
        open_room().close()


def _replace(file: Path, text: str) -> None:
    """Replace a file in one step, because running programs reload it."""
    draft = file.with_name(f".{file.name}.{os.getpid()}.tmp")
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        draft.touch()
        if file.exists():
            shutil.copymode(file, draft)  # Before the text goes in: settings can hold keys.
        draft.write_bytes(text.encode(errors="backslashreplace"))
        draft.replace(file)
    except OSError as error:
        with suppress(OSError):
            draft.unlink()
        raise WalkError(f"{file} cannot be written: {error.strerror}.", "Check its folder.") from error


def _our_program() -> list[str]:
    """How to start this installation with no help from `PATH`."""
    script = Path(sysconfig.get_path("scripts"), "diffwalker")
    # -P keeps a `json.py` in the agent's folder from being imported.
    return [str(script)] if os.access(script, os.X_OK) else [sys.executable, "-P", "-m", "diffwalker"]


def _another_worktree_has(checkout: Checkout, file: Path) -> bool:
    """Whether another worktree has the same file, and so still needs its line in the exclude list that they share."""
    name = file.relative_to(checkout.root)
    return any((root / name).exists() for root in worktrees_of(checkout.common_dir))
