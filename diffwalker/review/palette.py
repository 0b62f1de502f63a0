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
        """The actions that hold every typed word, best first. With nothing typed, moving comes last."""
        words = self.text.casefold().replace("_", " ").split()
        if not words:
            return sorted(self.actions, key=lambda action: action.section == "Move")
        ranks = {action.name: rank for action in self.actions if (rank := _rank(action, words)) is not None}
        return sorted((action for action in self.actions if action.name in ranks), key=lambda each: ranks[each.name])

    @property
    def chosen(self) -> Action | None:
        matches = self.matches
        return matches[self.selected] if matches else None

    def set_text(self, text: str) -> None:
        if text != self.text:
            self.text, self.selected = text, 0

    def move(self, rows: int) -> None:
        self.selected = max(0, min(self.selected + rows, len(self.matches) - 1))


def _rank(action: Action, words: list[str]) -> int | None:
    """How far from its title the words had to be looked for, or None if one is nowhere in an action."""
    if words == action.title.split():
        return 0
    text = ""
    for rank, more in enumerate((action.title, action.name, action.synonyms, action.help, action.section), 1):
        text += " " + more.casefold()
        if all(word in text for word in words):
            return rank
    return None
