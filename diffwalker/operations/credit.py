"""Correcting who made a change."""

from typing import Annotated

from diffwalker.base.errors import UsageError, WalkError
from diffwalker.base.text import count
from diffwalker.history.filters import Filter
from diffwalker.history.selection import Selection
from diffwalker.model.changes import agent_name
from diffwalker.operations.declaration import Done, operation
from diffwalker.rooms.room import operator_id
from diffwalker.session.session import Session
from diffwalker.store.journal_writer import credit_changes

_OPERATOR = ("me", "you")


@operation(writes="review", title="say who made this change", custom=("pane",))
async def credit(
    session: Session, selection: Selection, to: Annotated[str, "The agent that made them, or `me`."]
) -> Done:
    """Correct the author of some changes. Blame, turns, notes and undo follow, and no hook overrules it.

    Example: diffwalker credit 3-4 --to me
    """
    if session.is_archive:
        raise WalkError("An archive cannot be changed.")
    if selection.has_lines or selection.definition or selection.reviewed:
        raise UsageError("An author is corrected for whole changes.", "Give SEQS, --turn N or --by AGENT, and --path.")
    author = await _author(session, to.strip())
    changes = await session.timeline.changes(selection.starts_after, wanted=Filter(selection.path))
    seqs = [change.seq for change in changes if change.visible and selection.chooses(change)]
    if not seqs:
        raise WalkError(f"There is no change in {selection.words}.", "`diffwalker log` lists the changes.")
    await session.note_store.write(lambda journal: credit_changes(journal, seqs, author))
    session.wake()
    changed = f"Change {seqs[0]} is" if len(seqs) == 1 else f"{count(len(seqs), 'change')} are"
    name = "you" if author == operator_id() else agent_name(author)
    return Done(f"{changed} now by {name}.", [{"seq": seq, "agent": author} for seq in seqs])


async def _author(session: Session, name: str) -> str:
    """The id of the agent that a name stands for."""
    from diffwalker.agents.events import HARNESSES

    if name.lower() in _OPERATOR:
        return operator_id()
    known = await session.journal.agents()
    found = [name] if name in known else [agent for agent in known if name and Filter(agent=name).admits_agent(agent)]
    if len(found) > 1:
        raise UsageError(f"{count(len(found), 'agent')} are called {name}.", f"Give one of {', '.join(found)}.")
    if found:
        return found[0]
    if name.lower() in HARNESSES:  # It may have worked here without hooks.
        return name.lower()
    choices = ", ".join(["me", *sorted({*map(agent_name, known), *HARNESSES})])
    raise UsageError(f"This session knows no agent {name!r}.", f"Give one of {choices}.")
