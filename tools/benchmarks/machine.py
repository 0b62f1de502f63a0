"""The hardware and the versions that a run's figures belong to."""

import os
import platform
import re
import shutil
import sqlite3
import subprocess
from importlib.metadata import version
from pathlib import Path

import psutil

_VERSION_OPTIONS = {"git": "--version", "tmux": "-V", "watch": "--version", "lazygit": "--version"}


def describe_machine(folder):
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    mounts = [mount for mount in psutil.disk_partitions(all=True) if folder.is_relative_to(mount.mountpoint)]
    hardware = [
        f"{os.cpu_count()} cores of {model[1] if model else platform.machine()}",
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB",
        max(mounts, key=lambda mount: len(mount.mountpoint)).fstype,
        f"{platform.system()} {platform.release()}",
        f"load {os.getloadavg()[0]:.1f} at the start",
    ]
    software = [
        *(f"{package} {version(package)}" for package in ("diffwalker", "typer", "urwid", "watchdog")),
        f"Python {platform.python_version()}",
        f"SQLite {sqlite3.sqlite_version}",
        *map(_program_version, _VERSION_OPTIONS),
    ]
    return f"Hardware: {', '.join(hardware)}.\n\nVersions: {', '.join(software)}."


def _program_version(program):
    if not shutil.which(program):
        return f"no {program}"
    said = subprocess.run([program, _VERSION_OPTIONS[program]], capture_output=True, text=True).stdout
    said = said.partition("git version=")[0]  # Lazygit names git's too, and some builds have none of their own.
    found = re.search(r"\d+\.\d[\w.]*", said)
    return f"{program} {found[0] if found else 'of an unknown version'}"
