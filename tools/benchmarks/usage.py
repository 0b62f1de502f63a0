"""What a running program uses: CPU, memory, disk space, and reads of the operator's files."""

import ctypes
import os
import re
import struct
import time
from contextlib import suppress
from pathlib import Path

import psutil

from tools.benchmarks.screens import MeasureError

_IN_ACCESS, _IN_Q_OVERFLOW, _IN_ISDIR = 0x1, 0x4000, 0x40000000
_EVENT = struct.Struct("iIII")


def cpu_seconds(process):
    """Children count, whether they have ended or still run."""
    total = sum(process.cpu_times()[:4])
    for child in process.children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            total += sum(child.cpu_times()[:4])
    return total


def wait_until_idle(process, patience=180):
    """Long enough without work to be sure that the git projection, which starts a second late, is done too."""
    deadline = time.monotonic() + patience
    while time.monotonic() < deadline:
        before = cpu_seconds(process)
        time.sleep(1.3)
        if cpu_seconds(process) - before < 0.1 and not process.children():
            return
    raise MeasureError(f"Still busy after {patience} s.")


def resident_megabytes(process):
    """Now, and at its peak."""
    status = Path(f"/proc/{process.pid}/status").read_text()
    return [int(re.search(rf"{name}:\s*(\d+)", status)[1]) * 1024 / 1e6 for name in ("VmRSS", "VmHWM")]


def folder_bytes(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


class FileReads:
    """Learns from inotify which files in some folders any process reads."""

    def __init__(self, folders):
        libc = ctypes.CDLL(None, use_errno=True)
        self._descriptor = libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        self._files = set()
        for folder in folders:
            if libc.inotify_add_watch(self._descriptor, os.fsencode(folder), _IN_ACCESS) < 0:
                raise MeasureError(f"Cannot watch {folder}: {os.strerror(ctypes.get_errno())}.")

    def close(self):
        os.close(self._descriptor)

    def count(self):
        """Call often, or the kernel's queue overflows."""
        with suppress(BlockingIOError):
            while events := os.read(self._descriptor, 1 << 20):
                offset = 0
                while offset < len(events):
                    watch, mask, _, length = _EVENT.unpack_from(events, offset)
                    offset += _EVENT.size + length
                    if mask & _IN_Q_OVERFLOW:
                        raise MeasureError("Files were read faster than they could be counted.")
                    if mask & _IN_ACCESS and not mask & _IN_ISDIR:
                        self._files.add((watch, events[offset - length : offset]))
        return len(self._files)
