"""Each line of a file with the change that wrote it, whether that has been committed or not."""

import asyncio
from collections.abc import Sequence
from itertools import repeat
from pathlib import Path
from typing import Any

from diffwalker.base.errors import WalkError
from diffwalker.base.text import decode, split_lines, without_ending
from diffwalker.git.head import head_commit, is_object
from diffwalker.git.runner import GitError, workspace_git
from diffwalker.history.blame import BlamedLine, agent_trace
from diffwalker.model.changes import Change, Version
from diffwalker.session.session import Session


async def blame(session: Session, path: str) -> list[BlamedLine]:
    """Each line of a file's latest recorded version, with the change that wrote it."""
    return (await _blame(session, path))[0]


async def trace(session: Session, path: str) -> dict[str, Any]:
    """The blame of a file, as an Agent Trace record."""
    lines, body = await _blame(session, path)
    return agent_trace(path, lines, await asyncio.to_thread(_commit_with, session.handle.workspace, path, body))


async def _blame(session: Session, path: str) -> tuple[list[BlamedLine], bytes]:
    changes = await session.timeline.versions(path)
    body = await session.read(await _latest_version(session, path, changes))

    def pair() -> list[BlamedLine]:
        texts = map(without_ending, split_lines(decode(body)))
        authors = session.lines.of(changes).authors() if changes else repeat(None)
        return list(map(BlamedLine, texts, authors))

    return await asyncio.to_thread(pair), body


async def _latest_version(session: Session, path: str, changes: Sequence[Change]) -> Version:
    version = changes[-1].after if changes else (await session.timeline.tree_at()).get(path)
    if version is None and changes:
        seq = changes[-1].seq
        raise WalkError(f"{path} was deleted by change {seq}.", f"`diffwalker undo {seq}` brings it back.")
    if version is None:
        raise WalkError(f"This session has no file {path}.", "It may have been renamed, or be ignored or too large.")
    if not version.has_lines:
        raise WalkError(
            f"{path} has no lines: it is binary, or only its hash is kept.",
            "`diffwalker log --path` lists its changes.",
        )
    return version


def _commit_with(workspace: Path, path: str, body: bytes) -> str | None:
    """HEAD, if the file has this very content there."""
    try:
        object_id = workspace_git(workspace, "rev-parse", "--verify", "--quiet", f"HEAD:./{path}").decode().strip()
    except GitError:  # It has not been committed.
        return None
    return head_commit(workspace) if is_object(object_id, body) else None
