"""Each prompt with what followed it, and finding a prompt of this session or an earlier one."""

import time
import unicodedata
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from diffwalker.base.errors import UsageError, WalkError
from diffwalker.base.text import count, visible
from diffwalker.base.times import clock_time, to_iso
from diffwalker.model.changes import Turn, agent_name
from diffwalker.model.story import StoryEntry, TurnStory
from diffwalker.operations.declaration import EVERYWHERE, Record, operation
from diffwalker.session.session import NoSessionError, Session
from diffwalker.workspace.workspace import Workspace

if TYPE_CHECKING:
    from diffwalker.origins.store import KeptChange

_FILES_SHOWN = 8
_OUTPUT_LINES_SHOWN = 5


class Turns(NamedTuple):
    """Some turns, oldest first. One of an earlier session has no number. If they are `whole`, nothing is left out."""

    stories: Sequence[TurnStory]
    closing: str = ""
    whole: bool = False

    @property
    def message(self) -> str:
        return "\n\n".join(filter(None, [*(_text(story, self.whole) for story in self.stories), self.closing]))

    def records(self) -> Sequence[Record]:
        return list(map(_record, self.stories))


@operation(writes="nothing", custom=EVERYWHERE, for_agents=True)
async def list_turns(session: Session, number: int | None = None) -> Turns:
    """List each prompt with the commands, files and answer that followed it, or one turn with all that is kept."""
    if number is not None:
        if (story := await session.story.turn(number)) is None:
            raise WalkError(f"This session has no turn {number}.", "`diffwalker turns` lists them.")
        return Turns([story], whole=True)
    if not (stories := [story async for story in session.story.all_turns()]):
        return Turns([], "No turns yet. An agent reports its prompts once it has hooks: see `diffwalker setup`.")
    if test := await session.story.last_test():
        headline = visible(test.command.headline)
        return Turns(stories, f"Last test or build: {headline} · {test.command.result} · {test.staleness}")
    return Turns(stories)


@operation(writes="nothing", title="search prompts", custom=("command",), for_agents=True)
async def search_turns(session: Session, text: str) -> Turns:
    """Find the prompts that have some text, in this session and in earlier ones, and what each changed."""
    is_sought = _test_for(text)
    earlier = await session.origins.earlier_turns(is_sought) if session.origins else []
    numbers = [number for number, prompt in sorted((await session.timeline.prompts()).items()) if is_sought(prompt)]
    own = [story for number in numbers if (story := await session.story.turn(number))]
    return _found([*map(_earlier, earlier), *own], text)


async def search_earlier_turns(workspace: Workspace, text: str) -> Turns:
    """The same for a workspace that has no session, in its repository's line history."""
    from diffwalker.origins.lookup import OriginLookup

    if not (lookup := OriginLookup(workspace.workspace, workspace.settings)).exists:
        raise NoSessionError(workspace)
    return _found(list(map(_earlier, await lookup.earlier_turns(_test_for(text)))), text)


def _test_for(text: str) -> Callable[[str], bool]:
    if not (sought := _folded(text)):
        raise UsageError("There is no text to search for.", "For example: diffwalker turns --search 'rate limit'")
    return lambda prompt: sought in _folded(prompt)


def _found(stories: list[TurnStory], text: str) -> Turns:
    return Turns(sorted(stories, key=lambda story: story.at), "" if stories else f"No prompt has {text!r}.")


def _folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())


def _earlier(changes: "Sequence[KeptChange]") -> TurnStory:
    first = changes[0]
    return TurnStory(
        turn=Turn("", first.agent, first.title),
        agent_name=agent_name(first.agent or ""),
        at=first.at,
        prompt=first.prompt,
        answer=None,
        entries=[],
        files=sorted({change.path for change in changes}),
        counts=(sum(change.added for change in changes), sum(change.removed for change in changes)),
        guessed_files=sorted({change.path for change in changes if change.kind == "inferred"}),
    )


def _record(story: TurnStory) -> Record:
    return {
        "turn": story.turn.number,
        "agent": story.turn.agent,
        "name": story.agent_name,
        "started_at": to_iso(story.at),
        "prompt": story.prompt,
        "answer": story.answer,
        "files": story.files,
        "guessed_files": story.guessed_files,
        "possible_files": story.possible_files,
        "added": story.counts[0],
        "removed": story.counts[1],
        "commands": [
            {"command": each.text, "ok": each.ok, "exit_code": each.exit_code, "output": each.output}
            | {"running": each.running}
            for each in story.commands
        ],
        "commits": [{"id": each.output, "subject": each.text} for each in story.entries if each.kind == "commit"],
        "unrecorded": list(dict.fromkeys(each.text for each in story.entries if each.kind == "write")),
    }


def _text(story: TurnStory, whole: bool) -> str:
    name, when = f"Turn {story.turn.number}", clock_time(story.at)
    if story.turn.number is None:
        name, when = "Earlier", time.strftime("%Y-%m-%d %H:%M", time.localtime(story.at))
    totals = " +{} −{}".format(*story.counts) if story.files else ""
    lines = [f"{name} · {visible(story.agent_name)} · {when} · {story.extent}{totals}"]
    lines += _indented("  * " if story.turn.is_by_operator else "  > ", story.prompt or "")
    for entry in story.entries:
        lines += _entry_lines(entry, whole)
    files = [visible(path) + (" (a guess)" if path in story.guessed_files else "") for path in story.files]
    files += [f"{visible(path)} (changed while not recording, maybe by this turn)" for path in story.possible_files]
    shown = files if whole else files[:_FILES_SHOWN]
    lines += [f"    {file}" for file in shown]
    if len(shown) < len(files):
        lines.append(f"    and {len(files) - len(shown):,} more")
    return "\n".join(lines + _indented("  < ", story.answer or ""))


def _entry_lines(entry: StoryEntry, whole: bool) -> list[str]:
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
