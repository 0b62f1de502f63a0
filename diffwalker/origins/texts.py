"""A file's text as the line history knows it, and finding who wrote the lines of another from such texts. Pure.

No line is kept, only its hash. So what a line is known by does not depend on any commit, branch or session.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from hashlib import blake2b
from typing import NamedTuple, Self

from diffwalker.base.text import narrowed, split_byte_lines
from diffwalker.history.matching import Recogniser, is_telling, weight_of

NOBODY = 0

_CUT = 0  # In place of a hash, where an excerpt leaves lines out.
_LINES_AROUND = 4
_SHORT_TEXT_LINES = 64
_SAMPLES = 6


class Lines(NamedTuple):
    """A text to be recognised: the hash of each line without its ending, and how much that line says."""

    hashes: list[int]
    weights: list[int]

    @classmethod
    def of(cls, body: bytes) -> Self:
        lines = [line.rstrip(b"\r\n") for line in split_byte_lines(narrowed(body))]
        hashes = [int.from_bytes(blake2b(line, digest_size=8).digest(), signed=True) for line in lines]
        return cls(hashes, list(map(weight_of, lines)))

    @property
    def telling(self) -> set[int]:
        return {line for line, weight in zip(self.hashes, self.weights, strict=True) if is_telling(weight)}

    @property
    def samples(self) -> list[int]:
        """A few lines by which to find the text again under another name."""
        return sorted(self.telling)[:_SAMPLES]


class Text(NamedTuple):
    """The hash of each line, and the number of the change that wrote it. Unless it is `whole`, it is an excerpt."""

    hashes: Sequence[int]
    authors: Sequence[int]
    whole: bool = True

    @property
    def written(self) -> set[int]:
        return {line for line, author in zip(self.hashes, self.authors, strict=True) if author}

    def resembles(self, lines: Lines) -> bool:
        """Whether most lines of each are the other's too."""
        own, other = set(self.hashes), set(lines.hashes)
        return 2 * len(own & other) > max(len(own), len(other))

    def lost_in(self, later: "Text") -> "Text | None":
        """The written lines that a later text lacks, with those around them. An old commit may bring them back."""
        lacking = Counter(zip(self.hashes, self.authors, strict=True)) - Counter(
            zip(later.hashes, later.authors, strict=True)
        )
        lost = [
            at for at, line in enumerate(zip(self.hashes, self.authors, strict=True)) if line[1] and line in lacking
        ]
        if not lost:
            return None
        if len(self.hashes) <= _SHORT_TEXT_LINES:
            return self
        near = {at + offset for at in lost for offset in range(-_LINES_AROUND, _LINES_AROUND + 1)}
        hashes, authors = [], []
        for at in sorted(near.intersection(range(len(self.hashes)))):
            hashes += [self.hashes[at]] if at + 1 in near else [self.hashes[at], _CUT]
            authors += [self.authors[at]] if at + 1 in near else [self.authors[at], NOBODY]
        return Text(hashes, authors, whole=False)


def authors_of(
    lines: Lines, wanted: Collection[int], latest: Sequence[Text], earlier: Callable[[], Iterable[Text]]
) -> dict[int, int]:
    """By index, the change that wrote each of the `wanted` lines that is recognised, or `NOBODY`.

    `latest` are the file as each workspace last had it, and `earlier` what was lost from those; both newest first.
    The first text that knows a line decides, even if it knows it to be nobody's.
    """
    recogniser, present = Recogniser(*lines), set(lines.hashes)
    found: dict[int, int] = {}
    unknown = set(wanted)

    def take(texts: Iterable[Text]) -> None:
        sought = {lines.hashes[at] for at in unknown}
        for text in texts:
            if unknown and not sought.isdisjoint(text.hashes):
                matches = recogniser.matches(*text)
                found.update((at, text.authors[matches[at]]) for at in unknown.intersection(matches))
                unknown.difference_update(matches)
                sought = {lines.hashes[at] for at in unknown}

    def likeness(text: Text) -> tuple[bool, float]:
        # Of two agents that were given the same task, it is the one whose lines are all here.
        written = text.written
        return list(text.hashes) == lines.hashes, len(written & present) / len(written) if written else 1

    take(sorted(latest, key=likeness, reverse=True))
    if unknown:
        take(earlier())
    return found
