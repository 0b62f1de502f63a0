"""An action for each operation that has none of its own, made from its declaration."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Literal, get_args, get_origin

from diffwalker.base.errors import WalkError
from diffwalker.history.selection import Selection
from diffwalker.model.notes import NoteAnchor, NoteId
from diffwalker.operations.declaration import Operation, Parameter, offered_in
from diffwalker.review.action import Section
from diffwalker.review.controller import ReviewController
from diffwalker.review.state import Offer, Preview, Prompt
from diffwalker.review.targets import note_anchor, selected_note, selection_at_cursor


async def _note_id(review: ReviewController) -> str:
    return selected_note(review).id


_FROM_CURSOR: dict[object, Callable[[ReviewController], Awaitable[object]]] = {
    Selection: selection_at_cursor,
    NoteAnchor: note_anchor,
    NoteId: _note_id,
}


def operation_section() -> Section:
    """The first call imports every operation."""
    section = Section("More")
    for each in offered_in("pane"):
        words, writes = each.help.removesuffix("."), each.writes != "nothing"
        declare = section.action(each.name, [*each.keys], words, irreversible=writes, title=each.title, operation=each)
        declare(_begin)
    return section


async def _begin(review: ReviewController, operation: Operation) -> None:
    subjects = [each for each in operation.parameters if each.kind in _FROM_CURSOR]
    await _ask(review, operation, {each.name: await _FROM_CURSOR[each.kind](review) for each in subjects})


async def _ask(review: ReviewController, operation: Operation, values: dict[str, object]) -> None:
    """Ask for the next argument that is missing. With all of them, ask before writing to the workspace."""
    if missing := next((each for each in operation.parameters if each.required and each.name not in values), None):

        async def take(text: str) -> None:
            given = {missing.name: _typed(missing, text)} if text.strip() else {}
            await _ask(review, operation, values | given)

        hint = missing.help.removesuffix(".") or missing.name
        choices = f" ({', '.join(get_args(missing.kind))})" if get_origin(missing.kind) is Literal else ""
        review.set_overlay(Prompt(f"{operation.title} · {hint}{choices}: ", take))
    elif operation.writes == "workspace":
        if not review.session.is_writer:
            raise WalkError("Only the pane that records can change the workspace.")
        subjects = [value.words for value in values.values() if isinstance(value, Selection)]
        offer = Offer("annotate", operation.title, partial(_run, review, operation, values))
        title = " ".join([operation.title.capitalize(), *subjects])
        review.set_overlay(Preview(title, operation.help, ["This changes your files."], [], offers=[offer]))
    else:
        await _run(review, operation, values)


async def _run(review: ReviewController, operation: Operation, values: dict[str, object]) -> None:
    message = (await operation.run(review.session, values)).message
    if "\n" in message:
        review.set_overlay(Preview(operation.title.capitalize(), message, [], []))
    else:
        review.say(message)


def _typed(parameter: Parameter, text: str) -> object:
    """A value from what was typed for it. The operation refuses one of the wrong type."""
    if parameter.kind is bool:
        return text.strip().lower() in ("y", "yes", "true")
    if parameter.kind in (int, float):
        try:
            return parameter.kind(text)
        except ValueError as error:
            raise WalkError(f"{text!r} is not a number.") from error
    return text.split() if get_origin(parameter.kind) is list else text
