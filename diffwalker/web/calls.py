"""The one route by which a page runs any operation."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from typing import Any

from starlette.responses import Response

from diffwalker.base.errors import UsageError, WalkError
from diffwalker.base.tasks import run_to_end
from diffwalker.base.text import visible
from diffwalker.history.marks import Shown
from diffwalker.history.timeline import Span
from diffwalker.lifecycle import control
from diffwalker.model.notes import Note
from diffwalker.operations.declaration import Done, Result, operations
from diffwalker.operations.marks import mark_files
from diffwalker.operations.notes import Changed
from diffwalker.web.session_view import OutOfDateError
from diffwalker.web.subjects import Subject, is_taken_from_page, parsed
from diffwalker.web.visit import Visit

_Values = dict[str, Any]

_OPPOSITES = {"resolve": "reopen", "reopen": "resolve"}  # They take the same arguments.
_TAKEN_BACK_BY = {
    "discard_draft": "recall_draft",
    "withdraw": "recall_draft",
    **dict.fromkeys(("mark", "mark_files", "mark_hunks", "dismiss_flag"), "take_back_mark"),
}


async def call(visit: Visit) -> Response:
    """Run the operation that the address names. The body has its arguments, and `on`, what the reader pointed at."""
    name, values = visit.request.path_params["name"].replace("-", "_"), parsed(await visit.request.body())
    if values.pop("session", visit.session.id) != visit.session.id:
        raise OutOfDateError("The session was reset.", "Reload the page.")
    result = await (_ON_THE_SERVER[name](visit) if name in _ON_THE_SERVER else _run(visit, name, values))
    answer = {
        "message": visible(result.message, keep="\n"),
        "records": result.records(),
        "take_back": _take_back(visit, name, values, result),
    }
    return Response(json.dumps(answer), media_type="application/json")


async def _run(visit: Visit, name: str, values: _Values) -> Result:
    if (operation := (await asyncio.to_thread(operations)).get(name)) is None:
        raise UsageError(f"There is no operation `{name}`.")
    if operation.not_in_browser:
        raise WalkError(operation.not_in_browser)
    if any(each.name == "plan_id" for each in operation.parameters) and not values.get("plan_id"):
        raise UsageError("A page changes files only by a plan that it has shown.", "Open the preview first.")
    if "on" in values:
        subject = Subject(visit.view, values["on"])
        for parameter in operation.parameters:
            if is_taken_from_page(parameter.kind) and parameter.name not in values:
                values[parameter.name] = await subject.as_argument(parameter.kind)
    try:
        async with visit.view.writing if operation.writes == "workspace" else nullcontext():
            return await run_to_end(operation.run(visit.session, values))
    except UnicodeEncodeError:
        raise UsageError("The text holds half of a character, which cannot be stored.", "Take it out.") from None
    finally:
        visit.view.progress = ""
        if operation.writes != "nothing":
            visit.site.news.announce(visit.address.base)


def _take_back(visit: Visit, name: str, values: _Values, result: Result) -> tuple[str, _Values] | None:
    """The operation that takes back one that has just been run, with its arguments."""
    if name == "withdraw" and isinstance(result, Changed) and isinstance(note := result.notes[0], Note):
        draft = visit.session.notes.new_draft(note.target, note.body, note.addressed_to)
        return "save_draft", {"draft": draft._replace(reply_to=note.reply_to).to_json()}
    if name in _OPPOSITES:
        return _OPPOSITES[name], values
    return (_TAKEN_BACK_BY[name], {}) if name in _TAKEN_BACK_BY else None


async def _record_again(visit: Visit) -> Result:
    visit.session.record_again()
    return Done()


async def _undo_reset(visit: Visit) -> Result:
    await run_to_end(control.undo_reset(visit.session.handle))
    return Done("The earlier session is back.")


async def _clear_from_board(visit: Visit) -> Result:
    """Be done with a worktree that was removed: its files count as reviewed, and its row goes."""
    session = visit.session
    visit.site.board().clear(session.handle.workspace)
    if deltas := await session.changeset(Span(unreviewed=True)):
        await mark_files(session, list(map(Shown.of, deltas)))
    return Done("Cleared from the board.")


# These act on this process, and not on a session's records.
_ON_THE_SERVER: dict[str, Callable[[Visit], Awaitable[Result]]] = {
    "record_again": _record_again,
    "undo_reset": _undo_reset,
    "clear_from_board": _clear_from_board,
}
