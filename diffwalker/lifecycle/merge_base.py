"""Starting late: a session whose baseline is a merge base, and whose first rows are the work done since."""

import asyncio
import logging
import shlex
import time
from collections.abc import Iterable
from contextlib import AsyncExitStack, closing
from pathlib import Path

from diffwalker.base.errors import WalkError
from diffwalker.base.text import count
from diffwalker.files.classify import Classifier
from diffwalker.files.discovery import Discovery
from diffwalker.git.checkout import Checkout
from diffwalker.git.merge_base import Branch, commit_id, count_commits, read_branch, uncommitted_paths, usual_base
from diffwalker.git.runner import GitError
from diffwalker.lifecycle.branch_history import BaseHistory, HistoryStep, advance, read_history
from diffwalker.model.changes import Attribution, Batch, Head, Turn
from diffwalker.model.status import RoomState
from diffwalker.recorder.rows import measured_rows, plain_rows
from diffwalker.session.session import Session
from diffwalker.store.blob_writer import BlobWriter
from diffwalker.store.blobs import Blobs
from diffwalker.store.journal_writer import JournalWriter, NewBatch, Progress
from diffwalker.workspace.workspace import Workspace

log = logging.getLogger(__name__)

_UNCOMMITTED = Attribution("none", turn=Turn("git:uncommitted", None, "Uncommitted work"))


async def find_branch(handle: Workspace, revision: str | None) -> Branch | None:
    """What a new session starts with. Call it before anything is cleared, since a bad `revision` is refused.

    With no `revision` the `base` setting applies, and with an empty one nothing does.
    """
    if revision:
        return await asyncio.to_thread(read_branch, handle.workspace, revision)
    setting = handle.settings.base
    if revision is not None or setting is None or not await asyncio.to_thread(Checkout.at, handle.workspace):
        return None
    try:
        return await asyncio.to_thread(read_branch, handle.workspace, setting)
    except WalkError as error:  # The setting holds for every repository, and must not lock any of them out.
        handle.notify(f"The `base` setting does not apply, so the session starts from now. {error.cause}")
        return None


def refusal_to_attach(revision: str, pid: int | None) -> WalkError:
    return WalkError(
        f"Process {pid} is recording this folder already, and --base starts a new session.",
        f"`diffwalker watch reset --base {shlex.quote(revision)}` has it start again from there.",
    )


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


async def say_what_is_not_shown(session: Session) -> None:
    """Tell of the earlier work that a new session leaves out, if there is any."""
    handle, first = session.handle, await session.timeline.find(1)
    if first and first.batch.source == "git":
        return
    started_at = (await session.status()).info.started_at
    try:
        sentence = await asyncio.to_thread(_not_shown, handle.workspace, started_at)
    except GitError as error:
        log.info("Cannot tell what was done before the session: %s", error)
        return
    if sentence:
        handle.notify(sentence)


def _changed_at(path: Path) -> float:
    """When a file was last written. For one that is gone, when its folder last lost or gained a file."""
    try:
        return path.lstat().st_ctime
    except OSError:
        return _changed_at(path.parent)


def _not_shown(root: Path, started_at: float) -> str | None:
    if Checkout.at(root) is None or commit_id(root, "HEAD") is None:
        return None
    revision = usual_base(root) or "HEAD"
    commits = count_commits(root, revision, "HEAD")
    # Git is asked a moment after the start, and what was edited meanwhile is on screen.
    files = sum(_changed_at(root / path) <= started_at for path in uncommitted_paths(root))
    work = [f"{count(commits, 'commit')} since {revision}"] if commits else []
    if files:
        work.append(count(files, "uncommitted file"))
    if not work:
        return None
    command = f"diffwalker watch reset --base {shlex.quote(revision if commits else 'HEAD')}"
    return f"Not shown: {' and '.join(work)}. `{command}` brings that in."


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
