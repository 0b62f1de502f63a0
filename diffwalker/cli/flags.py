"""The `flags` command."""

from typing import TYPE_CHECKING, Annotated

import typer

from diffwalker.cli.options import AsJson
from diffwalker.cli.output import emit, say, warn
from diffwalker.cli.running import on_session
from diffwalker.text import count, visible

if TYPE_CHECKING:
    from diffwalker.flags.flag import RecordedFlag


def flags(
    show_all: Annotated[bool, typer.Option("--all", help="Also those that the workspace no longer has.")] = False,
    as_json: AsJson = False,
) -> None:
    """List what deserves a look first, such as a skipped test, a removed check or a secret.

    Example: diffwalker flags --all
    """
    from diffwalker.session.flags import SessionFlags

    found, unfinished = on_session(lambda session: SessionFlags(session).report(), show=warn)
    shown = [each for each in found if each.present or show_all]
    for each in shown:
        if as_json:
            emit(_flag_json(each))
        else:
            say(_flag_lines(each))
    if not as_json and not shown:
        say("No flags.")
    if not as_json and len(shown) < len(found):
        say(f"Not listed: {count(len(found) - len(shown), 'flag')} that the workspace no longer has. --all lists them.")
    for change in unfinished:
        warn(visible(f"Change {change.seq} to {change.path} is too large to search fully, and may have more flags."))


def _flag_json(recorded: "RecordedFlag") -> dict[str, object]:
    flag = recorded.flag
    return {
        "kind": flag.kind,
        "path": flag.path,
        "line": flag.line,
        "side": flag.side,
        "seq": recorded.seq,
        "detail": flag.detail,
        "present": recorded.present,
        "agent": recorded.attribution.agent,
    }


def _flag_lines(recorded: "RecordedFlag") -> str:
    flag = recorded.flag
    parts = [flag.path if flag.line is None else f"{flag.path}:{flag.line}"]
    if recorded.seq is not None:
        parts.append(f"change {recorded.seq}")
    if recorded.attribution.agent:
        parts.append(recorded.attribution.label)
    if not recorded.present:
        parts.append("no longer there")
    return f"{flag.kind:<11}  {visible(' · '.join(parts))}\n{'':<11}  {visible(flag.detail)}"


COMMANDS = (flags,)
