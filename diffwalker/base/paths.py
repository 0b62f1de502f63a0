"""Where diffwalker keeps its files. Hooks import this, so it stays free of `pathlib`."""

import errno
import os

from diffwalker.base.errors import WalkError

_CHOOSE_ANOTHER = "set TALKING_STICK_DATA_DIR to a folder that you can write."


def _from_environment(name: str) -> str:
    return os.environ.get(name, "").strip()


def data_dir() -> str:
    """Talking Stick's data directory, which we share."""
    chosen = _from_environment("TALKING_STICK_DATA_DIR")
    return os.path.realpath(chosen or os.path.join(_data_home(), "talking-stick"))


def _data_home() -> str:
    folder = _from_environment("XDG_DATA_HOME") or os.path.expanduser("~/.local/share")
    if folder == "~/.local/share":  # Left as it is, it would name a folder called `~` in the workspace.
        raise WalkError(
            "Cannot find ~/.local/share/talking-stick: HOME is not set, and this user has no home folder.",
            f"Set HOME, or {_CHOOSE_ANOTHER}",
        )
    return folder


def watch_path(*parts: str) -> str:
    """A path in our own part of the data directory."""
    return os.path.join(data_dir(), "watch", *parts)


def private_dir(*parts: str) -> str:
    """Like `watch_path`, for a directory that is created if need be, readable by its owner alone."""
    try:
        os.makedirs(watch_path(), mode=0o700, exist_ok=True)
        os.makedirs(watch_path(*parts), mode=0o700, exist_ok=True)
    except OSError as error:
        if error.errno not in (errno.EACCES, errno.EPERM, errno.EROFS, errno.ENOTDIR, errno.EEXIST):
            raise
        raise WalkError(
            f"Cannot create {error.filename}: {error.strerror}.", f"Make its folder writable, or {_CHOOSE_ANOTHER}"
        ) from error
    return watch_path(*parts)


def require_writable_data() -> None:
    """Raise unless we may write in our own part of the data directory."""
    if not os.access(private_dir(), os.W_OK):
        raise WalkError(f"Cannot write in {watch_path()}.", f"Make it writable, or {_CHOOSE_ANOTHER}")


def settings_path() -> str:
    base = _from_environment("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    return os.path.join(base, "talking-stick", "watch.toml")
