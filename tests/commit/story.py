"""Changes by two agents, made in memory, with their bodies."""

from diffwalker.content.bodies import Bodies
from diffwalker.model.changes import Attribution, Turn
from tests.support.changes import Story, version


def by(agent, turn, kind="hook"):
    return Attribution(kind, agent, turn=Turn(f"prompt:{turn}", agent, f"Prompt {turn}", turn))


A, B = by("claude:a", 1), by("codex:b", 2)
UNDO = by("human:me", 9)


def text(words):
    """A line for each word."""
    return "".join(f"{word}\n" for word in words.split())


class Work(Story):
    """Files are given and read as words, one for each line. Bytes are taken as they are."""

    def __init__(self, **files):
        self.stored = {}
        self.bodies = Bodies(lambda each: self.stored[each.sha256] if each else b"")
        super().__init__(**{path: self.keep(words) for path, words in files.items()})
        self.start = dict(self.files)

    def keep(self, words):
        body = words if isinstance(words, bytes) else text(words).encode()
        self.stored[version(body).sha256] = body
        return body

    def write(self, path, words, by=A):
        return super().write(path, self.keep(words), by=by)

    def rename(self, old, new, by=A):
        self.changes[-1] = self.move(old, new)._replace(attribution=by)

    def remove(self, path, by=A):
        self.changes[-1] = self.delete(path)._replace(attribution=by)

    def words(self, version):
        return version and " ".join(self.bodies.read(version).decode().splitlines())
