"""Killing a command, filling its disk or failing its I/O at its n-th write. faults.c does it from inside."""

import ctypes
import errno
import mmap
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

KILL, DISK_FULL, IO_ERROR = 0, errno.ENOSPC, errno.EIO
NEVER = 2**62


class _Plan(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_int64) for name in ("seen", "at", "fault", "struck")),
        ("folder", ctypes.c_char * 1024),
    )


class Saboteur:
    """Acts on processes that have `env` in their environment. It is `available` on Linux with a C compiler."""

    def __init__(self, folder):
        library, plan = folder / "faults.so", folder / "plan"
        plan.write_bytes(bytes(ctypes.sizeof(_Plan)))
        with plan.open("r+b") as file:
            self.plan = _Plan.from_buffer(mmap.mmap(file.fileno(), 0))
        self.available = sys.platform == "linux" and shutil.which("cc") is not None
        self.env = {}
        if self.available:
            source = Path(__file__).with_suffix(".c")
            subprocess.run(["cc", "-shared", "-fPIC", "-U_FORTIFY_SOURCE", "-o", library, source, "-ldl"], check=True)
            self.env = {"LD_PRELOAD": str(library), "FAULT_PLAN": str(plan)}

    @contextmanager
    def striking(self, folder, fault, at):
        """Afterwards `plan.seen` is how many writes there were below `folder`, and `plan.struck` whether one failed."""
        plan = self.plan
        plan.seen, plan.at, plan.fault, plan.struck = 0, at, fault, 0
        plan.folder = os.fsencode(os.path.realpath(folder))
        try:
            yield plan
        finally:
            plan.folder = b""
