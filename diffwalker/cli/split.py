"""`walk --split`: the same command, in a new tmux pane."""

import os
import subprocess
import sys
from pathlib import Path

from diffwalker.base.errors import WalkError
from diffwalker.lifecycle.locate import Launch

# A new pane gets the tmux server's environment, and these decide which session and room it would find.
_CARRIED = ("TALKING_STICK_", "XDG_", "TT_ROOM", "NO_COLOR", "EDITOR", "VISUAL", "PATH", "HOME")
# The pane would close with the command, taking an error message with it.
_KEEP_ERRORS = 'cd "$1" && shift && "$@" || { printf "\\nPress Enter to close. "; read -r _; }'


def open_beside(launch: Launch, eager: bool, review: Path | None, web_port: int | None = None) -> None:
    """Start `walk` with these options in a new tmux pane beside this one."""
    if "TMUX" not in os.environ:
        raise WalkError("--split opens a tmux pane, and this is not inside tmux.", "Start tmux, or leave --split out.")
    words = [sys.executable, "-P", "-m", "diffwalker", "walk", *launch.as_typed()]
    if launch.path:
        words.append(os.path.abspath(launch.path))
    if review:
        words.append(f"--open={review}")
    if eager:
        words.append("--eager")
    if web_port is not None:
        words += ["--web", f"--port={web_port}"]
    variables = [f"{name}={value}" for name, value in os.environ.items() if name.startswith(_CARRIED)]
    beside = ["-t", os.environ["TMUX_PANE"]] if "TMUX_PANE" in os.environ else []
    command = ["sh", "-c", _KEEP_ERRORS, "walk", os.getcwd(), "env", *variables, *words]
    # To tmux, a word that ends in a semicolon ends the command.
    escaped = [word[:-1] + "\\;" if word.endswith(";") else word for word in command]
    done = subprocess.run(["tmux", "split-window", "-h", "-d", *beside, *escaped], capture_output=True, text=True)
    if done.returncode:
        raise WalkError(f"tmux could not open a pane: {done.stderr.strip()}.", "Make room, or leave --split out.")
