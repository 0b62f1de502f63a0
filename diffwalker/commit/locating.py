"""Finding the lines of a text in a weave, when it is none of the recorded versions. Blocking.

Equal lines, such as blank ones, could be anybody's. They are taken to have come with the rest of their change.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from itertools import pairwise

from diffwalker.history.weave import Piece, Weave, matches

_MOST_STEPS = 200_000


def locate(weave: Weave, texts: Sequence[bytes], possible: Collection[int], chosen: Collection[int]) -> dict[int, int]:
    """For each line that the weave has, its place there.

    Changes are named by the versions that they made. The text can hold only the `possible` ones, and in doubt it
    lacks those that are `chosen`.
    """
    places = _by_whole_changes(weave.lines, texts, possible, chosen)
    if places is not None:
        return dict(enumerate(places))
    likely = _likely_lines(weave, texts, chosen)
    pieces = [piece.text for piece in weave.lines]
    counts, kept = Counter([*pieces, *texts]), matches(pieces, texts)
    certain = [(place, line) for place, line in kept if counts[texts[line]] == 2]
    found = {line: place for place, line in certain}
    for (place, line), (next_place, next_line) in pairwise([(-1, -1), *certain, (len(pieces), len(texts))]):
        if (next_place - place) * (next_line - line) > _MOST_STEPS:
            found |= {each: at for at, each in kept if line < each < next_line}
        elif next_line > line + 1:
            best = _best_matches(weave.lines[place + 1 : next_place], texts[line + 1 : next_line], likely)
            found |= {line + 1 + each: place + 1 + at for at, each in best}
    return found


def _by_whole_changes(
    lines: Sequence[Piece], texts: Sequence[bytes], possible: Collection[int], chosen: Collection[int]
) -> list[int] | None:
    """The places of all the texts, if some choice of whole changes gives exactly them. A search, depth first."""
    # Each way to go on from: a place, how many texts are found above it, and which changes are applied or not.
    waiting: list[tuple[int, int, dict[int, bool]]] = [(0, 0, {})]
    found: list[int] = []
    for _ in range(_MOST_STEPS + len(lines)):
        if not waiting:
            break
        place, done, applied = waiting.pop()
        del found[done:]
        if place == len(lines):
            if done == len(texts):
                return found
            continue
        piece = lines[place]
        if (version := next((e.hunk.version for e in piece.events if e.hunk.version not in applied), None)) is not None:
            choices = (version in chosen, version not in chosen) if version in possible else (False,)
            waiting += [(place, done, applied | {version: choice}) for choice in choices]
            continue
        states = [piece.initial, *(event.adds for event in piece.events if applied[event.hunk.version])]
        if any(state == following for state, following in pairwise(states)):
            continue  # One of these changes cannot be applied without another.
        if not states[-1]:
            waiting.append((place + 1, done, applied))
        elif done < len(texts) and texts[done] == piece.text:
            found.append(place)
            waiting.append((place + 1, done + 1, applied))
    return None


def _likely_lines(weave: Weave, texts: Sequence[bytes], chosen: Collection[int]) -> set[Piece]:
    """The lines that result from those changes which bring the file nearer to having these texts, in any order."""

    def is_there(piece: Piece, versions: Collection[int]) -> bool:
        return next((each.adds for each in reversed(piece.events) if each.hunk.version in versions), piece.initial)

    touched: dict[int, list[Piece]] = {}
    for hunk in weave.hunks:
        if hunk.of_lines:
            touched.setdefault(hunk.version, []).extend(event.piece for event in hunk.events)
    applied: set[int] = set()
    surplus = Counter(piece.text for piece in weave.lines if piece.initial)
    surplus.subtract(texts)
    for version in 2 * sorted(touched, key=lambda version: (version in chosen, version)):
        other, difference = applied ^ {version}, Counter[bytes]()
        for piece in touched[version]:
            difference[piece.text] += is_there(piece, other) - is_there(piece, applied)
        if sum(abs(surplus[text] + more) - abs(surplus[text]) for text, more in difference.items()) < 0:
            applied = other
            surplus.update(difference)
    return {piece for piece in weave.lines if is_there(piece, applied)}


def _best_matches(pieces: Sequence[Piece], texts: Sequence[bytes], likely: set[Piece]) -> list[tuple[int, int]]:
    """As many pairs of a piece and its text as can be, in order, and among those as many likely pieces."""
    scores = [[0] * (len(texts) + 1)]
    for piece in pieces:
        worth, above, row = 2 * len(texts) + (piece in likely) + (not piece.events), scores[-1], [0]
        for line, text in enumerate(texts):
            row.append(max(row[line], above[line + 1], above[line] + worth if text == piece.text else 0))
        scores.append(row)
    found, place, line = [], len(pieces), len(texts)
    while place and line:
        if scores[place][line] == scores[place][line - 1]:
            line -= 1
            continue
        if scores[place][line] != scores[place - 1][line]:
            line -= 1
            found.append((place - 1, line))
        place -= 1
    return found
