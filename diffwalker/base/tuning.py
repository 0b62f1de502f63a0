"""Keeping our own process quick and small."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from diffwalker.base.disk import c_library

_M_ARENA_MAX = -8  # From glibc's malloc.h.


def favour_responsiveness() -> None:
    """Tune the interpreter for quick keys and little memory. Call it first: the heavy imports then run faster."""
    # Few of our objects are in cycles, and going over them all with the default thresholds would hold up keys.
    # The oldest are still gone over now and then, or a cycle among them would never be freed.
    gc.set_threshold(50_000, 2, 2)
    # The loop gives the interpreter up at each system call, and waits this long for it while a thread computes.
    sys.setswitchinterval(0.001)
    # Glibc gives each thread a heap of its own, and each heap keeps what was freed in it.
    _call_glibc("mallopt", _M_ARENA_MAX, 1)


@contextmanager
def loading_code() -> Iterator[None]:
    """For a block of imports. What they make lasts as long as the process, so the collector need never go over it."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def release_memory() -> None:
    """Free what bulk work has left behind, and give it back to the system."""
    gc.collect()
    trim_heap()


def trim_heap() -> None:
    """Give back the memory that is free already, in about a millisecond. Glibc keeps it unless asked."""
    _call_glibc("malloc_trim", 0)


def _call_glibc(name: str, *arguments: int) -> None:
    """Other C libraries may lack the function, and then nothing happens."""
    if function := getattr(c_library(), name, None):
        function(*arguments)
