"""Running a command's work on the current folder's workspace or session.

The heavy imports wait until then, so that `--help` and completion stay quick.
"""

from collections.abc import Awaitable, Callable
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from diffwalker.cli.output import say

if TYPE_CHECKING:
    from diffwalker.session.session import Session
    from diffwalker.workspace.workspace import Workspace

Result = TypeVar("Result")


def on_workspace(
    work: Callable[["Workspace"], Awaitable[Result]],
    room: str | None = None,
    store: Path | None = None,
    show: Callable[[str], None] = say,
) -> tuple[Result, "Workspace"]:
    """Run `work` on the workspace, with notices going to `show`. Returns its result, and the handle, closed."""
    import asyncio

    from diffwalker.base.settings import load_settings
    from diffwalker.lifecycle.locate import existing_handle

    async def run() -> Result:
        return await work(handle)

    with closing(existing_handle(load_settings(), room, store)) as handle, handle.events.notices_to(show):
        return asyncio.run(run()), handle


def on_session(work: Callable[["Session"], Awaitable[Result]], show: Callable[[str], None] = say) -> Result:
    """Run `work` on the workspace's session, and return its result."""
    from diffwalker.session.session import open_session

    async def with_session(handle: "Workspace") -> Result:
        async with open_session(handle) as session:
            return await work(session)

    return on_workspace(with_session, show=show)[0]
