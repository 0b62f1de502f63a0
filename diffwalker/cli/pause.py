"""The `pause` command."""

from typing import TYPE_CHECKING, Annotated

import typer

from diffwalker.base.errors import UsageError
from diffwalker.cli.options import AsJson
from diffwalker.cli.output import print_result, warn
from diffwalker.cli.running import on_session

if TYPE_CHECKING:
    from diffwalker.operations.declaration import Done
    from diffwalker.session.session import Session


def pause(
    agent: Annotated[str, typer.Argument(metavar="AGENT", help="Default: all here.", show_default=False)] = "",
    reason: Annotated[str, typer.Option("-m", "--message", metavar="TEXT", help="What the agent is told.")] = "",
    release: Annotated[bool, typer.Option("--release", help="Let it make tool calls again.")] = False,
    as_json: AsJson = False,
) -> None:
    """Stop an agent before its next tool call, until you release it or send it a prompt.

    A command that is already running goes on.

    Example: diffwalker pause -m "Leave the tests alone"
    """
    from diffwalker.operations import pause as operations

    if release and reason:
        raise UsageError("-m is the reason for a pause, and --release ends one.", "Give one of them.")

    async def work(session: "Session") -> "Done":
        await session.notes.check_caller_is_operator()
        return await (operations.release(session, agent) if release else operations.pause(session, agent, reason))

    print_result(on_session(work, warn), as_json)
