"""Stopping, restarting, resetting, cleaning and archiving a session from a shell."""

import shlex
from pathlib import Path

from diffwalker.cli.launch import Launch, resume_command
from diffwalker.cli.output import emit, say, warn
from diffwalker.errors import WalkError
from diffwalker.session import cleaning
from diffwalker.session.archiving import check_destination, write_archive
from diffwalker.session.books import NoSessionError
from diffwalker.session.locate import real_path
from diffwalker.session.opening import StartOptions
from diffwalker.session.requests import ask_writer, until_gone, until_watching, writing_briefly
from diffwalker.session.resetting import remove_old_stores
from diffwalker.session.site import Site
from diffwalker.store.directory import check_ownership
from diffwalker.text import byte_size, count


def _require_store(site: Site) -> None:
    """Also keeps a `--store` that names the wrong place from reaching this folder's writer."""
    if not check_ownership(site.store, site.workspace):
        raise NoSessionError(site)
    found = site.registry.find(site.workspace)
    if found and found.store != site.store and site.writer_status().alive:
        raise WalkError(f"This folder is being recorded into {found.store.path}.", "Leave out --store.")


async def _see_it_watching(site: Site, otherwise: str) -> None:
    if not (status := await until_watching(site)).alive:
        raise WalkError(otherwise, status.detail or f"`{resume_command(site)}` goes on with the session.")


async def stop(site: Site) -> None:
    async with site.gate():
        if not (writer := await site.settled_status()).alive:
            say(f"Nothing is recording {site.workspace}.")
            return
        _require_store(site)
    answer = await ask_writer(site, writer, "stop") or {}
    if (status := await until_gone(site, writer, answer.get("exiting", False))).reason == "failed":
        raise WalkError(f"The writer (pid {writer.pid}) stopped, but may have missed the last edits. {status.detail}")
    say(f"Stopped the writer (pid {writer.pid}). `{resume_command(site)}` reopens the session.")


async def restart(site: Site) -> Launch | None:
    """A pane restarts its own writer. Otherwise, returns what to start in the background."""
    async with site.gate():
        writer = await site.settled_status()
        _require_store(site)
    answer = await ask_writer(site, writer, "restart") if writer.alive else None
    if answer is not None and not answer.get("exiting"):
        await _see_it_watching(site, "The writer stopped while restarting.")
        say(f"Restarted the writer in its pane (pid {writer.pid}); nothing was reset.")
        return None
    if answer is not None:
        await until_gone(site, writer, exiting=True)
    return Launch(
        site.folder if site.folder.is_dir() else site.workspace, site.named_room, site.store.path, resume=True
    )


async def reset(site: Site, archive: Path | None, force: bool) -> None:
    archive = archive and real_path(archive)
    if archive:
        check_destination(site, archive)
    while True:
        async with site.gate():
            _require_store(site)
            if not (status := await site.settled_status()).alive:
                async with writing_briefly(site, StartOptions(False, archive, force)):
                    await remove_old_stores(site)
                say(f"Captured a new baseline. Nothing is recording; `{resume_command(site)}` goes on from it.")
                return
        async with site.reset_wish.holding():
            answer = await ask_writer(site, status, "reset", archive=archive and str(archive), force=force)
        if answer is not None:
            await _see_it_watching(site, "The session was reset, but its writer then stopped.")
            say(f"The writer (pid {status.pid}) goes on from a new baseline.")
            return


async def collect_blobs(site: Site, as_json: bool) -> None:
    blobs, size = await cleaning.collect_blobs(site)
    if as_json:
        emit({"blobs": blobs, "bytes": size})
    else:
        say(f"Removed {count(blobs, 'unused blob')} ({byte_size(size)}).")


async def collect_stores(site: Site, as_json: bool) -> None:
    removed, rows, kept, stuck = await cleaning.collect_stores(site)
    if as_json:
        emit({"removed": list(map(str, removed)), "registry_rows": rows, "kept": list(map(str, kept))})
    else:
        say(f"Removed {count(len(removed), 'abandoned store')} and {count(rows, 'stale registry row')}.")
        for path in kept:
            say(f"Kept a store whose folder is gone or whose journal is corrupt. To drop it: {_removal([path])}")
    if stuck:
        raise WalkError(f"Could not remove {count(len(stuck), 'abandoned store')}.", f"`{_removal(stuck)}` shows why.")


def _removal(paths: list[Path]) -> str:
    return shlex.join(["rm", "-r", *map(str, paths)])


async def archive(site: Site, to: Path, as_json: bool) -> None:
    if as_json:
        site.tell = warn
    async with site.gate():
        written = await write_archive(site, real_path(to))
    if as_json:
        emit({"archive": str(written)})
