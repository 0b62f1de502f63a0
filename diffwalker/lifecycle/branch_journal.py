"""Writing a branch's work into a new store, as the rows that a session from a merge base begins with."""

import asyncio
import time
from collections.abc import Iterable
from contextlib import AsyncExitStack, closing

from diffwalker.base.text import count
from diffwalker.files.classify import Classifier
from diffwalker.files.discovery import Discovery
from diffwalker.git.merge_base import Branch
from diffwalker.lifecycle.branch_history import BaseHistory, HistoryStep, advance, read_history
from diffwalker.model.changes import Attribution, Batch, Head, Turn
from diffwalker.model.status import RoomState
from diffwalker.recorder.rows import measured_rows, plain_rows
from diffwalker.store.blob_writer import BlobWriter
from diffwalker.store.blobs import Blobs
from diffwalker.store.journal_writer import JournalWriter, NewBatch, Progress
from diffwalker.workspace.workspace import Workspace

_UNCOMMITTED = Attribution("none", turn=Turn("git:uncommitted", None, "Uncommitted work"))


async def journal_branch(handle: Workspace, branch: Branch) -> None:
    """Fill a store that was just created. The recorder then takes it up as it would a resumed session."""
    now, room = time.time(), await handle.sample_room()
    history = await asyncio.to_thread(_store_history, handle, branch)
    uncommitted_files = 0
    async with AsyncExitStack() as stack:
        blobs = stack.enter_context(closing(Blobs(handle.store.blobs)))
        writer = await JournalWriter.open(handle.store)
        stack.push_async_callback(writer.close)
        heads = history.baseline
        skipped = _count_skipped(heads.values())
        await writer.write_baseline(Progress(heads, len(heads), skipped, now, room), branch.merge_base)
        for step in history.steps:
            batch = await asyncio.to_thread(_batch, blobs, heads, step, room)
            skipped += _count_skipped(step.heads.values()) - _count_skipped(heads.get(path) for path in step.heads)
            advance(heads, step.heads)
            await writer.write(Progress(step.heads, len(heads), skipped, now, room), batch)
            if batch and step.commit is None:
                uncommitted_files = len(batch.changes)
    work = [count(len(branch.commits), "commit")] if branch.commits else []
    if uncommitted_files:
        work.append(count(uncommitted_files, "uncommitted file"))
    if work:
        handle.notify(f"Starting from {branch.merge_base[:7]}, with {' and '.join(work)} since.")


def _count_skipped(heads: Iterable[Head | None]) -> int:
    """How many of these files exist but have no recorded version."""
    return sum(head is not None and head.version is None for head in heads)


def _store_history(handle: Workspace, branch: Branch) -> BaseHistory:
    settings = handle.settings
    paths = Discovery(handle.workspace, settings.max_files, handle.registry.own_paths).walk([""], lambda _: None)
    with closing(BlobWriter(handle.store, settings.max_store_bytes)) as writer, closing(writer.staging()) as staging:
        history = read_history(handle.workspace, branch, paths, Classifier(settings), staging)
        heads = [*history.baseline.values(), *(head for step in history.steps for head in step.heads.values())]
        staging.commit({head.version.sha256 for head in heads if head and head.version and head.version.stored})
    return history


def _batch(blobs: Blobs, heads: dict[str, Head], step: HistoryStep, room: RoomState) -> NewBatch | None:
    at, author = time.time(), _UNCOMMITTED
    if commit := step.commit:
        person = f"human:{commit.author.replace(':', ' ')}"
        at = min(at, commit.at)
        author = Attribution("owner", person, turn=Turn(f"git:{commit.id}", person, commit.subject or commit.id[:7]))
    rows = plain_rows(Batch(0, at, at, "git"), heads, step.heads, ())
    if not rows:
        return None
    rows, measured = measured_rows(blobs, rows)
    unmeasured = () if measured else {row.path for row in rows if row.added is None}
    return NewBatch([row._replace(attribution=author) for row in rows], author, room, room, unmeasured)
