"""The `flags` command."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated

import typer

from diffwalker.base.text import count, visible
from diffwalker.cli.options import AsJson
from diffwalker.cli.output import emit, say, warn
from diffwalker.cli.running import on_session

if TYPE_CHECKING:
    from diffwalker.flags.flag import RecordedFlag
    from diffwalker.flags.history import FlagReport
    from diffwalker.model.notes import Mark
    from diffwalker.session.session import Session


def flags(
    show_all: Annotated[bool, typer.Option("--all", help="Also those that the workspace no longer has.")] = False,
    as_json: AsJson = False,
) -> None:
    """List what deserves a look first, such as a skipped test, a removed check or a secret.

    Example: diffwalker flags --all
    """
    (found, unfinished, _), marks = on_session(_report, show=warn)
    shown = [each for each in found if each.present or show_all]
    for each in shown:
        dismissed = each.flag.is_dismissed(marks.get(each.flag.path))
        if as_json:
            emit(_flag_json(each, dismissed))
        else:
            say(_flag_lines(each, dismissed))
    if not as_json and not shown:
        say("No flags.")
    if not as_json and len(shown) < len(found):
        say(f"Not listed: {count(len(found) - len(shown), 'flag')} that the workspace no longer has. --all lists them.")
    for change in unfinished:
        warn(visible(f"Change {change.seq} to {change.path} is too large to search fully, and may have more flags."))


async def _report(session: "Session") -> "tuple[FlagReport, Mapping[str, Mark]]":
    return await session.flags.report(), await session.marks.all()


def _flag_json(recorded: "RecordedFlag", dismissed: bool) -> dict[str, object]:
    flag = recorded.flag
    return {
        "kind": flag.kind,
        "path": flag.path,
        "line": flag.line,
        "side": flag.side,
        "seq": recorded.seq,
        "detail": flag.detail,
        "present": recorded.present,
        "dismissed": dismissed,
        "agent": recorded.attribution.agent,
    }


def _flag_lines(recorded: "RecordedFlag", dismissed: bool) -> str:
    flag = recorded.flag
    parts = [flag.path if flag.line is None else f"{flag.path}:{flag.line}"]
    if recorded.seq is not None:
        parts.append(f"change {recorded.seq}")
    if recorded.attribution.agent:
        parts.append(recorded.attribution.label)
    if not recorded.present:
        parts.append("no longer there")
    if dismissed:
        parts.append("dismissed")
    return f"{flag.kind:<11}  {visible(' · '.join(parts))}\n{'':<11}  {visible(flag.detail)}"
