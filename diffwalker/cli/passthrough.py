"""Handing a `tt` command that is not ours to Talking Stick, as if we had never been in between."""

from __future__ import annotations

import os
import signal
import sys

from diffwalker.base.real_tt import find_real_tt

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn


def run_real_tt(arguments: list[str]) -> NoReturn:
    program = find_real_tt()
    if program is None:
        sys.exit(
            "This `tt` is diffwalker's, and has only `tt walk` and `tt watch`. Other commands go to Talking Stick's "
            "own `tt`, which is not on PATH. Install Talking Stick, or see `diffwalker --help`."
        )
    # Python ignores these two at start-up, and an ignored signal stays ignored across exec.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execve(program, [program, *arguments], _environment_at_start())
    except OSError as error:
        sys.exit(f"Cannot run Talking Stick's {program}: {error.strerror}. Reinstall it, or take it off PATH.")


def _environment_at_start() -> dict[bytes, bytes]:
    """Our environment less the LC_CTYPE that Python sets in the C locale."""
    environment = dict(os.environb)
    try:
        with open("/proc/self/environ", "rb") as file:
            entries = file.read().split(b"\0")
    except OSError:
        # Python turns its UTF-8 mode on by itself in just that case.
        if sys.flags.utf8_mode and b"PYTHONUTF8" not in environment and sys.version_info < (3, 15):
            environment.pop(b"LC_CTYPE", None)
        return environment
    environment.pop(b"LC_CTYPE", None)
    for name, _, value in (entry.partition(b"=") for entry in entries):
        if name == b"LC_CTYPE":
            environment[name] = value
    return environment
