"""The commands that write, list, read and answer annotations."""

import re
import sys
from typing import Annotated, Literal

import typer

from diffwalker.cli.options import AsJson, Seq
from diffwalker.errors import UsageError

Recipient = Annotated[str | None, typer.Option("--to", metavar="AGENT", help="An agent's id, or its name if unique.")]
Caller = Annotated[str | None, typer.Option("--agent", metavar="ID", help="Who you are in the room.")]


def annotate(
    seq: Seq,
    message: Annotated[str, typer.Option("--message", "-m", metavar="TEXT", help="The note; - reads standard input.")],
    lines: Annotated[str | None, typer.Option("--lines", metavar="A-B", help="Default: the whole change.")] = None,
    side: Annotated[
        Literal["before", "after"] | None,
        typer.Option("--side", help="Which side the lines are on. Default: after, unless the file was deleted."),
    ] = None,
    to: Recipient = None,
    as_json: AsJson = False,
) -> None:
    """Send a note about a change to the agent who made it.

    Example: diffwalker annotate 12 --lines 40-44 -m 'This drops the timeout.'
    """
    span, body = _span(lines), _text(message)
    from diffwalker.cli.annotating import save_and_send
    from diffwalker.cli.running import on_session

    on_session(lambda session: save_and_send(session, seq, side, span, body, to or None, as_json))


def annotations(
    retry: Annotated[bool, typer.Option("--retry", help="First try again to deliver what is undelivered.")] = False,
    to: Annotated[str | None, typer.Option("--to", metavar="AGENT", help="Redirect failed notes to this one.")] = None,
    as_json: AsJson = False,
) -> None:
    """List the session's notes, with their state and replies.

    Example: diffwalker annotations --retry
    """
    if to and not retry:
        raise UsageError("--to redirects failed notes, so it needs --retry.", "Add --retry.")
    from diffwalker.cli.annotating import print_annotations
    from diffwalker.cli.running import on_session

    on_session(lambda session: print_annotations(session, retry, to, as_json))


def inbox(
    agent: Caller = None,
    wait: Annotated[bool, typer.Option("--wait", help="If there is no note yet, wait for one.")] = False,
    as_json: AsJson = False,
) -> None:
    """For agents: print the operator's unread notes, and mark them read.

    Example: diffwalker inbox --agent reviewer --wait
    """
    from diffwalker.cli.inbox import print_inbox

    print_inbox(agent or None, wait, as_json)


def reply(
    annotation_id: Annotated[str, typer.Argument(metavar="ANNOTATION_ID", help="The note's id, or the start of it.")],
    text: Annotated[str, typer.Argument(metavar="TEXT", help="The answer; - reads standard input.")],
    agent: Caller = None,
    as_json: AsJson = False,
) -> None:
    """For agents: answer a note. The operator sees the answer under it.

    Example: diffwalker reply 3f9c2a1b 'Put the timeout back.'
    """
    body = _text(text)
    from diffwalker.cli.inbox import send_reply

    send_reply(annotation_id, body, agent or None, as_json)


def _span(lines: str | None) -> tuple[int, int] | None:
    if lines is None:
        return None
    found = re.fullmatch(r"([0-9]{1,12})(?:-([0-9]{1,12}))?", lines.strip())
    first, last = (int(found[1]), int(found[2] or found[1])) if found else (0, 0)
    if not 1 <= first <= last:
        raise UsageError(f"--lines {lines} is not a range of lines.", "Write 12 or 12-20, counting from 1.")
    return first, last


def _text(argument: str) -> str:
    text = sys.stdin.buffer.read().decode(errors="surrogateescape").rstrip("\r\n") if argument == "-" else argument
    if not text.strip():
        raise UsageError("The text is empty.", "Write something for the other side to read.")
    return text


COMMANDS = (annotate, annotations, inbox, reply)
