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
    pr: Annotated[bool, typer.Option("--pr", help="The text of a pull request for this branch.")] = False,
    base: Annotated[
        str | None, typer.Option("--base", metavar="REV", help="The branch that --pr is for. Default: the main one.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Print the session as Markdown: what was asked, the files, open flags, the last test and the threads.

    Example: diffwalker report --pr --to ../pull-request.md
    """
    if base is not None and not pr:
        raise UsageError("--base is the base of a pull request.", "Add --pr.")
    if html:
        if to is None or as_json or pr:
            raise UsageError(
                "--html writes a file, and prints nothing.", "Give --to FILE, and leave out --json and --pr."
            )
        _write_html(to)
        return
    from diffwalker.lifecycle.requests import catch_up_if_recording
    from diffwalker.operations import report as operations

    async def work(session: "Session") -> None:
        await catch_up_if_recording(session, "The latest edits may be missing from the report.")
        built = await operations.report(session, pr, base)
        if to:
            await operations.save_report(built.message, to)
        if as_json:
            emit(built.record)
        else:
            say(f"Wrote the report to {to}" if to else built.message.removesuffix("\n"))
        _warn_of(built.secrets)

    on_session(work, show=warn)


def _write_html(to: Path) -> None:
    from diffwalker.operations.report import save_report
    from diffwalker.web.report import html_report

    async def work(session: "Session") -> None:
        text, masked = await html_report(session)
        await save_report(text, to)
        say(f"Wrote the report to {to}")
        _warn_of(masked)

    on_session(work, show=warn)


def _warn_of(secrets: int) -> None:
    if secrets:
        warn(f"Masked {count(secrets, 'secret')}. Only known kinds are found, so read it before you share it.")
