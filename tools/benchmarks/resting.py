"""Measures of a pane or a recorder that sits open: its CPU, its store and its memory."""

import time
from contextlib import ExitStack

from diffwalker.base.settings import Settings
from tools.benchmarks.bench import LAZYGIT, WATCH
from tools.benchmarks.repositories import source_name
from tools.benchmarks.table import Row
from tools.benchmarks.usage import cpu_seconds, folder_bytes, resident_megabytes, wait_until_idle


def idle(bench):
    """The CPU time of a writer pane, an attached pane and lazygit, each with its children, over the same two minutes.

    These follow a few saves, so rows are still fading for the first minute. A quick run lasts one reconcile interval.
    `watch` runs afterwards for five seconds, since it would load the machine. Memory is read at the end.
    """
    repository = bench.repository()
    session, seconds = bench.new_session(repository), bench.choose(120, Settings().reconcile_interval_ms // 1000 + 1)
    with ExitStack() as stack:
        panes = _panes_in_use(bench, session, stack)
        store_before = folder_bytes(session.store.path)
        percents = _percent_of_a_core({name: pane.process for name, pane in panes.items()}, seconds)
        growth = folder_bytes(session.store.path) - store_before
        memory_rows = list(_memory_rows(panes, f"after {seconds} s idle"))
    for name, target in (("writer", 0.4), ("attached", 1)):
        measure = f"Idle CPU over {seconds} s, {name} pane"
        yield Row(measure, percents[name], "%", percents.get(LAZYGIT), LAZYGIT, at_most=target)
    if WATCH in bench.peers:
        with bench.peer(WATCH, repository) as pane:
            theirs = _percent_of_a_core({WATCH: pane.process}, 5)[WATCH]
        yield Row(f"Idle CPU over {seconds} s, writer pane", percents["writer"], "%", theirs, WATCH)
    yield Row("Growth of the store while idle", growth, "bytes", at_most=0)
    yield from memory_rows


def always_on(bench):
    """The CPU time and memory of the recorder that a hook starts, at rest after a few saves, with its children."""
    repository, seconds = bench.repository(), bench.choose(120, Settings().reconcile_interval_ms // 1000 + 1)
    session = bench.new_session(repository)
    session.hook("UserPromptSubmit", prompt="Save a few files")
    with session.automatic_recorder() as recorder:
        for number in range(0, 100, 20):
            repository.save(number, f"marker_{number}_end")
        session.hook("Stop")
        wait_until_idle(recorder)
        percent = _percent_of_a_core({"recorder": recorder}, seconds)["recorder"]
        megabytes, _ = resident_megabytes(recorder)
    yield Row(f"Idle CPU over {seconds} s, recorder with no screen", percent, "%", at_most=0.2)
    yield Row(f"Memory after {seconds} s idle, recorder with no screen", megabytes, "MB", at_most=45)


def memory(bench):
    """Resident memory, now and at its peak, after the baseline and a few saves whose diffs were shown."""
    with ExitStack() as stack:
        panes = _panes_in_use(bench, bench.new_session(bench.repository()), stack)
        yield from _memory_rows(panes, "after a few saves")


def _panes_in_use(bench, session, stack):
    writer = stack.enter_context(session.writer())
    panes = {"writer": writer, "attached": stack.enter_context(session.attached())}
    for number in range(0, 100, 20):
        session.repository.save(number, f"marker_{number}_end")
        writer.shows(source_name(number))
    for pane in panes.values():
        pane.shows(f"marker_{number}_end")
    if LAZYGIT in bench.peers:
        panes[LAZYGIT] = stack.enter_context(bench.peer(LAZYGIT, session.repository))
    wait_until_idle(writer.process)
    return panes


def _percent_of_a_core(processes, seconds):
    before = {name: cpu_seconds(process) for name, process in processes.items()}
    time.sleep(seconds)
    return {name: (cpu_seconds(process) - before[name]) / seconds * 100 for name, process in processes.items()}


def _memory_rows(panes, when):
    theirs = resident_megabytes(panes[LAZYGIT].process) if LAZYGIT in panes else (None, None)
    for name in ("writer", "attached"):
        now, peak = resident_megabytes(panes[name].process)
        yield Row(f"Memory {when}, {name} pane", now, "MB", theirs[0], LAZYGIT, at_most=60)
        yield Row(f"Peak memory {when}, {name} pane", peak, "MB", theirs[1], LAZYGIT)
