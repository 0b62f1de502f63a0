"""Where diffwalker keeps its files. Hooks import this, so it stays free of `pathlib`."""

import os


def _from_environment(name: str) -> str:
    return os.environ.get(name, "").strip()


def data_dir() -> str:
    """Talking Stick's data directory, which we share."""
    chosen = _from_environment("TALKING_STICK_DATA_DIR")
    base = _from_environment("XDG_DATA_HOME") or os.path.expanduser("~/.local/share")
    return os.path.realpath(chosen or os.path.join(base, "talking-stick"))


def watch_path(*parts: str) -> str:
    """A path in our own part of the data directory."""
    return os.path.join(data_dir(), "watch", *parts)


def private_dir(*parts: str) -> str:
    """Like `watch_path`, for a directory that is created if need be, readable by its owner alone."""
    os.makedirs(watch_path(), mode=0o700, exist_ok=True)
    os.makedirs(watch_path(*parts), mode=0o700, exist_ok=True)
    return watch_path(*parts)


def settings_path() -> str:
    base = _from_environment("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    return os.path.join(base, "talking-stick", "watch.toml")
