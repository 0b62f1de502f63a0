"""Starting late: a session whose baseline is a merge base, and whose first rows are the work done since."""

import asyncio
import logging
import shlex
from pathlib import Path

from diffwalker.base.errors import WalkError
from diffwalker.base.text import count
from diffwalker.git.checkout import Checkout
from diffwalker.git.merge_base import Branch, commit_id, count_commits, read_branch, uncommitted_paths, usual_base
from diffwalker.git.runner import GitError
from diffwalker.session.session import Session
from diffwalker.workspace.workspace import Workspace

log = logging.getLogger(__name__)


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
