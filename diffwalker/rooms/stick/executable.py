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


def is_ours(path: str) -> bool:
    try:
        with open(path, "rb") as file:
            return _OUR_LAUNCHER in file.read(_LAUNCHER_BYTES)
    except OSError:
        return False
