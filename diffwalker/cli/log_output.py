"""What `log` prints for each change. It imports little, since start-up is most of that command's time."""

from contextlib import aclosing

from diffwalker.base.text import visible
from diffwalker.base.times import clock_time, to_iso
from diffwalker.cli.output import emit, say
from diffwalker.history.changeset import LETTERS
from diffwalker.history.filters import Filter
from diffwalker.history.wording import author_words, remarks_on, size_of_change, titled
from diffwalker.model.changes import Change
from diffwalker.session.session import open_session
from diffwalker.workspace.workspace import Workspace


def change_json(change: Change) -> dict[str, object]:
    credit = change.attribution
    return {
        "seq": change.seq,
        "batch": change.batch.id,
        "at": to_iso(change.batch.closed_at),
        "path": change.path,
        "kind": change.kind,
        "rename_from": change.rename_from,
        "class": change.file_class,
        "added": change.added,
        "removed": change.removed,
        "before": change.before and change.before.sha256,
        "after": change.after and change.after.sha256,
        "source": change.batch.source,
        "attribution": credit.kind,
        "agent": credit.agent,
        "tool_call_id": credit.tool_call_id,
        "turn": credit.turn and credit.turn.number,
        "unsettled": change.unsettled,
        "possibly_renamed_from": change.similar_to,
        "undoes": change.undoes,
        "head_move": change.batch.head_move,
        "after_gap": change.batch.after_gap,
        "coarse": change.coarse,
        "format_only": change.format_only,
        "possible_turns": [turn.number for turn in credit.possible_turns],
        "came_into_view": change.came_into_view,
    }


def change_line(change: Change) -> str:
    name = titled(change.path, change.rename_from)
    turn = change.attribution.turn
    details = [size_of_change(change), author_words(change.attribution)]
    if turn:
        details.append(f"turn {turn.number}")
    details += remarks_on(change)
    if change.format_only:
        details.append("formatting only")
    when = clock_time(change.batch.closed_at)
    return visible(f"{change.seq:>4}  {when}  {LETTERS[change.kind]} {name}  {' · '.join(filter(None, details))}")


async def print_log(handle: Workspace, after: int, wanted: Filter, follow: bool, as_json: bool) -> None:
    def show(change: Change) -> None:
        if as_json:
            emit(change_json(change))
        else:
            say(change_line(change))

    if follow:
        from diffwalker.lifecycle.live import follow_changes

        async with aclosing(follow_changes(handle, after, wanted)) as changes:
            async for change in changes:
                show(change)
        return
    async with open_session(handle) as session:
        async for page in session.timeline.pages(after, await session.timeline.last_seq(), wanted):
            for change in page:
                show(change)
