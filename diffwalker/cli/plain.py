"""Reading a plain command line straight from a command's declaration.

Typer loads pydantic to convert even one flag, which takes longer than a command such as `log` needs for all its work.
Whatever is not plain, a mistake or `--help` included, is left to typer.
"""

import inspect
import re
from collections.abc import Callable, Sequence
from typing import Any, get_args

from typer.models import OptionInfo


def plain_arguments(command: Callable[..., None], words: Sequence[str]) -> dict[str, object] | None:
    """A command's arguments, if the words are only its flags, and text or numbers for its other parameters."""
    parameters = inspect.signature(command).parameters.values()
    options: dict[str, inspect.Parameter] = {}
    positional = []
    for parameter in parameters:
        info = get_args(parameter.annotation)[1]
        if isinstance(info, OptionInfo):
            # Within `Annotated`, an option's first name takes the place of its default.
            options |= dict.fromkeys([str(info.default), *(info.param_decls or ())], parameter)
        else:
            positional.append(parameter)
    found: dict[str, object] = {}
    remaining = iter(words)
    for word in remaining:
        if word in options:
            parameter = options[word]
            value = _converted(parameter, word if get_args(parameter.annotation)[0] is bool else next(remaining, None))
        elif positional and not word.startswith("-"):
            parameter = positional.pop(0)
            value = _converted(parameter, word)
        else:
            return None
        if value is None:
            return None
        found[parameter.name] = value
    return found if all(each.name in found or each.default is not each.empty for each in parameters) else None


def _converted(parameter: inspect.Parameter, word: str | None) -> Any:
    kind, info = get_args(parameter.annotation)
    if word is None or info.callback:
        return None
    if kind in (int, int | None) and re.fullmatch("[0-9]{1,18}", word):
        return int(word) if int(word) >= (info.min or 0) and info.max is None else None
    return True if kind is bool else word if kind in (str, str | None) else None
