"""Running another program within a time limit, without blocking the loop. For git, see `git/runner.py`."""

import asyncio
import math
import os
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from threading import Event
from typing import NamedTuple

from diffwalker.base.tasks import run_to_end

MOST_OUTPUT_BYTES = 4_000_000

_CHECK_SECONDS = 0.01


class Finished(NamedTuple):
    """A program's exit status, standard output and standard error."""

    status: int
    output: str
    errors: str


class TooMuchOutputError(OSError):
    """A program was ended because it printed more than `MOST_OUTPUT_BYTES`."""


async def run_program(
    command: Sequence[str],
    seconds: float,
    *,
    folder: Path | None = None,
    environment: Mapping[str, str] | None = None,
    stdin: bytes = b"",
    locks: Sequence[int] = (),
) -> Finished:
    """Run a program to its end. Raises `TimeoutError`, `TooMuchOutputError`, or another `OSError` if it cannot start.

    On those errors, and when the caller is cancelled, the program and its children are killed first. It inherits the
    descriptors in `locks`.
    """
    stop = Event()
    work = partial(_run, command, seconds, stop, folder, environment, stdin, locks)
    # A thread of its own, so that hung programs cannot use up the threads that the recorder reads files with.
    thread = ThreadPoolExecutor(1)
    running = asyncio.get_running_loop().run_in_executor(thread, work)
    thread.shutdown(wait=False)
    return await run_to_end(running, stop.set)


def _run(
    command: Sequence[str],
    seconds: float,
    stop: Event,
    folder: Path | None,
    environment: Mapping[str, str] | None,
    stdin: bytes,
    locks: Sequence[int],
) -> Finished:
    # Files, not pipes: if we die the program still reads its whole input, and no child of its can keep us waiting.
    with TemporaryFile() as given, TemporaryFile() as output, TemporaryFile() as errors:
        given.write(stdin)
        given.seek(0)
        process = subprocess.Popen(
            command,
            cwd=folder,
            env=environment,
            stdin=given,
            stdout=output,
            stderr=errors,
            pass_fds=locks,
            start_new_session=True,
            # The alarm survives exec. It ends a hung program, and frees its locks, when we are not there to do so.
            preexec_fn=partial(signal.alarm, math.ceil(seconds) + 1) if locks else None,
        )
        try:
            _wait(process, seconds, stop, [output.fileno(), errors.fileno()])
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError, PermissionError):  # It has just ended by itself.
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()
        output.seek(0)
        errors.seek(0)
        printed = (file.read(MOST_OUTPUT_BYTES).decode(errors="replace") for file in (output, errors))
        return Finished(process.returncode, *printed)


def _wait(process: subprocess.Popen[bytes], seconds: float, stop: Event, outputs: Sequence[int]) -> None:
    """Return when the process has ended or `stop` is set."""
    deadline = time.monotonic() + seconds
    while not stop.wait(_CHECK_SECONDS):
        has_ended = process.poll() is not None
        if any(os.fstat(descriptor).st_size > MOST_OUTPUT_BYTES for descriptor in outputs):
            raise TooMuchOutputError("it printed too much")
        if has_ended:
            return
        if time.monotonic() > deadline:
            raise TimeoutError(f"it did not finish within {seconds:g} s")
