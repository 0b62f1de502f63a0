"""Processes: whether one is running, and which one called us. Hooks import this, so it imports little."""

import os

_SHELLS = ("sh", "bash", "dash", "zsh", "ksh", "fish")


def is_running(pid: int) -> bool:
    """Whether a process exists and has not ended. One that has ended stays listed until its parent notices."""
    try:
        os.kill(pid, 0)
    except (ProcessLookupError, OverflowError):
        return False
    except PermissionError:
        return True
    return _status(pid)[:1] != ["Z"]


def calling_program(own_words: str, may_run_ps: bool) -> str | None:
    """A mark for the nearest ancestor that is no shell and no wrapper, which would have `own_words` in its command.

    Where there is no /proc this takes a run of `ps`, which is too slow to do often.
    """
    pid = os.getppid()
    while pid > 1:
        found = _parent_and_command(pid, may_run_ps)
        if found is None:
            return None
        parent, command = found
        if os.path.basename(command.partition(" ")[0]).lstrip("-") not in _SHELLS and own_words not in command:
            return f"{pid} {_start_time(pid)} {_pid_namespace()}"
        pid = parent
    return None


def has_ended(mark: str) -> bool:
    """Whether the process with a mark from `calling_program` is known to have ended. Its id may be in use again."""
    pid, started, namespace = mark.split(" ")
    if namespace != _pid_namespace():
        return False  # In another container the same id is another process.
    return not is_running(int(pid)) or _start_time(int(pid)) not in (started, "")


def seconds_running(pid: int) -> float:
    """How long ago a process started, on Linux. It is infinite if that is not known."""
    ticks = _start_time(pid)
    if not ticks:
        return float("inf")
    with open("/proc/uptime") as file:
        return float(file.read().split()[0]) - int(ticks) / os.sysconf("SC_CLK_TCK")


def usage_of(pid: int) -> tuple[int | None, float | None]:
    """A process's resident bytes, and the processor seconds that it has used. Both are None once it has gone."""
    if status := _status(pid):
        return int(status[21]) * os.sysconf("SC_PAGE_SIZE"), sum(map(int, status[11:13])) / os.sysconf("SC_CLK_TCK")
    with os.popen(f"ps -o rss= -o time= -p {pid:d} 2>/dev/null") as listing:
        fields = listing.read().split()
    if not fields:
        return None, None
    parts = reversed(fields[1].replace(",", ".").split(":"))
    return int(fields[0]) * 1024, sum(float(part) * 60**place for place, part in enumerate(parts))


def is_below(pid: int, ancestor: int) -> bool:
    """Whether a process descends from another, on Linux."""
    while status := _status(pid):
        pid = int(status[1])
        if pid == ancestor:
            return True
    return False


def _parent_and_command(pid: int, may_run_ps: bool) -> tuple[int, str] | None:
    try:
        if status := _status(pid):
            with open(f"/proc/{pid}/cmdline", "rb") as file:
                return int(status[1]), os.fsdecode(file.read().replace(b"\0", b" "))
        if not may_run_ps:
            return None
        with os.popen(f"ps -ww -o ppid= -o command= -p {pid:d}") as listing:
            parent, command = listing.read().split(maxsplit=1)
        return int(parent), command
    except (OSError, ValueError):
        return None


def _status(pid: int) -> list[str]:
    """The fields of Linux's /proc/PID/stat that follow the name: the state, the parent, and so on."""
    try:
        with open(f"/proc/{pid}/stat", "rb") as file:
            return file.read().rpartition(b")")[2].decode().split()
    except OSError:
        return []


def _start_time(pid: int) -> str:
    status = _status(pid)
    return status[19] if status else ""


def _pid_namespace() -> str:
    try:
        return os.readlink("/proc/self/ns/pid")
    except OSError:
        return ""
