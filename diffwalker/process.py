"""Making a process that stays open all day light on memory and quick to answer."""

import gc
import sys
from contextlib import suppress


def favour_responsiveness() -> None:
    """Call before the heavy imports, which then also run faster."""
    # The journal in memory has no cycles, and going over it with the default thresholds would hold up keys.
    gc.set_threshold(50_000, 20, 1000)
    # The loop gives the interpreter up at each system call, and waits this long for it while a thread computes.
    sys.setswitchinterval(0.001)


def release_memory() -> None:
    """After bulk work. Glibc keeps what was freed unless it is asked to give it back."""
    import ctypes

    with suppress(AttributeError, OSError):
        ctypes.CDLL(None).malloc_trim(0)
