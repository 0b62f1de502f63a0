"""The `watch` commands, which run and look after a session with no screen, and `forget`."""

import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

from diffwalker.base.errors import UsageError, WalkError
from diffwalker.base.text import byte_size, count, some_of
from diffwalker.cli.options import AllWorktrees, Archive, AsJson, Base, Folder, Force, Resume, Room, StoreDir
from diffwalker.cli.output import emit, say, warn
from diffwalker.cli.running import on_workspace
from diffwalker.cli.walk import Fresh

_NAMED_PATHS = 10

app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    name="watch",
    help="Record without a screen, and look after sessions.\n\nExample: diffwalker watch start --background",
    no_args_is_help=True,
)


@app.command()
def start(
    path: Folder = None,
    room: Room = None,
    store: StoreDir = None,
    resume: Resume = False,
    archive: Archive = None,
    force: Force = False,
    base: Base = None,
    all_worktrees: AllWorktrees = False,
    fresh: Fresh = False,
    background: Annotated[bool, typer.Option("--background", help="Detach once recording has begun.")] = False,
) -> None:
    """Record a folder until stopped. This clears its previous session, unless you resume it or set `always_on`.

    Example: diffwalker watch start --resume --background
    """
    from diffwalker.cli.headless import start_watching
    from diffwalker.lifecycle.locate import Launch

    start_watching(Launch(path, room, store, resume, archive, force, base, all_worktrees, fresh), background)


@app.command()
def stop(all_worktrees: AllWorktrees = False, room: Room = None, store: StoreDir = None) -> None:
    """Record what is pending, and stop. The session is kept.

    Example: diffwalker watch stop
    """

    from diffwalker.lifecycle import control

    if all_worktrees:
        from diffwalker.board.rows import stop_all

        stopped, _ = on_workspace(stop_all, room, store)
        say(f"Stopped recording {count(stopped, 'worktree')}. `walk --all` reopens the sessions.")
        return
    pid, handle = on_workspace(control.stop, room, store)
    if pid is None:
        say(f"Nothing is recording {handle.workspace}.")
    else:
        say(f"Stopped the recorder (pid {pid}). `{handle.resume_command()}` reopens the session.")
        if handle.settings.always_on:
            say("`always_on` is set, so an agent's next step here starts another.")


@app.command()
def restart(room: Room = None, store: StoreDir = None) -> None:
    """Start the recorder again with the current settings, resuming its session.

    Example: diffwalker watch restart
    """
    from diffwalker.cli.headless import start_watching
    from diffwalker.lifecycle import control
    from diffwalker.lifecycle.locate import Launch

    outcome, _ = on_workspace(control.restart, room, store)
    if isinstance(outcome, Launch):
        start_watching(outcome, background=True)
    else:
        say(f"Restarted the recorder in its pane (pid {outcome.pid}); nothing was reset.")


@app.command()
def reset(
    archive: Archive = None, force: Force = False, base: Base = None, room: Room = None, store: StoreDir = None
) -> None:
    """Clear the session and begin a new one now. Recording goes on.

    Example: diffwalker watch reset --archive morning.tar.gz
    """

    from diffwalker.lifecycle import control

    pid, handle = on_workspace(lambda handle: control.reset(handle, archive, force, base), room, store)
    if pid is None:
        say(f"Began a new session. Nothing is recording; `{handle.resume_command()}` opens it.")
    else:
        say(f"The recorder (pid {pid}) goes on with a new session.")


@app.command()
def undo_reset(room: Room = None, store: StoreDir = None) -> None:
    """Bring back the session that a start or a reset cleared, with all that has happened since.

    A cleared session is kept for ten minutes, or for `reset_grace_ms`.

    Example: diffwalker watch undo-reset
    """

    from diffwalker.lifecycle import control

    pid, handle = on_workspace(control.undo_reset, room, store)
    if pid is None:
        say(f"Nothing is recording; `{handle.resume_command()}` reopens it.")
    else:
        say(f"The recorder (pid {pid}) goes on with it.")


@app.command()
def status(
    everywhere: Annotated[bool, typer.Option("--all", help="Every workspace that has a session.")] = False,
    room: Room = None,
    store: StoreDir = None,
    as_json: AsJson = False,
) -> None:
    """Say whether this folder is being recorded, by whom and into what.

    Example: diffwalker watch status --all --json
    """
    from diffwalker.lifecycle.status import reports

    found, _ = on_workspace(lambda handle: reports(handle, everywhere), room, store)
    if as_json:
        for report in found:
            emit(report)
    else:
        say("\n\n".join(map(_described, found)) or "No folder has a session. `walk` starts one.")


@app.command()
def gc(
    stores: Annotated[
        bool, typer.Option("--stores", help="Remove what resets and dead recorders left behind.")
    ] = False,
    room: Room = None,
    store: StoreDir = None,
    as_json: AsJson = False,
) -> None:
    """Remove stored versions that no change refers to.

    Example: diffwalker watch gc --stores
    """

    from diffwalker.lifecycle import cleanup

    if not stores:
        (blobs, size), _ = on_workspace(cleanup.collect_blobs, room, store)
        if as_json:
            emit({"blobs": blobs, "bytes": size})
        else:
            say(f"Removed {count(blobs, 'unused blob')} ({byte_size(size)}).")
        return
    sweep, _ = on_workspace(cleanup.collect_stores, room, store)
    removed, rows, kept, stuck, waiting = sweep
    if as_json:
        paths = {"removed": removed, "kept": kept, "waiting": waiting}
        emit({key: list(map(str, found)) for key, found in paths.items()} | {"registry_rows": rows})
    else:
        say(f"Removed {count(len(removed), 'abandoned store')} and {count(rows, 'stale registry row')}.")
        for path in kept:
            say(f"Kept a store whose folder is gone or whose history is corrupt. To drop it: {_removal([path])}")
        if waiting:
            say(f"Kept {count(len(waiting), 'cleared session')} for `watch undo-reset`. To drop: {_removal(waiting)}")
    if stuck:
        raise WalkError(f"Could not remove {count(len(stuck), 'abandoned store')}.", f"`{_removal(stuck)}` shows why.")


@app.command()
def archive(
    to: Annotated[Path, typer.Option("--to", metavar="FILE", help="The .tar.gz to write. It is never overwritten.")],
    room: Room = None,
    store: StoreDir = None,
    as_json: AsJson = False,
) -> None:
    """Save the session as one file that `walk --open` reviews anywhere. Recording goes on.

    Example: diffwalker watch archive --to session.tar.gz
    """

    from diffwalker.lifecycle.archive import archive_session
    from diffwalker.lifecycle.locate import real_path

    written, _ = on_workspace(
        lambda handle: archive_session(handle, real_path(to)), room, store, warn if as_json else say
    )
    if as_json:
        emit({"archive": str(written)})


def forget(
    paths: Annotated[
        list[str] | None, typer.Argument(metavar="PATH...", help="Files, folders or quoted globs.")
    ] = None,
    line_history: Annotated[
        bool, typer.Option("--line-history", help="Erase which prompt wrote each line, for this whole repository.")
    ] = False,
    room: Room = None,
    store: StoreDir = None,
    as_json: AsJson = False,
) -> None:
    """Erase every stored version of some files, and what notes quote of them. This cannot be taken back.

    Their changes stay in the list, and the files themselves are not touched.

    Example: diffwalker forget COUPONS.md
    """

    import asyncio

    from diffwalker.lifecycle import control
    from diffwalker.lifecycle.forget import erase_line_history

    if bool(paths) == line_history:
        raise UsageError("Say what to forget.", "Give some paths, or --line-history alone.")
    if not paths:
        had_any, _ = on_workspace(lambda handle: asyncio.to_thread(erase_line_history, handle), room, store)
        if as_json:
            emit({"line_history": had_any})
        else:
            say("Erased the line history of this repository." if had_any else "There is no line history.")
        return
    report, _ = on_workspace(lambda handle: control.forget(handle, paths), room, store, warn if as_json else say)
    if as_json:
        emit(report._asdict())
        return
    erased = f"{count(report.versions, 'stored version')} and {count(report.quotations, 'quotation')}"
    say(f"Forgot {_some(report.paths)}: erased {erased}.")
    if report.still_stored_as:
        say(f"The same content is still stored as {_some(report.still_stored_as)}. Forget that too to erase it.")
    if report.still_recorded:
        say(f"The next edit of {_some(report.still_recorded)} will be stored again, unless git ignores it.")
    if report.quotations:
        say("Agents and Talking Stick keep what they were already sent.")
    if report.not_searched:
        say(f"Not searched: {', '.join(report.not_searched)}")


def _some(paths: list[str]) -> str:
    return some_of(paths, _NAMED_PATHS)


def _removal(paths: list[Path]) -> str:
    return shlex.join(["rm", "-r", *map(str, paths)])


def _described(report: dict[str, Any]) -> str:
    if report["state"] == "none":
        return f"{report['workspace']} has no session. {report['unrecorded'] or '`walk` starts one.'}"
    room, state = report["room"], report["state"]
    if pid := report["pid"]:
        remarks = {"in the background": report["automatic"], "not responding": report["suspended"]}
        state += f" ({', '.join([f'pid {pid}', *filter(remarks.get, remarks)])})"
    elif report["stop_reason"] not in (None, "stopped"):
        state += f" ({report['stop_reason']})"
    skipped = f", {report['skipped']:,} skipped" if report["skipped"] else ""
    memory = report["memory_bytes"]
    facts = {
        "workspace": report["workspace"],
        "context": report["context_label"],
        "state": state,
        "problem": report["stop_reason"] != "workspace gone" and report["problem"],
        "missed": report["unrecorded"],
        "polling": report["polling"],
        "cost": memory and f"{byte_size(memory)} of memory, {report['cpu_seconds']:,.1f} s of processor time so far",
        "recorded": f"{count(report['changes'], 'change')} in {count(report['files'], 'file')}{skipped}",
        "room": room["kind"] != "local" and f"Talking Stick {room['id']}, {room['owner'] or 'no owner'}",
        "history": f"{report['store']} ({byte_size(report['store_bytes'])})",
    }
    return "\n".join(f"{name:<10} {value}" for name, value in facts.items() if value)
