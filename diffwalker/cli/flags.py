"""The `flags` command."""

from typing import Annotated

import typer

from diffwalker.base.text import visible
from diffwalker.cli.options import AsJson
from diffwalker.cli.output import print_result, warn
from diffwalker.cli.running import on_session


def flags(
    show_all: Annotated[bool, typer.Option("--all", help="Also those that the workspace no longer has.")] = False,
    as_json: AsJson = False,
) -> None:
    """List what deserves a look first, such as a skipped test, a removed check or a secret.

    Example: diffwalker flags --all
    """
    from diffwalker.operations import flags as operations

    found = on_session(lambda session: operations.flags(session, show_all), show=warn)
    print_result(found, as_json)
    for change in found.unfinished:
        warn(visible(f"Change {change.seq} to {change.path} is too large to search fully, and may have more flags."))
