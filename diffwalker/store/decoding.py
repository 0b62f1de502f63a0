"""Journal rows as records. A long session keeps a great many in memory, so they share all the parts that they can."""

import sys
from typing import Any

from diffwalker.database import restored
from diffwalker.model.changes import NOBODY, Attribution, Batch, Change, Turn, Version
from diffwalker.times import from_iso

CHANGE_COLUMNS = """change_seq, batch_id, opened_at, closed_at, source, head_move, path, kind, class,
    before_version_id, before_mode, before_class, before_body, after_version_id, after_mode, after_body,
    c.attribution_kind, c.attributed_to, tool_call_id, turn, turn_key, agent, title,
    rename_from, lines_added, lines_removed, similar_to, undoes_seq, unsettled"""

_SHARED_NUMBERS_BELOW = 65_536  # Modes, and the sizes of most source files.
_numbers: dict[int, int] = {}


def decode_name(value: str | bytes) -> str:
    return sys.intern(value if isinstance(value, str) else restored(value))


def decode_version(version_id: str | None, mode: int, file_class: str, body: str) -> Version | None:
    if version_id is None:
        return None
    sha256, _, size = version_id.partition(":")
    return Version(sha256, _number(int(size)), _number(mode), _word(file_class), _word(body))


class ChangeDecoder:
    """For rows of `CHANGE_COLUMNS`, read in order. Without call ids, all the rows of a turn share one attribution."""

    def __init__(self, with_call_ids: bool) -> None:
        self._with_call_ids = with_call_ids
        self._batch: tuple[object, Batch | None] = (None, None)
        self._credit: tuple[object, Attribution] = (None, NOBODY)
        self._turns: dict[object, Turn] = {}
        self._latest: dict[str, Version | None] = {}

    def decode(self, row: tuple[Any, ...]) -> Change:
        if self._batch[0] != (columns := row[1:6]) or self._batch[1] is None:
            self._batch = columns, Batch(row[1], from_iso(row[2]), from_iso(row[3]), _word(row[4]), row[5])
        if self._credit[0] != (columns := (*row[16:18], row[18] if self._with_call_ids else None, *row[19:23])):
            self._credit = columns, self._attribution(*columns)
        path, before = decode_name(row[6]), decode_version(*row[9:13])
        if before == (latest := self._latest.get(path)):
            before = latest
        after = self._latest[path] = decode_version(row[13], row[14], row[8], row[15])
        assert self._batch[1] is not None
        return Change(
            *(row[0], self._batch[1], path, _word(row[7]), _word(row[8]), before, after, self._credit[1]),
            rename_from=row[23] and decode_name(row[23]),
            added=row[24],
            removed=row[25],
            similar_to=row[26] and decode_name(row[26]),
            undoes=row[27],
            unsettled=bool(row[28]),
        )

    def _attribution(self, kind: str, agent: Any, call: Any, *turn: Any) -> Attribution:
        number, key, turn_agent, title = turn
        if number is not None and turn not in self._turns:
            self._turns[turn] = Turn(key, turn_agent and decode_name(turn_agent), restored(title), number)
        found = Attribution(_word(kind), agent and decode_name(agent), call and restored(call), self._turns.get(turn))
        return NOBODY if found == NOBODY else found


def _word(text: Any) -> Any:
    return sys.intern(text)


def _number(number: int) -> int:
    return _numbers.setdefault(number, number) if number < _SHARED_NUMBERS_BELOW else number
