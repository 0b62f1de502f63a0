"""Journal rows made in memory, with their bodies."""

from diffwalker.model.changes import REGULAR, Attribution, Turn
from tests.support.changes import Story, version


def by(agent, turn=None):
    return Attribution("hook", agent, turn=turn and Turn(f"prompt:{turn}", agent, f"Prompt {turn}", turn))


def numbered(count, **replaced):
    """`numbered(3, _2="x")` has the lines `line 1`, `x` and `line 3`."""
    return "".join(replaced.get(f"_{number}", f"line {number}") + "\n" for number in range(1, count + 1))


class KeptStory(Story):
    def __init__(self, **files):
        super().__init__(**files)
        self.bodies = {}
        self.reads = 0
        for content in files.values():
            self.keep(content)

    def keep(self, content, mode=REGULAR):
        found = version(content, mode)
        self.bodies[found.sha256] = content.encode() if isinstance(content, str) else content
        return found

    def write(self, path, content, **more):
        self.keep(content)
        return super().write(path, content, **more)

    def move(self, old, new, content=None):
        self.keep(content or "")
        return super().move(old, new, content)

    def read(self, found):
        self.reads += 1
        return self.bodies[found.sha256] if found else b""
