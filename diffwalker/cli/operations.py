"""A command for each operation that has none of its own, made from its declaration."""

import inspect
import os
import re
from collections.abc import Awaitable, Callable
from typing import Annotated, Any

import typer
from typer.main import get_command

from diffwalker.base.errors import UsageError
from diffwalker.cli import options
from diffwalker.cli.output import print_result, warn
from diffwalker.cli.running import on_session
from diffwalker.cli.selecting import KEYWORD, SELECTION_OPTIONS, parameters_after_first, with_parameters
from diffwalker.history.selection import Selection, parse_lines, parse_seqs
from diffwalker.lifecycle.requests import catch_up_if_recording
from diffwalker.model.notes import NoteAnchor, NoteId
from diffwalker.operations.declaration import Operation, Parameter, Result, offered_in
from diffwalker.session.session import Session

_PATH_AND_LINES = re.compile(r"(.+):([0-9]+(?:-[0-9]+)?)", re.DOTALL)


async def _selection_of(session: Session, **typed: str | int | None) -> Selection:
    return Selection.from_options(**typed).typed_in(os.getcwd(), session.handle.workspace)


async def anchor_of(
    session: Session, place: options.Place, lines: options.NotedLines = None, side: options.NotedSide = None
) -> NoteAnchor:
    """What a note is about, from a change's number or from a path with its lines."""
    if with_lines := None if os.path.lexists(place) else _PATH_AND_LINES.fullmatch(place):
        if lines is not None:
            raise UsageError(f"{place} already names its lines.", "Leave out --lines.")
        place, lines = with_lines.groups()
    noted = None if lines is None else parse_lines(lines)
    span = None if noted is None else (noted.start + 1, noted.stop)
    if re.fullmatch("[0-9]+", place) and not with_lines:
        return await session.notes.target(parse_seqs(place)[0].start, side, span)
    if side == "before":
        raise UsageError("A path names the file as it is now.", "For its old lines, give the change's number.")
    await catch_up_if_recording(session, "The note is about the file as it was last recorded.")
    return await session.notes.target_in_file(session.relative_path(place, os.getcwd()), span)


async def _note_id_of(session: Session, note_id: options.NoteIdArgument) -> str:
    return note_id


# For each type that a screen takes from its cursor: a function whose arguments stand for it on the command line.
_SUBJECTS: dict[object, Callable[..., Awaitable[object]]] = {
    Selection: _selection_of,
    NoteAnchor: anchor_of,
    NoteId: _note_id_of,
}


def operation_commands() -> dict[str, Any]:
    """The commands, by name."""
    commands = {}
    for operation in offered_in("command"):
        app = typer.Typer(add_completion=False, rich_markup_mode=None)
        app.command(operation.command, help=inspect.getdoc(operation.function))(_command(operation))
        commands[operation.command] = get_command(app)
    return commands


def _command(operation: Operation) -> Callable[..., None]:
    """A function with the signature that typer needs."""

    def command(as_json: bool, **typed: Any) -> None:
        async def work(session: Session) -> Result:
            if operation.writes != "nothing" and not operation.for_agents:
                await session.notes.check_caller_is_operator()
            values = dict(typed)
            for parameter in operation.parameters:
                if subject_of := _SUBJECTS.get(parameter.kind):
                    parts = {each.name: typed[each.name] for each in _typed_as(parameter)}
                    values[parameter.name] = await subject_of(session, **parts)
            selections = [each for each in values.values() if isinstance(each, Selection)]
            if operation.writes != "nothing" and not all(each.names_changes for each in selections):
                raise UsageError("Say which changes.", "Give SEQS, --turn N, --by AGENT, --since SEQ or --reviewed.")
            return await operation.run(session, values)

        print_result(on_session(work, warn), as_json)

    parameters = [each for parameter in operation.parameters for each in _typed_as(parameter)]
    parameters.append(inspect.Parameter("as_json", KEYWORD, default=False, annotation=options.AsJson))
    return with_parameters(command, parameters)


def _typed_as(parameter: Parameter) -> list[inspect.Parameter]:
    """What is typed for a parameter: the parts of a subject, or else one option of its name."""
    if parameter.kind is Selection:
        return SELECTION_OPTIONS
    if subject_of := _SUBJECTS.get(parameter.kind):
        return parameters_after_first(subject_of)
    option = typer.Option(f"--{parameter.name.replace('_', '-')}", help=parameter.help)
    default = inspect.Parameter.empty if parameter.required else parameter.default
    return [inspect.Parameter(parameter.name, KEYWORD, default=default, annotation=Annotated[parameter.kind, option])]
