"""The options that name a selection, and giving them to a command. Light, since `--help` imports it."""

import inspect
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

from diffwalker.cli.options import ByAgent, Definition, Lines, OfTurn, OldLines, PathGlob, Reviewed, Seqs, Since

KEYWORD = inspect.Parameter.KEYWORD_ONLY
SELECTION_OPTIONS = [
    inspect.Parameter(name, KEYWORD, annotation=annotation, default=default)
    for name, annotation, default in (
        ("seqs", Seqs, None),
        ("lines", Lines, None),
        ("old_lines", OldLines, None),
        ("turn", OfTurn, None),
        ("by", ByAgent, None),
        ("since", Since, None),
        ("reviewed", Reviewed, False),
        ("path", PathGlob, None),
        ("definition", Definition, None),
    )
]


def takes_selection(function: Callable[..., None]) -> Callable[..., None]:
    """A command that has the selection's options in place of a function's first parameter."""

    @wraps(function)
    def command(**typed: Any) -> None:
        from diffwalker.history.selection import Selection

        function(Selection.from_options(**{each.name: typed.pop(each.name) for each in SELECTION_OPTIONS}), **typed)

    return with_parameters(command, [*SELECTION_OPTIONS, *parameters_after_first(function)])


def parameters_after_first(function: Callable[..., object]) -> list[inspect.Parameter]:
    return [each.replace(kind=KEYWORD) for each in list(inspect.signature(function).parameters.values())[1:]]


def with_parameters(command: Callable[..., None], parameters: Sequence[inspect.Parameter]) -> Callable[..., None]:
    """Give a function that takes any keywords the signature from which typer makes its options."""
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {each.name: each.annotation for each in parameters}
    return command
