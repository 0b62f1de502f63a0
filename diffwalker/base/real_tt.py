"""Finding Talking Stick's own program, whose name we share. Passthrough imports this, so it stays light."""

import os

# Every installer's launcher for our `tt` names this module.
_OUR_LAUNCHER = b"diffwalker.cli.entry"
_LAUNCHER_BYTES = 4096


def find_real_tt() -> str | None:
    """The first `tt` on PATH that is no install of diffwalker's, else `rooms`, its other name."""
    for name in ("tt", "rooms"):
        for folder in os.get_exec_path():
            # A relative entry would run whatever an agent had left in the workspace under that name.
            path = os.path.join(folder, name)
            if os.path.isabs(folder) and os.path.isfile(path) and os.access(path, os.X_OK) and not is_ours(path):
                return path
    return None


def replaced_tt() -> str | None:
    """A `tt` that is not ours though it stands beside our `walk`, where ours was installed."""
    for folder in os.get_exec_path():
        path = os.path.join(folder, "tt")
        if os.path.isabs(folder) and is_ours(os.path.join(folder, "walk")):
            return path if os.path.isfile(path) and not is_ours(path) else None
    return None


def is_ours(path: str) -> bool:
    """Whether a file is one of diffwalker's launchers. A missing or unreadable one is not."""
    try:
        with open(path, "rb") as file:
            return _OUR_LAUNCHER in file.read(_LAUNCHER_BYTES)
    except OSError:
        return False
