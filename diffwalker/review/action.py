"""Actions: each is declared once, on the function that carries it out, and the palette finds it by its words."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Any, Literal, NamedTuple, Protocol, TypeVar

# Where a key works: over the list and the diff, while typing, in a list that covers them, or on the board.
Context = Literal["panes", "editor", "list", "board"]
PANES: tuple[Context, ...] = ("panes",)
EDITOR: tuple[Context, ...] = ("editor",)
LISTS: tuple[Context, ...] = ("panes", "list")
ANYWHERE: tuple[Context, ...] = ("panes", "list", "editor")

_Function = TypeVar("_Function", bound=Callable[..., Awaitable[None]])
_numbers = count()


class Action(NamedTuple):
    name: str
    keys: tuple[str, ...]
    help: str
    run: Callable[[Any], Awaitable[None]]  # It takes the review's controller, or on the board the board's.
    section: str
    number: int  # Its place among the declarations, which is its place in the help.
    contexts: tuple[Context, ...]
    passive: bool  # It leaves follow mode alone. Any other action takes control of the selection.
    of_the_list: bool  # With the list in focus it never looks at the diff, and so need not wait for it.
    ignores_diff: bool  # It never looks at the diff, whichever pane has the focus.
    irreversible: bool  # It reaches an agent or the workspace, so a key that we had to guess does not run it.
    title: str  # What the palette calls it. The name is for `[keys]`, and has to stay as it was released.
    synonyms: str  # Other words that find it in the palette.


class Keys(Protocol):
    """What an action may know of the keymap, which is itself made from the actions."""

    @property
    def actions(self) -> Mapping[str, Action]: ...

    def add_operations(self) -> None: ...

    def label(self, command: str) -> str: ...


class Section:
    """A heading of the help, and the actions declared under it."""

    def __init__(self, title: str) -> None:
        self.title = title
        self.actions: list[Action] = []

    def action(
        self,
        name: str,
        keys: list[str],
        help: str,
        contexts: tuple[Context, ...] = PANES,
        passive: bool = False,
        of_the_list: bool = False,
        ignores_diff: bool = False,
        irreversible: bool = False,
        title: str = "",
        synonyms: str = "",
        **arguments: Any,
    ) -> Callable[[_Function], _Function]:
        """Declare an action. The function gets the controller, and then `arguments`."""
        number = next(_numbers)

        def declare(function: _Function) -> _Function:
            run = partial(function, **arguments)
            traits = (contexts, passive, of_the_list, ignores_diff, irreversible)
            words = (title or name.replace("_", " "), synonyms)
            self.actions.append(Action(name, tuple(keys), help, run, self.title, number, *traits, *words))
            self.actions.sort(key=lambda action: action.number)
            return function

        return declare


@dataclass
class Palette:
    """The name of one of some actions being typed. `selected` counts among those that match."""

    actions: Sequence[Action]
    text: str = ""
    selected: int = 0
    title: str = "Actions"

    @property
    def matches(self) -> list[Action]:
        """The actions that hold every typed word, best first. With nothing typed, moving comes last."""
        words = self.text.casefold().replace("_", " ").split()
        if not words:
            return sorted(self.actions, key=lambda action: action.section == "Move")
        ranked = [(rank, action) for action in self.actions if (rank := _rank(action, words)) is not None]
        return [action for _, action in sorted(ranked, key=lambda each: each[0])]

    @property
    def chosen(self) -> Action | None:
        matches = self.matches
        return matches[self.selected] if matches else None

    def set_text(self, text: str) -> None:
        if text != self.text:
            self.text, self.selected = text, 0

    def move(self, rows: int) -> None:
        self.selected = max(0, min(self.selected + rows, len(self.matches) - 1))


def choice(title: str, help: str, take: Callable[[], Awaitable[None]]) -> Action:
    """An entry for a palette that asks the operator to choose something other than an action."""
    return Action("", (), help, lambda _: take(), "", 0, PANES, True, True, False, False, title, "")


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
