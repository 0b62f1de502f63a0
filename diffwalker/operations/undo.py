"""Undo, redo and restore. Each is a preview, which returns a `Plan`, and an operation that carries that plan out.

The second takes the same arguments and the plan's id. It plans again, and writes only if the id is still the same.
Otherwise it raises `RefusedError`, which holds the new plan. A command that shows no preview gives None for the id.
"""

from typing import TYPE_CHECKING, Annotated, Literal

from diffwalker.history.selection import Selection
from diffwalker.operations.changes import check_selection, reviewed_in
from diffwalker.operations.declaration import EVERYWHERE, operation
from diffwalker.session.session import Session

if TYPE_CHECKING:
    from diffwalker.undo.apply import Outcome
    from diffwalker.undo.plan import Plan
    from diffwalker.undo.service import Undo

PlanId = Annotated[str | None, "The id of the plan that was shown."]
Guessed = Annotated[Literal["include", "skip"] | None, "Whether changes whose author is only a guess go too."]
Partial = Annotated[bool, "Do the files that can be done, and leave the others."]


@operation(writes="nothing", custom=EVERYWHERE)
async def preview_undo(session: Session, selection: Selection, guessed: Guessed = None) -> "Plan":
    """Show what taking out some changes would do."""
    await check_selection(session, selection)
    reviewed = await reviewed_in(session, await session.timeline.changes()) if selection.reviewed else None
    return await (await _service(session)).plan_undo(selection, guessed, reviewed)


@operation(writes="workspace", custom=EVERYWHERE)
async def undo(
    session: Session, selection: Selection, plan_id: PlanId, guessed: Guessed = None, partial: Partial = False
) -> "Outcome":
    """Take out some lines, a change, a turn or an agent's work, and keep every other edit."""
    return await (await _service(session)).apply(lambda: preview_undo(session, selection, guessed), plan_id, partial)


@operation(writes="nothing", custom=EVERYWHERE)
async def preview_redo(session: Session) -> "Plan":
    """Show what taking back the latest undo or restore would do."""
    return await (await _service(session)).plan_redo()


@operation(writes="workspace", custom=EVERYWHERE)
async def redo(session: Session, plan_id: PlanId, partial: Partial = False) -> "Outcome":
    """Take back the latest undo or restore."""
    service = await _service(session)
    return await service.apply(service.plan_redo, plan_id, partial)


@operation(writes="nothing", custom=EVERYWHERE)
async def preview_restore(session: Session, seq: int, after: bool = False, force: bool = False) -> "Plan":
    """Show what putting a whole file back as it was before a change, or after it, would do."""
    return await (await _service(session)).plan_restore(seq, after, force)


@operation(writes="workspace", custom=EVERYWHERE)
async def restore(session: Session, seq: int, plan_id: PlanId, after: bool = False, force: bool = False) -> "Outcome":
    """Put a whole file back as it was before a change, dropping its later changes."""
    service = await _service(session)
    return await service.apply(lambda: service.plan_restore(seq, after, force), plan_id, partial=False)


async def _service(session: Session) -> "Undo":
    from diffwalker.undo.service import Undo  # Late, since most panes never undo and start-up is mostly imports.

    names = await session.story.names()
    return Undo(session.handle, session.id, session.journal, session.timeline, names, session.was_reset)
