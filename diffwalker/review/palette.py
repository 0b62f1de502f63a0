"""The command palette: what has been typed, and the actions that match it."""

from collections.abc import Sequence
from dataclasses import dataclass

from diffwalker.review.action import Action


@dataclass
class Palette:
    """The name of one of some actions being typed. `selected` counts among those that match."""

    actions: Sequence[Action]
    text: str = ""
    selected: int = 0

    @property
    def matches(self) -> list[Action]:
        """Those whose name, help or section holds every typed word. A match in the name comes first."""
        words = self.text.casefold().replace("_", " ").split()
        found = []
        for action in self.actions:
            name, help = action.name.replace("_", " "), action.help.casefold()
            texts = (name, f"{name} {help}", f"{name} {help} {action.section.casefold()}")
            misses = [not all(word in text for word in words) for text in texts]
            if not all(misses):
                found.append((name.split() != words, misses, action))
        return [action for *_, action in sorted(found, key=lambda each: each[:2])]

    @property
    def chosen(self) -> Action | None:
        matches = self.matches
        return matches[self.selected] if matches else None

    def set_text(self, text: str) -> None:
        if text != self.text:
            self.text, self.selected = text, 0

    def move(self, rows: int) -> None:
        self.selected = max(0, min(self.selected + rows, len(self.matches) - 1))
