"""Processes: whether one is running, and keeping our own light and quick. Hooks import this, so it imports little."""

import gc
import os
import sys


def is_running(pid: int) -> bool:
    """Whether a process exists and has not ended. One that has ended stays listed until its parent notices."""
    try:
        os.kill(pid, 0)
    except (ProcessLookupError, OverflowError):
        return False
    except PermissionError:
        return True
    try:
        with open(f"/proc/{pid}/stat", "rb") as file:
            return not file.read().rpartition(b")")[2].startswith(b" Z")
    except OSError:  # Only Linux has that file.
        return True


def favour_responsiveness() -> None:
    """Tune the interpreter for quick keys. Call it before the heavy imports, which then also run faster."""
    # Our records have no cycles, and going over them all with the default thresholds would hold up keys.
    gc.set_threshold(50_000, 20, 1000)
    # The loop gives the interpreter up at each system call, and waits this long for it while a thread computes.
    sys.setswitchinterval(0.001)


def release_memory() -> None:
    """Give freed memory back to the system after bulk work. Glibc keeps it unless asked."""
    import ctypes

    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
