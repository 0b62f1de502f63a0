"""Records of why files changed: prompts, commands, answers and commits, and what each agent is doing now."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from diffwalker.base.text import count
from diffwalker.base.times import age_words, to_iso
from diffwalker.base.truncate import shortened
from diffwalker.model.changes import Turn, agent_name

EntryKind = Literal["prompt", "command", "answer", "commit", "write"]
AgentState = Literal["working", "waiting", "done", "gone"]
Pause = Literal["pausing", "paused"]  # It is `pausing` until it has taken hold.

_SHORTEST_SUFFIX = 4
_LONGEST_IN_NEWS = 80


class StoryEntry(NamedTuple):
    """Something that happened, other than a recorded change. Its text is untrusted.

    `text` is the prompt, the command line, the answer or the commit's subject. For a `write` it is the path of a file
    that we do not record: absolute if it lies outside the workspace, and relative if it is ignored.
    """

    key: str
    kind: EntryKind
    at: float
    text: str
    agent: str | None = None
    turn: int | None = None
    call_id: str | None = None  # The tool call, which the changes that it made name too.
    ended_at: float | None = None  # None for a command whose end has not been reported.
    ok: bool | None = None  # None where the harness does not say.
    exit_code: int | None = None
    output: str = ""  # The end of a command's output, or a commit's id.
    files: int = 0  # How many files a command changed.
    running: bool = False  # A command that has not ended, and that its agent has not given up.
    asking: bool = False  # Such a command waits for the operator's permission.

    @property
    def has_happened(self) -> bool:
        """False for a command that is over with no end and no change. The operator may have refused it."""
        return self.kind != "command" or self.ended_at is not None or self.files > 0 or self.running

    @property
    def headline(self) -> str:
        """The entry on one line."""
        if self.kind == "commit":
            return f"commit {self.output[:7]} {self.text}"
        if self.kind == "write":
            where = "outside the workspace" if self.text.startswith("/") else "ignored"
            return f"wrote {self.text} ({where}; content not recorded)"
        first, _, rest = self.text.partition("\n")
        return f"{first} …" if rest else first

    @property
    def result(self) -> str:
        """A command's outcome, in words."""
        if self.running:
            return "waiting for permission" if self.asking else "running"
        if self.ended_at is None:
            return "not finished"
        if self.ok is None:
            return "result unknown"
        if self.ok:
            return "passed"
        return f"failed (exit {self.exit_code})" if self.exit_code else "failed"


class TurnStory(NamedTuple):
    """One turn from prompt to answer. `counts` are the lines that its changes added and removed."""

    turn: Turn
    agent_name: str
    at: float
    prompt: str | None
    answer: str | None
    entries: list[StoryEntry]  # Its commands, commits and unrecorded writes, oldest first.
    files: list[str]
    counts: tuple[int, int]
    guessed_files: Sequence[str] = ()  # Those of `files` with a change that is only probably this turn's.
    possible_files: Sequence[str] = ()  # Changed while nothing was recording, by this turn or by another.

    @property
    def extent(self) -> str:
        return extent(len(self.files), len(self.guessed_files), len(self.possible_files))

    @property
    def commands(self) -> list[StoryEntry]:
        return [entry for entry in self.entries if entry.kind == "command"]


def extent(files: int, guessed: int, possible: int) -> str:
    """How many files a turn changed, in words that claim no more than is known."""
    words = [count(files, "file")] if files else []
    if guessed and guessed == files:
        words = [f"probably {words[0]}"]
    elif guessed:
        words.append(f"{guessed} guessed")
    if possible:
        words.append(f"maybe {possible} more" if words else f"maybe {count(possible, 'file')}")
    return ", ".join(words) or "no files"


class LastTest(NamedTuple):
    """The latest test or build command that ended, and how many files have changed since it began."""

    command: StoryEntry
    files_since: int
    name: str  # The part of its line that runs the tests.

    @property
    def staleness(self) -> str:
        return f"{count(self.files_since, 'file')} changed since" if self.files_since else "nothing changed since"

    def as_json(self) -> dict[str, object]:
        return {"command": self.command.text, "ok": self.command.ok, "files_since": self.files_since}


class AgentStatus(NamedTuple):
    """What an agent with hooks is doing, and `since` when. `prompt` is the start of its latest prompt."""

    id: str
    name: str
    state: AgentState
    since: float
    prompt: str = ""
    waiting_for: str = ""  # The tool that asks, or else "permission" or "a question".
    pane: str | None = None  # Its tmux pane, such as %3,
    tmux_socket: str | None = None  # and the server that has that pane.
    prompted_at: float | None = None
    command: str = ""  # The shell command that it is running, or for which it asks permission.
    open_calls: tuple[tuple[str, bool], ...] = ()  # The id of each such command, and whether it is asking.
    pause: Pause | None = None
    pause_reason: str = ""
    turn: int | None = None  # The number of its latest turn.

    @property
    def word(self) -> str:
        """Its state in the one word that every front end shows. A wait for the operator comes before a pause."""
        if self.state == "gone":
            return "exited"
        return self.state if self.state == "waiting" else self.pause or self.state

    @property
    def shows_age(self) -> bool:
        """Whether the time `since` belongs after its word. That time is not the start of a pause."""
        return self.word != self.pause

    def described(self, now: float) -> str:
        """Such as `claude working 20s` or `claude paused`."""
        return f"{self.name} {self.word}" + (f" {age_words(max(now - self.since, 0))}" if self.shows_age else "")

    def as_json(self) -> dict[str, object]:
        return {
            "id": self.id,
            "name": self.name,
            "state": self.state,
            "since": to_iso(self.since),
            "prompt": self.prompt,
            "waiting_for": self.waiting_for or None,
            "command": self.command or None,
            "running": bool(self.open_calls),
            "paused": self.pause is not None,
            "pause": self.pause,
        }

    @property
    def news(self) -> str:
        """Its state as a sentence."""
        if self.state == "waiting":
            what = shortened(" ".join(self.command.split()), _LONGEST_IN_NEWS) or self.waiting_for
            return f"{self.name} is waiting for you" + (f" ({what})" if what else "")
        return {"done": f"{self.name} has finished", "exited": f"{self.name} has exited"}.get(
            self.word, f"{self.name} is {self.word}"
        )


def newly_stopped(before: Iterable[AgentStatus], after: Iterable[AgentStatus]) -> list[AgentStatus]:
    """The agents that have begun to wait or have finished a turn. One that has only just started is neither."""
    earlier = {agent.id: agent for agent in before}
    found = []
    for agent in after:
        was = earlier.get(agent.id)
        if was and (was.state, was.since) == (agent.state, agent.since):
            continue
        gone_since = was.since if was and was.state == "gone" else 0
        has_finished = agent.state == "done" and (agent.prompted_at or 0) > gone_since
        if agent.state == "waiting" or has_finished:
            found.append(agent)
    return found


class AgentNames(dict[str, str]):
    """What to call each agent, by id. One that is not listed has its usual name."""

    def __missing__(self, agent_id: str) -> str:
        return agent_name(agent_id)


def distinct_names(agent_ids: Iterable[str]) -> AgentNames:
    """A name for each agent: `claude` if it is the only one, and otherwise the start of its id, as `claude:1a2b`."""
    ids = set(agent_ids)
    namesakes = Counter(agent_name(agent) for agent in ids)
    names = AgentNames()
    for agent in ids:
        name = agent_name(agent)
        if namesakes[name] > 1:
            length = len(name) + 1 + _SHORTEST_SUFFIX
            while length < len(agent) and any(other != agent and other.startswith(agent[:length]) for other in ids):
                length += 1
            name = agent[:length]
        names[agent] = name
    return names
