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
from diffwalker.session.requests import ask_writer, settled_status, until_watching, writing_briefly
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


async def stop(site: Site) -> None:
    if not (status := await settled_status(site)).alive:
        say(f"Nothing is recording {site.workspace}.")
        return
    _require_store(site)
    await ask_writer(site, status, "stop")
    say(f"Stopped the writer (pid {status.pid}). `{resume_command(site)}` reopens the session.")


async def restart(site: Site) -> Launch | None:
    """A pane restarts its own writer. Otherwise, returns what to start in the background."""
    status = await settled_status(site)
    _require_store(site)
    if status.alive and await ask_writer(site, status, "restart") is not None:
        await until_watching(site)
        say(f"Restarted the writer in its pane (pid {status.pid}); nothing was reset.")
        return None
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
            if not (status := site.writer_status()).alive:
                async with writing_briefly(site, StartOptions(False, archive, force)):
                    pass
                say(f"Captured a new baseline. Nothing is recording; `{resume_command(site)}` goes on from it.")
                return
        if await ask_writer(site, status, "reset", archive=archive and str(archive), force=force) is not None:
            if not (status := await until_watching(site)).alive:
                raise WalkError("The session was reset, but its writer then stopped.", status.detail or "")
            say(f"The writer (pid {status.pid}) goes on from a new baseline.")
            return


async def collect_blobs(site: Site, as_json: bool) -> None:
    blobs, size = await cleaning.collect_blobs(site)
    if as_json:
        emit({"blobs": blobs, "bytes": size})
    else:
        say(f"Removed {count(blobs, 'unused blob')} ({byte_size(size)}).")


async def collect_stores(site: Site, as_json: bool) -> None:
    removed, rows, kept = await cleaning.collect_stores(site)
    if as_json:
        emit({"removed": list(map(str, removed)), "registry_rows": rows, "kept": list(map(str, kept))})
        return
    say(f"Removed {count(len(removed), 'abandoned store')} and {count(rows, 'stale registry row')}.")
    for path in kept:
        say(
            f"Kept a store whose folder is gone or whose journal is corrupt. To drop it: rm -r {shlex.quote(str(path))}"
        )


async def archive(site: Site, to: Path, as_json: bool) -> None:
    if as_json:
        site.tell = warn
    async with site.gate():  # Keeps a reset from taking the store away meanwhile.
        written = await write_archive(site, real_path(to))
    if as_json:
        emit({"archive": str(written)})
