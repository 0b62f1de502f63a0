"""The `turns` command."""

from typing import TYPE_CHECKING, Annotated

import typer

from diffwalker.base.errors import UsageError
from diffwalker.cli.options import AsJson
from diffwalker.cli.output import print_result, warn
from diffwalker.cli.running import on_session, on_workspace

if TYPE_CHECKING:
    from diffwalker.session.session import Session


def turns(
    number: Annotated[int | None, typer.Argument(metavar="N", help="Only this turn, with all that is kept.")] = None,
    search: Annotated[
        str | None, typer.Option("--search", metavar="TEXT", help="Only prompts with this text, earlier sessions' too.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List each prompt with the commands, files and answer that followed it, oldest first.

    Example: diffwalker turns --search coupons
    """
    if number is not None and search is not None:
        raise UsageError("A turn's number and --search exclude each other.", "Give one of them.")

    async def show(session: "Session") -> None:
        from diffwalker.lifecycle.requests import catch_up_if_recording
        from diffwalker.operations.turns import list_turns, search_turns

        await catch_up_if_recording(session, "The latest events may be missing.")
        print_result(await (list_turns(session, number) if search is None else search_turns(session, search)), as_json)

    from diffwalker.session.session import NoSessionError

    try:
        on_session(show, show=warn)
    except NoSessionError:
        if search is None:
            raise
        from diffwalker.operations.turns import search_earlier_turns

        print_result(on_workspace(lambda workspace: search_earlier_turns(workspace, search))[0], as_json)
