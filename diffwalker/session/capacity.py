"""Fitting a process for many workspaces: its threads, its open files and its memory."""

import asyncio
import ctypes
import logging
import resource
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

log = logging.getLogger(__name__)

_THREADS_EACH = 2
_DESCRIPTORS_EACH = 64
_DATABASE_BYTES = 12 * 1024 * 1024
_M_ARENA_MAX = -8  # From glibc's malloc.h.


def make_room_for(workspaces: int) -> None:
    # Asyncio's own pool has as few as five threads, and long work in one workspace must not hold up the others.
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_THREADS_EACH * (workspaces + 2), "board"))
    _allow_open_files(_DESCRIPTORS_EACH * (workspaces + 2))
    # Each of the many connections has a cache, and this limit is on all of them together.
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(f"PRAGMA soft_heap_limit = {_DATABASE_BYTES}")
    # Glibc would give the many threads heaps of their own, each with its own unused space.
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_ARENA_MAX, 1)


def _allow_open_files(wanted: int) -> None:
    allowed, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    if most != resource.RLIM_INFINITY:
        wanted = min(wanted, most)
    if allowed != resource.RLIM_INFINITY and allowed < wanted:
        try:
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, most))
        except (OSError, ValueError) as error:
            log.warning("The limit on open files stays at %d: %s", allowed, error)
