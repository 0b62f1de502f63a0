"""`board`: the rows of the board, printed."""

import time
from typing import TYPE_CHECKING

from diffwalker.base.text import count, visible
from diffwalker.cli.options import AsJson
from diffwalker.cli.output import emit, say, warn
from diffwalker.cli.running import on_workspace

if TYPE_CHECKING:
    from diffwalker.board.rows import BoardRow

_NAMED_FILES = 3


def board(as_json: AsJson = False) -> None:
    """List this repository's worktrees and every workspace being recorded, those that need you first.

    Example: diffwalker board --json
    """
    from diffwalker.board.rows import board_rows

    rows, _ = on_workspace(board_rows, show=warn)
    if as_json:
        for row in rows:
            emit(row.as_json())
    else:
        say("\n".join(_described(row, rows) for row in rows))


def _described(row: "BoardRow", rows: list["BoardRow"]) -> str:
    facts = [] if row.state == "watching" else [row.state_words]
    facts += [agent.described(time.time()) for agent in row.agents]
    if row.unreviewed:
        facts.append(f"{row.unreviewed:,} unreviewed +{row.lines[0]} −{row.lines[1]}")
    if row.last_test and row.last_test.command.ok is not None:
        facts.append("tests passed" if row.last_test.command.ok else "tests failed")
    facts += [count(number, word) for number, word in ((row.flags, "flag"), (row.open_notes, "open thread")) if number]
    lines = [
        " · ".join(facts),
        row.prompt and f"“{row.prompt}”",
        *(f"$ {agent.command}" for agent in row.agents if agent.command),
        row.problem,
        row.polling and f"polling: {row.polling}",
    ]
    for other in rows:
        for verb, is_conflict in (("conflicts with", True), ("overlaps", False)):
            paths = [o.path for o in row.overlaps if o.other == other.workspace and bool(o.conflict) == is_conflict]
            if len(paths) > _NAMED_FILES:
                paths[_NAMED_FILES:] = [f"{len(paths) - _NAMED_FILES:,} more"]
            if paths:
                lines.append(f"{verb} {other.name}: {', '.join(paths)}")
    heading = f"{'!' if row.needs_you else ' '} {row.name}  {row.workspace}"
    return "\n".join([visible(heading), *(f"    {visible(line)}" for line in lines if line)])
