"""The `report` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from diffwalker.cli.options import AsJson
from diffwalker.cli.output import emit, say, warn
from diffwalker.cli.running import on_session

if TYPE_CHECKING:
    from diffwalker.session.session import Session


def report(
    to: Annotated[Path | None, typer.Option("--to", metavar="FILE", help="Write it to this file instead.")] = None,
    as_json: AsJson = False,
) -> None:
    """Print the session as Markdown: what was asked, the files, and the threads and how they ended.

    Example: diffwalker report --to ../pull-request.md
    """
    from diffwalker.session.report import build_report, lines_with_secrets, save_report

    async def work(session: "Session") -> None:
        built = await build_report(session)
        markdown = built.markdown
        if to:
            await save_report(markdown, to)
        if as_json:
            emit(built.as_json())
        else:
            say(f"Wrote the report to {to}" if to else markdown.removesuffix("\n"))
        for line in lines_with_secrets(markdown):
            warn(f"Line {line} of the report seems to hold a secret. Take it out before you share the report.")

    on_session(work, show=warn)
