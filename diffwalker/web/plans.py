"""The pages that show what an undo, a redo or a commit would do. Each has a button that carries out that very plan."""

from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import parse_qsl, urlencode

from starlette.responses import RedirectResponse, Response

from diffwalker.base.errors import UsageError
from diffwalker.content.measure import BodyReader
from diffwalker.history.changeset import Delta
from diffwalker.history.diff_cache import DiffCache
from diffwalker.history.selection import Selection
from diffwalker.operations.commit import preview_commit
from diffwalker.operations.undo import preview_redo, preview_undo
from diffwalker.undo.plan import Plan
from diffwalker.web.address import number
from diffwalker.web.diff import DrawnDiff
from diffwalker.web.subjects import Subject, parsed
from diffwalker.web.visit import Visit

_DIFFS_IN_PAGE = 5  # The browser asks for the others as they come into view.
# The names that a selection has in an address, where they are not those of its JSON.
_IN_ADDRESS = {"seqs": "changes"}


class Previewed(NamedTuple):
    """One file of a plan."""

    key: str
    delta: Delta


async def undo(visit: Visit) -> Response:
    if visit.is_refresh:
        return await visit.page("plan.html")
    selection = await _selection(visit)
    if "on" in visit.request.query_params:
        return RedirectResponse(_address(visit, selection), status_code=303)
    if not selection.names_changes:
        raise UsageError("The address names nothing to undo.", "Choose Undo on a hunk, a file or a turn.")
    with_guesses = visit.request.query_params.get("guessed") == "include"
    plan = await preview_undo(visit.session, selection, "include" if with_guesses else "skip")
    return await _undo_page(
        visit,
        plan,
        operation="undo",
        values={"selection": selection.as_json(), "guessed": "include" if with_guesses else "skip"},
        with_guesses=with_guesses,
        other_guesses=_address(visit, selection, guessed=not with_guesses and "include"),
        unblocking=plan.unblocking and _address(visit, plan.unblocking),
    )


async def redo(visit: Visit) -> Response:
    if visit.is_refresh:
        return await visit.page("plan.html")
    plan = await preview_redo(visit.session)
    return await _undo_page(visit, plan, operation="redo", values={}, with_guesses=False, unblocking=None)


async def commit(visit: Visit) -> Response:
    if visit.is_refresh:
        return await visit.page("plan.html")
    query, selection = visit.request.query_params, await _selection(visit)
    if "on" in query:
        return RedirectResponse(_address(visit, selection), status_code=303)
    with_guesses, each_turn, stage = query.get("guessed") == "include", "each_turn" in query, "stage" in query
    preview = await preview_commit(visit.session, selection, each_turn, stage, "include" if with_guesses else "skip")
    plan, options = preview.plan, {"each_turn": each_turn, "stage": stage, "guessed": with_guesses and "include"}
    files, diffs = await _previews(visit, plan.id, [each for step in plan.steps for each in step.deltas], plan.bodies)

    def changed(chosen: Selection = selection, **others: object) -> str:
        return _address(visit, chosen, **options | others)

    wider = {"What is reviewed": Selection(reviewed=True), "Everything": Selection(since=0)}
    choices = [(words, changed(each), each == selection) for words, each in wider.items()]
    if not selection.has_lines:
        choices.append(("A commit for each turn", changed(each_turn=not each_turn, stage=False), each_turn))
    choices.append(("Only stage", changed(stage=not stage, each_turn=False), stage))
    return await visit.page(
        "commit.html",
        preview=preview,
        files=files,
        turns=[step.turn for step in plan.steps for _ in step.deltas],
        diffs=diffs,
        values=options | {"selection": selection.as_json(), "guessed": plan.request.guessed},
        choices=choices,
        with_guesses=with_guesses,
        other_guesses=changed(guessed=not with_guesses and "include"),
        instead=plan.refusal and plan.refusal.instead and changed(plan.refusal.instead),
    )


async def _undo_page(visit: Visit, plan: Plan, **context: object) -> Response:
    steps = [*plan.possible, *(step for step in plan.guessed if not step.is_blocked)]
    files, diffs = await _previews(visit, plan.id, [step.delta for step in steps], plan.bodies)
    listed = list(zip(files, steps, strict=True))
    own, guessed = listed[: len(plan.possible)], listed[len(plan.possible) :]
    return await visit.page("undo.html", plan=plan, files=own, guessed=guessed, diffs=diffs, **context)


async def _previews(
    visit: Visit, plan_id: str, deltas: Sequence[Delta], bodies: BodyReader
) -> tuple[list[Previewed], dict[str, DrawnDiff]]:
    """The files of a plan, and by key the diffs of the first few."""
    cache = DiffCache(bodies, visit.session.settings.max_render_bytes)
    files = list(map(Previewed, visit.view.remember_plan(plan_id, deltas, cache), deltas))
    return files, {file.key: await visit.diff(file.key, visit.row_options, []) for file in files[:_DIFFS_IN_PAGE]}


async def _selection(visit: Visit) -> Selection:
    """What the address names: by the options of the commands, or as `on`, what the reader pointed at."""
    # A file's name may hold bytes that are not UTF-8.
    query = dict(parse_qsl(visit.request.url.query, errors="surrogateescape"))
    if "on" in query:
        return await Subject(visit.view, parsed(query["on"])).selection()
    options: dict[str, object] = {"seqs": query.get("changes"), "reviewed": "reviewed" in query or None}
    options |= {name: query.get(name) for name in ("by", "path", "lines", "old_lines", "definition")}
    options |= {name: number(name, query[name]) for name in ("turn", "since", "until") if name in query}
    if "of" in query:  # The file of that change.
        options["path"] = (await visit.session.timeline.change(number("of", query["of"]))).path
    return Selection.from_json(options)


def _address(visit: Visit, selection: Selection, **options: object) -> str:
    """This page, for another selection and with those of the options that are set."""
    names = selection.as_json() | {name: value for name, value in options.items() if value}
    query = {_IN_ADDRESS.get(name, name): 1 if value is True else value for name, value in names.items()}
    return f"{visit.address.base}{visit.address.path}?{urlencode(query, errors='surrogateescape')}"
