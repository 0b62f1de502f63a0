"""Records of why files changed: prompts, commands, answers and commits, and what each agent is doing now."""

from collections import Counter
from collections.abc import Iterable
from typing import Literal, NamedTuple

from diffwalker.base.text import count
from diffwalker.model.changes import Turn, agent_name

EntryKind = Literal["prompt", "command", "answer", "commit", "write"]
AgentState = Literal["working", "waiting", "done", "gone"]

_SHORTEST_SUFFIX = 4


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

    @property
    def has_happened(self) -> bool:
        """False for a command that has neither ended nor changed a file. The operator may have refused it."""
        return self.kind != "command" or self.ended_at is not None or self.files > 0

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

    @property
    def commands(self) -> list[StoryEntry]:
        return [entry for entry in self.entries if entry.kind == "command"]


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

    @property
    def news(self) -> str:
        """Its state as a sentence."""
        if self.state == "waiting":
            return f"{self.name} is waiting for you" + (f" ({self.waiting_for})" if self.waiting_for else "")
        return f"{self.name} has finished" if self.state == "done" else f"{self.name} is {self.state}"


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
