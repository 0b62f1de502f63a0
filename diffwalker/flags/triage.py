"""A changeset sorted for reading: what deserves a look, and what can be passed over."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from diffwalker.flags.flag import Flag, FlagInput
from diffwalker.flags.folding import Attributes, Fold, fold
from diffwalker.flags.moves import Move, moved_code
from diffwalker.flags.repeats import repeated_edits


class Noise(NamedTuple):
    """What a reader can pass over. No file with a flag is in `folds` or `repeats`."""

    folds: dict[str, Fold]
    repeats: list[list[str]]
    moves: list[Move]


class Triage(NamedTuple):
    """A changeset's flags and its noise."""

    flags: list[Flag]
    unfinished: list[str]  # The paths that were too large or too slow to search to the end.
    noise: Noise


def find_noise(diffs: Sequence[FlagInput], flagged: Collection[str], attributes: Attributes) -> Noise:
    folds = {diff.path: found for diff in diffs if diff.path not in flagged and (found := fold(diff, attributes))}
    unfolded = [diff for diff in diffs if diff.path not in folds]
    return Noise(folds, repeated_edits(diff for diff in unfolded if diff.path not in flagged), moved_code(unfolded))
