"""Finding the change that broke a command."""

from functools import partial
from typing import TYPE_CHECKING

from diffwalker.lifecycle.control import catch_up
from diffwalker.lifecycle.requests import EDITS_MAY_BE_MISSING, catch_up_if_recording
from diffwalker.operations.declaration import EVERYWHERE, operation
from diffwalker.session.session import Session

if TYPE_CHECKING:
    from diffwalker.undo.bisect import Culprit


@operation(writes="nothing", custom=EVERYWHERE, not_in_browser="It runs a command, which no page may choose.")
async def bisect(
    session: Session,
    command: list[str],
    good: int = 0,
    bad: int | None = None,
    timeout: float = 300,
    folder: str = "",
    link_ignored: bool = False,
) -> "Culprit":
    """Find the change that broke a command, by running it in a folder of copies of the workspace."""
    from diffwalker.undo.bisect import Bisection
    from diffwalker.workspace.copies import Command

    if bad is None:
        await catch_up(session.handle, EDITS_MAY_BE_MISSING)
        bad = await session.timeline.last_seq()
    await session.check_exists(max(good, bad))
    record_latest = partial(catch_up_if_recording, session, EDITS_MAY_BE_MISSING)
    bisection = Bisection(session.handle, session.timeline, session.journal.blobs.read, record_latest)
    return await bisection.find(Command(command, timeout, folder, link_ignored), good, bad)
