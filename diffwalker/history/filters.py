"""Choosing changes by path and by agent. Pure."""

from fnmatch import fnmatchcase
from typing import NamedTuple, Self

from diffwalker.model.changes import Change, agent_name


class Filter(NamedTuple):
    path: str | None = None
    agent: str | None = None
    anywhere: bool = False  # A word that is no glob may stand anywhere in the path, in either case.

    @classmethod
    def typed(cls, text: str) -> Self:
        """From the screen's prompt, where `@name` is an agent and the rest a path."""
        words = text.split()
        agent = next((word[1:] for word in words if word.startswith("@")), None)
        return cls(" ".join(word for word in words if not word.startswith("@")) or None, agent or None, anywhere=True)

    @property
    def text(self) -> str:
        return " ".join(filter(None, [self.path, self.agent and f"@{self.agent}"]))

    def __bool__(self) -> bool:
        return bool(self.path or self.agent)

    def admits(self, change: Change) -> bool:
        return self.admits_agent(change.attribution.agent) and (
            self.admits_path(change.path) or (change.rename_from is not None and self.admits_path(change.rename_from))
        )

    def admits_agent(self, agent: str | None) -> bool:
        if not self.agent:
            return True
        if agent is None:
            return False
        return (
            agent_name(agent).startswith(self.agent) or agent.startswith(self.agent)
            if self.anywhere
            else (self.agent in (agent, agent_name(agent), agent.partition(":")[0]))
        )

    def admits_path(self, path: str) -> bool:
        """A pattern matches the whole path, a folder above it, or its last parts; `*` crosses slashes."""
        if not self.path:
            return True
        pattern = self.path.removeprefix("./").removesuffix("/")
        if path == pattern or path.startswith(pattern + "/") or (self.anywhere and pattern.lower() in path.lower()):
            return True
        forms = {pattern, pattern.replace("**/", "")}
        return any(fnmatchcase(path, start + form) for form in forms for start in ("", "*/"))
