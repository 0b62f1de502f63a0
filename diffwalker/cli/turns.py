"""The `turns` command."""

from typing import TYPE_CHECKING, Annotated

import typer

from diffwalker.base.errors import WalkError
from diffwalker.base.text import count, visible
from diffwalker.base.times import clock_time, to_iso
from diffwalker.cli.options import AsJson
from diffwalker.cli.output import emit, say, warn
from diffwalker.cli.running import on_session

if TYPE_CHECKING:
    from diffwalker.model.story import StoryEntry, TurnStory
    from diffwalker.session.session import Session

_FILES_SHOWN = 8
_OUTPUT_LINES_SHOWN = 5


def turns(
    number: Annotated[int | None, typer.Argument(metavar="[N]", help="Only this turn, with all that is kept.")] = None,
    as_json: AsJson = False,
) -> None:
    """List each prompt with the commands, files and answer that followed it, oldest first.

    Example: diffwalker turns
    """

    from diffwalker.lifecycle.control import catch_up_if_recording

    async def show(session: "Session") -> None:
        await catch_up_if_recording(session, "The latest events may be missing.")
        if number is not None:
            if (story := await session.story.turn(number)) is None:
                raise WalkError(f"This session has no turn {number}.", "`diffwalker turns` lists them.")
            if as_json:
                emit(_turn_json(story))
            else:
                say(_turn_text(story, whole=True))
            return
        has_any = False
        async for story in session.story.all_turns():
            if as_json:
                emit(_turn_json(story))
            else:
                say(("\n" if has_any else "") + _turn_text(story, whole=False))
            has_any = True
        if as_json:
            return
        if not has_any:
            say("No turns yet. An agent reports its prompts once it has hooks: see `diffwalker setup`.")
        elif test := await session.story.last_test():
            say(f"\nLast test or build: {visible(test.command.headline)} · {test.command.result} · {test.staleness}")

    on_session(show, show=warn)


def _turn_json(story: "TurnStory") -> dict[str, object]:
    return {
        "turn": story.turn.number,
        "agent": story.turn.agent,
        "name": story.agent_name,
        "started_at": to_iso(story.at),
        "prompt": story.prompt,
        "answer": story.answer,
        "files": story.files,
        "added": story.counts[0],
        "removed": story.counts[1],
        "commands": [
            {"command": each.text, "ok": each.ok, "exit_code": each.exit_code, "output": each.output}
            for each in story.commands
        ],
        "commits": [{"id": each.output, "subject": each.text} for each in story.entries if each.kind == "commit"],
        "unrecorded": list(dict.fromkeys(each.text for each in story.entries if each.kind == "write")),
    }


def _turn_text(story: "TurnStory", whole: bool) -> str:
    added, removed = story.counts
    totals = f"{count(len(story.files), 'file')} +{added} −{removed}" if story.files else "no files"
    lines = [f"Turn {story.turn.number} · {visible(story.agent_name)} · {clock_time(story.at)} · {totals}"]
    lines += _indented("  * " if story.turn.is_by_operator else "  > ", story.prompt or "")
    for entry in story.entries:
        lines += _entry_lines(entry, whole)
    shown = story.files if whole else story.files[:_FILES_SHOWN]
    lines += [f"    {visible(path)}" for path in shown]
    if len(shown) < len(story.files):
        lines.append(f"    and {len(story.files) - len(shown):,} more")
    return "\n".join(lines + _indented("  < ", story.answer or ""))


def _entry_lines(entry: "StoryEntry", whole: bool) -> list[str]:
    if entry.kind != "command":
        return [f"  * {visible(entry.headline)}"]
    changed = f" · {count(entry.files, 'file')}" if entry.files else ""
    if whole:
        return [*_indented("  $ ", entry.text), f"    {entry.result}{changed}", *_indented("    | ", entry.output)]
    output = _indented("    | ", entry.output)[-_OUTPUT_LINES_SHOWN:] if entry.ok is False else []
    return [f"  $ {visible(entry.headline)} · {entry.result}{changed}", *output]


def _indented(lead: str, text: str) -> list[str]:
    """Every line gets the lead, so that no text can pass for a line of ours."""
    return [lead + line for line in text.splitlines()]
