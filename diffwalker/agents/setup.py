"""Installing and removing a harness's hooks, for one workspace or for all of a user's."""

import os
import shutil
import sys
import sysconfig
from contextlib import suppress
from pathlib import Path

from diffwalker.agents import hook_settings
from diffwalker.agents.events import HARNESSES
from diffwalker.agents.harnesses import PLUGIN_MARK, PROJECT_FILES, hooks_for, plugin_for, user_file
from diffwalker.errors import UsageError, WalkError
from diffwalker.git import workspace_git
from diffwalker.workspace.checkout import Checkout


class UnreadableSettingsError(WalkError):
    pass


class HookFile:
    """The file that holds one harness's hooks for a workspace or, with None, for the user."""

    def __init__(self, harness: str, workspace: Path | None) -> None:
        if harness not in HARNESSES:
            raise UsageError(f"There is no harness called {harness!r}.", f"Choose one of {', '.join(HARNESSES)}.")
        self.harness = harness
        self._for_user = workspace is None
        if workspace is None:
            self.path = user_file(harness)
        else:
            checkout = Checkout.at(workspace)
            # Codex reads a linked worktree's hooks from the main checkout.
            shared = harness == "codex" and checkout and checkout.is_linked and checkout.main_root
            self.path = (shared or workspace) / PROJECT_FILES[harness]
        self._target = Path(os.path.realpath(self.path))  # A link into somebody's dotfiles must stay a link.
        self._checkout = None if self._for_user else Checkout.around(self._target.parent)

    def has_hooks(self) -> bool:
        try:
            text = self._read()
            return text.startswith(PLUGIN_MARK) if self.harness == "opencode" else hook_settings.has_hooks(text)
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
            remedy = f"`diffwalker setup {self.harness} --print` shows what to add by hand."
            raise UnreadableSettingsError(
                f"{self.path} was left alone, because diffwalker cannot safely edit it: {error}.",
                "Remove the hooks that name diffwalker by hand." if remove else remedy,
            ) from error

    def install(self) -> bool:
        """Whether anything had to change."""
        text = self.preview()
        if text == self._read():
            return False
        if self._is_tracked() and not self.has_hooks():
            raise WalkError(
                f"{self.path} is tracked by git, and the hooks name a path on this machine. It was left alone.",
                f"`diffwalker setup {self.harness} --user` installs them for all your projects instead.",
            )
        if self._checkout and not self._target.exists():
            self._checkout.exclude(self._target)  # First, so that neither git nor the feed ever shows it.
        self._write(text)
        return True

    def remove(self) -> bool:
        """Whether there was anything of ours."""
        text = self.preview(remove=True)
        if text == self._read():
            return False
        if text.strip() not in ("", "{}") or self.path.is_symlink() or self._is_tracked():
            self._write(text)
            return True
        self._target.unlink()
        if self._checkout and not _another_worktree_has(self._checkout, self._target):
            self._checkout.stop_excluding(self._target)
        if not self._for_user:
            with suppress(OSError):  # A folder that holds anything else stays.
                for folder in self.path.parents[: PROJECT_FILES[self.harness].count("/")]:
                    folder.rmdir()
        return True

    def _edited(self, text: str, remove: bool) -> str:
        if self.harness != "opencode":
            return hook_settings.with_hooks(text, {} if remove else hooks_for(self.harness, _our_program()))
        if text and not text.startswith(PLUGIN_MARK):
            raise ValueError("it is somebody else's plugin")
        return "" if remove else plugin_for(_our_program())

    def _read(self) -> str:
        try:
            return self._target.read_bytes().decode()
        except FileNotFoundError:
            return ""

    def _write(self, text: str) -> None:
        """In one step, because a running harness reloads the file."""
        draft = self._target.with_name(f".{self._target.name}.{os.getpid()}.tmp")
        try:
            self._target.parent.mkdir(parents=True, exist_ok=True)
            draft.touch()
            if self._target.exists():
                shutil.copymode(self._target, draft)  # Before the text goes in: settings can hold keys.
            draft.write_bytes(text.encode(errors="backslashreplace"))
            draft.replace(self._target)
        except OSError as error:
            with suppress(OSError):
                draft.unlink()
            raise WalkError(f"{self.path} cannot be written: {error.strerror}.", "Check its folder.") from error

    def _is_tracked(self) -> bool:
        if self._checkout is None:
            return False
        name = self._target.relative_to(self._checkout.root)
        return bool(workspace_git(self._checkout.root, "ls-files", "--", f":(literal){name}"))


def installed(workspace: Path) -> list[str]:
    """The harnesses whose hooks are in place, for this workspace or for the user."""
    return [name for name in HARNESSES if any(HookFile(name, place).has_hooks() for place in (workspace, None))]


def _our_program() -> list[str]:
    """How to start this installation with no help from `PATH`."""
    script = Path(sysconfig.get_path("scripts"), "diffwalker")
    # -P keeps a `json.py` in the agent's folder from being imported.
    return [str(script)] if os.access(script, os.X_OK) else [sys.executable, "-P", "-m", "diffwalker"]


def _another_worktree_has(checkout: Checkout, file: Path) -> bool:
    """All of a repository's worktrees share one exclude list."""
    listing = os.fsdecode(workspace_git(checkout.root, "worktree", "list", "--porcelain")).splitlines()
    roots = [line.removeprefix("worktree ") for line in listing if line.startswith("worktree ")]
    return any(Path(root, file.relative_to(checkout.root)).exists() for root in roots)
