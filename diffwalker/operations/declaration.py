"""How an operation is declared: once, on the function that carries it out.

The pane, the browser and the command line each read the declarations, so an operation needs no code of theirs unless
it wants a screen of its own.
"""

import importlib
import inspect
import pkgutil
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, Protocol, TypeVar, Union, get_args, get_origin

from diffwalker.base.errors import UsageError
from diffwalker.session.session import Session

# What an operation changes: nothing; only diffwalker's own records, such as notes and marks; or the operator's files.
Writes = Literal["nothing", "review", "workspace"]
FrontEnd = Literal["pane", "browser", "command"]
EVERYWHERE: tuple[FrontEnd, ...] = ("pane", "browser", "command")

Record = Mapping[str, object]


class Result(Protocol):
    """What an operation returns: words for a person, and what `--json` prints."""

    @property
    def message(self) -> str: ...

    def records(self) -> Sequence[Record]: ...


class Done(NamedTuple):
    """The result of an operation that has only words and JSON to give."""

    message: str = ""
    rows: Sequence[Record] = ()

    def records(self) -> Sequence[Record]:
        return self.rows


class Parameter(NamedTuple):
    """An argument of an operation. `kind` is its type without `| None`, and `help` the text in its `Annotated`."""

    name: str
    kind: Any
    help: str
    required: bool
    default: object


@dataclass(frozen=True)
class Operation:
    """A declared operation. See `operation` for its fields."""

    function: Callable[..., Awaitable[Result]]
    writes: Writes
    title: str
    keys: tuple[str, ...]
    custom: tuple[FrontEnd, ...]
    for_agents: bool
    not_in_browser: str

    @property
    def name(self) -> str:
        """As in `[keys]`."""
        return self.function.__name__

    @property
    def command(self) -> str:
        """As on the command line and in a web address."""
        return self.name.replace("_", "-")

    @property
    def help(self) -> str:
        """The first line of its docstring."""
        return (self.function.__doc__ or "").strip().partition("\n")[0]

    @cached_property
    def parameters(self) -> list[Parameter]:
        """All but the session."""
        return list(map(_parameter, list(inspect.signature(self.function).parameters.values())[1:]))

    async def run(self, session: Session, values: Mapping[str, object]) -> Result:
        """Call it with arguments by name, each of its declared type or that type's JSON. None counts as left out."""
        arguments = {}
        for parameter in self.parameters:
            if (value := values.get(parameter.name)) is not None:
                arguments[parameter.name] = _converted(parameter.name, parameter.kind, value)
            elif parameter.required:
                raise UsageError(f"`{self.command}` needs `{parameter.name}`.")
        return await self.function(session, **arguments)


_Function = TypeVar("_Function", bound=Callable[..., Awaitable[Result]])
_declared: dict[str, Operation] = {}


def operation(
    *,
    writes: Writes,
    title: str = "",
    keys: Sequence[str] = (),
    custom: tuple[FrontEnd, ...] = (),
    for_agents: bool = False,
    not_in_browser: str = "",
) -> Callable[[_Function], _Function]:
    """Declare an async function of a `Session` and typed arguments as an operation. Its docstring is its help.

    Each front end that is not named in `custom` offers it by itself: as a command, or in the palette under `title` and
    on `keys`. A screen takes a `Selection`, a `NoteAnchor` or a `NoteId` from where the operator is, and asks for any
    other required argument. One that writes is refused in an agent's shell unless it is `for_agents`.
    `not_in_browser` is the reason why a page may not run it.
    """

    def declare(function: _Function) -> _Function:
        name = function.__name__
        assert name not in _declared, f"Two operations are called {name}."
        words = title or name.replace("_", " ")
        _declared[name] = Operation(function, writes, words, tuple(keys), custom, for_agents, not_in_browser)
        return function

    return declare


def operations() -> Mapping[str, Operation]:
    """Every operation in this package, by name. The first call imports all its modules."""
    package = importlib.import_module(__package__)
    for module in pkgutil.iter_modules(package.__path__, f"{__package__}."):
        importlib.import_module(module.name)
    return _declared


def offered_in(front_end: FrontEnd) -> list[Operation]:
    """The operations that a front end offers by itself, in the order of their names."""
    found = (each for _, each in sorted(operations().items()) if front_end not in each.custom)
    return [each for each in found if not (front_end == "browser" and each.not_in_browser)]


def _parameter(declared: inspect.Parameter) -> Parameter:
    kind, help = declared.annotation, ""
    if get_origin(kind) is Annotated:
        kind, help = get_args(kind)
    if get_origin(kind) in (Union, UnionType):
        (kind,) = (each for each in get_args(kind) if each is not NoneType)
    required = declared.default is inspect.Parameter.empty
    return Parameter(declared.name, kind, help, required, None if required else declared.default)


def _converted(name: str, kind: Any, value: object) -> object:
    kind = getattr(kind, "__supertype__", kind)  # A `NewType` is its plain type at run time.
    if get_origin(kind) is Literal:
        if value in get_args(kind):
            return value
        raise UsageError(f"`{name}` cannot be {value!r}.", f"Give one of {', '.join(map(str, get_args(kind)))}.")
    if get_origin(kind) in (list, Sequence):
        if isinstance(value, list):
            return [_converted(name, get_args(kind)[0], each) for each in value]
    elif type(value) is kind or (kind is float and type(value) is int):
        return value
    elif hasattr(kind, "from_json"):
        return kind.from_json(value)
    raise UsageError(f"`{name}` is of the wrong type.")
