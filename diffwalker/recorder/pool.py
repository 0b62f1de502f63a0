"""The recorder's threads. Asyncio's own pool is small, and a file must not wait there behind a search or a diff."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

_POOL = ThreadPoolExecutor(64, "recorder")  # A thread is started only when all the others are busy.


def start_thread(function: Callable[[], T]) -> Future[T]:
    """Start a call whose result another thread will wait for."""
    return _POOL.submit(function)


async def in_thread(function: Callable[P, T], *arguments: P.args, **options: P.kwargs) -> T:
    return await asyncio.wrap_future(_POOL.submit(function, *arguments, **options))
