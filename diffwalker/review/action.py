"""How an action is declared: once, with its name, keys and help, on the function that carries it out."""

from collections.abc import Awaitable, Callable
from functools import partial
from itertools import count
from typing import Any, Literal, NamedTuple, TypeVar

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
    irreversible: bool  # It reaches an agent or the workspace, so a key that we had to guess does not run it.
    title: str  # What the palette calls it. The name is for `[keys]`, and has to stay as it was released.
    synonyms: str  # Other words that find it in the palette.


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
        irreversible: bool = False,
        title: str = "",
        synonyms: str = "",
        **arguments: Any,
    ) -> Callable[[_Function], _Function]:
        """Declare an action. The function gets the controller, and then `arguments`."""
        number = next(_numbers)

        def declare(function: _Function) -> _Function:
            run = partial(function, **arguments)
            traits = (contexts, passive, of_the_list, irreversible, title or name.replace("_", " "), synonyms)
            self.actions.append(Action(name, tuple(keys), help, run, self.title, number, *traits))
            self.actions.sort(key=lambda action: action.number)
            return function

        return declare
