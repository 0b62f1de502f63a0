"""`forget`: erasing some files' content from all that we keep for a workspace."""

import os
from collections.abc import Collection, Iterable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from diffwalker.base.errors import WalkError
from diffwalker.base.paths import watch_path
from diffwalker.history.search_index import remove_index
from diffwalker.notes.forgetting import noted_paths, unquote_room, unquoted_route
from diffwalker.origins import service as origins
from diffwalker.origins.store import OriginStore
from diffwalker.session.session import NoSessionError
from diffwalker.store import forgetting, retired
from diffwalker.store.directory import Store, check_journal, workspace_key
from diffwalker.workspace.workspace import Workspace


class Forgotten(NamedTuple):
    """What `forget` erased, and what it could not reach. Its fields are the keys of `--json`."""

    paths: list[str]
    versions: int
    quotations: int
    still_stored_as: list[str]  # Other files with the same content.
    still_recorded: list[str]  # Files whose next edit will be stored, unless they are ignored first.
    not_searched: list[str]  # Folders of ours that may hold copies, and that only the operator removes.


def pattern_for(workspace: Path, folder: Path, typed: str) -> str:
    """A path or glob that was typed in `folder`, relative to the workspace. The workspace itself is `.`."""
    base = folder if folder.is_relative_to(workspace) else workspace
    named = Path(os.path.normpath(base / os.path.expanduser(typed)))
    # The path may reach the workspace through a link, or be itself a link that we recorded.
    for path in (named, Path(os.path.realpath(named.parent), named.name)):
        if typed and path.is_relative_to(workspace):
            return path.relative_to(workspace).as_posix()
    raise WalkError(f"{typed!r} is not a path inside {workspace}.", "Name a file, a folder or a quoted glob there.")


def matching(patterns: Iterable[str], paths: Collection[str]) -> dict[str, set[str]]:
    """For each pattern, that file or those below that folder. Failing that it is a glob, whose `*` crosses slashes."""
    found = {}
    for pattern in patterns:
        named = {path for path in paths if pattern in (".", path) or path.startswith(f"{pattern}/")}
        globs = {pattern, pattern.replace("**/", "")}
        found[pattern] = named or {path for path in paths if any(fnmatchcase(path, glob) for glob in globs)}
    return found


def erase(handle: Workspace, patterns: Sequence[str]) -> Forgotten:
    """Forget files in each session, the room and the line history. It needs the writer's locks. Blocking."""
    if check_journal(handle.store) is None:
        raise NoSessionError(handle)
    beside = handle.store.path.parent
    cleared = [Store(path) for path in retired.find(beside, handle.workspace, "cleared")]
    recorded = {store: forgetting.recorded_paths(store) for store in (*cleared, handle.store) if check_journal(store)}
    known = set[str]().union(
        *recorded.values(), noted_paths(handle.workspace), OriginStore.of(handle.workspace).paths()
    )
    matches = matching(patterns, known)
    if unknown := [pattern for pattern, found in matches.items() if not found]:
        raise WalkError(
            f"No recorded file matches {unknown[0]}, so nothing was forgotten.",
            "A path counts from the current folder. `diffwalker log` lists the files that changed.",
        )
    wanted = {path for found in matches.values() for path in found}
    results = []
    for store, recorded_paths in recorded.items():
        if in_store := wanted.intersection(recorded_paths):
            remove_index(store)
            results.append(forgetting.forget(store, in_store, unquoted_route))
    paths = wanted.union(*(result.paths for result in results))
    note_ids = unquote_room(handle.workspace, paths).union(*(result.note_ids for result in results))
    origins.forget(handle.workspace, paths, unquoted_route)
    for leftover in retired.find(beside, handle.workspace, "deleting"):
        retired.remove(leftover)
    return Forgotten(
        sorted(paths),
        sum(result.versions for result in results),
        len(note_ids),
        sorted({path for result in results for path in result.still_stored_as}),
        sorted(paths & forgetting.followed_paths(handle.store)),
        _not_searched(handle),
    )


def erase_line_history(handle: Workspace) -> bool:
    """Erase all that is kept of this repository's lines beyond its sessions. False if there is none. Blocking."""
    return OriginStore.of(handle.workspace).erase()


def _not_searched(handle: Workspace) -> list[str]:
    folders = [
        Path(watch_path("archives", workspace_key(handle.workspace))),
        Path(watch_path("saved")),
        *retired.find(handle.store.path.parent, handle.workspace, "corrupt"),
        *retired.find(handle.store.path.parent, handle.workspace, "deleting"),
    ]
    return [str(folder) for folder in folders if any(folder.glob("*"))]
