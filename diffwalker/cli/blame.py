"""The `blame` and `mark` commands, which name files by their paths."""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from diffwalker.base.errors import UsageError, WalkError
from diffwalker.cli.options import AsJson
from diffwalker.cli.output import emit, print_result, warn
from diffwalker.cli.running import on_session, on_workspace

if TYPE_CHECKING:
    from diffwalker.session.session import Session
    from diffwalker.workspace.workspace import Workspace

_PATH_AND_LINES = re.compile(r"(.+):([0-9]+(?:-[0-9]+)?)", re.DOTALL)
_LINES = re.compile(r"([0-9]{0,18})(?:([,-])(?:(\+?)([0-9]{1,18}))?)?")


def blame(
    place: Annotated[str, typer.Argument(metavar="PATH[:LINE[-LINE]]", help="A file, or some of its lines.")],
    lines: Annotated[str | None, typer.Option("-L", "--lines", metavar="A,B", help="Only these lines.")] = None,
    agent_trace: Annotated[bool, typer.Option("--agent-trace", help="Print an Agent Trace 0.1.0 record.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show the agent and the prompt behind each line of a file. For some lines, show the whole prompts.

    Example: diffwalker blame shop/pricing.py:8
    """
    if with_lines := None if os.path.lexists(place) else _PATH_AND_LINES.fullmatch(place):
        if lines is not None:
            raise UsageError(f"{place} already names its lines.", "Leave out -L.")
        place, lines = with_lines.groups()
    if agent_trace and lines is not None:
        raise UsageError("An Agent Trace record is of a whole file.", "Leave out the lines.")
    first, last = (None, None) if lines is None else _first_and_last(lines)

    async def show(session: "Session") -> None:
        from diffwalker.operations.blame import blame_file, trace

        (path,) = await _recorded_paths(session, [place])
        if agent_trace:
            emit(await trace(session, path))
        else:
            print_result(await blame_file(session, path, first, last), as_json)

    async def show_from_line_history(workspace: "Workspace") -> None:
        from diffwalker.operations.blame import blame_on_disk

        path = _inside(workspace.workspace, place, os.path.relpath(os.path.realpath(place), workspace.workspace))
        print_result(await blame_on_disk(workspace, path, first, last), as_json)

    from diffwalker.session.session import NoSessionError

    try:
        on_session(show, warn)
    except NoSessionError:
        if agent_trace:
            raise
        on_workspace(show_from_line_history, show=warn)


def mark(
    paths: Annotated[list[str], typer.Argument(metavar="PATH…", help="Files, folders or quoted globs.")],
    clear: Annotated[bool, typer.Option("--clear", help="Make them unreviewed again.")] = False,
    as_json: AsJson = False,
) -> None:
    """Mark files reviewed, as they are now.

    Example: diffwalker mark shop/pricing.py
    """

    async def run(session: "Session") -> None:
        from diffwalker.operations.marks import mark_paths

        await session.notes.check_caller_is_operator()
        print_result(await mark_paths(session, await _recorded_paths(session, paths), clear), as_json)

    on_session(run, warn)


async def _recorded_paths(session: "Session", typed: list[str]) -> list[str]:
    """The workspace's names for some typed paths, once all that is on disk is recorded."""
    from diffwalker.lifecycle.requests import EDITS_MAY_BE_MISSING, catch_up_if_recording

    if "" in typed:
        raise UsageError("A path is empty.", "Name a file.")
    paths = [_inside(session.handle.workspace, each, session.relative_path(each, os.getcwd())) for each in typed]
    await catch_up_if_recording(session, EDITS_MAY_BE_MISSING)
    return paths


def _inside(workspace: Path, typed: str, path: str) -> str:
    if path.partition("/")[0] == "..":
        raise WalkError(f"{typed} is outside the workspace {workspace}.", "Run this in its own workspace.")
    return path


def _first_and_last(typed: str) -> tuple[int, int | None]:
    """From `20`, `20,25` or `20-25`; or as git takes them, `20,+6`, `20,` and `,25`."""
    found = _LINES.fullmatch(typed)
    if not found or not (found[1] or found[4]):
        raise UsageError(f"{typed!r} names no lines.", "Give them as 20 or 20,25.")
    first = int(found[1] or 1)
    if not found[4]:
        return first, None if found[2] else first
    return first, first + int(found[4]) - 1 if found[3] else int(found[4])
