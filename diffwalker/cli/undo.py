"""The commands that take changes back."""

from typing import Annotated

import typer

from diffwalker.cli.options import Seq
from diffwalker.cli.running import on_workspace


def restore(
    seq: Seq,
    after: Annotated[bool, typer.Option("--after", help="As it was after the change, not before.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Overwrite unrecorded content, keeping a copy.")] = False,
) -> None:
    """Put a file back as it was before a change.

    Example: diffwalker restore 12
    """
    from diffwalker.session.restore import restore as restore_file

    on_workspace(lambda handle: restore_file(handle, seq, after, force))


COMMANDS = (restore,)
