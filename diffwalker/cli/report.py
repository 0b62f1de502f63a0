"""The `report` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from diffwalker.base.errors import UsageError
from diffwalker.base.text import count
from diffwalker.cli.options import AsJson
from diffwalker.cli.output import emit, say, warn
from diffwalker.cli.running import on_session

if TYPE_CHECKING:
    from diffwalker.session.session import Session


def report(
    to: Annotated[Path | None, typer.Option("--to", metavar="FILE", help="Write it to this file instead.")] = None,
    html: Annotated[bool, typer.Option("--html", help="One HTML file that also has the diffs. Needs --to.")] = False,
    as_json: AsJson = False,
) -> None:
    """Print the session as Markdown: what was asked, the files, open flags, the last test and the threads.

    Example: diffwalker report --to ../pull-request.md
    """
    if html:
        if to is None or as_json:
            raise UsageError("--html writes a file, and prints nothing.", "Give --to FILE, and leave out --json.")
        _write_html(to)
        return
    from diffwalker.operations.report import build_report, lines_with_secrets, save_report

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


def _write_html(to: Path) -> None:
    from diffwalker.operations.report import save_report
    from diffwalker.web.report import html_report

    async def work(session: "Session") -> None:
        text, masked = await html_report(session)
        await save_report(text, to)
        say(f"Wrote the report to {to}")
        if masked:
            warn(f"Masked {count(masked, 'secret')}. Only known kinds are found, so read it before you share it.")

    on_session(work, show=warn)
