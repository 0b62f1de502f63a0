"""The numbering of turns, which changes and story entries share."""

import sqlite3

from diffwalker.base.database import storable
from diffwalker.model.changes import Turn


def turn_number(database: sqlite3.Connection, turn: Turn) -> int:
    """The journal's number for a turn. A new turn gets the one that its room gave it, or if higher, the next."""
    database.execute(
        """INSERT OR IGNORE INTO turns (turn, turn_key, agent, title)
           VALUES ((SELECT max(coalesce(max(turn), 0) + 1, ?) FROM turns), ?, ?, ?)""",
        (turn.number or 0, turn.key, turn.agent and storable(turn.agent), storable(turn.title)),
    )
    ((number,),) = database.execute("SELECT turn FROM turns WHERE turn_key = ?", (turn.key,)).fetchall()
    return int(number)
