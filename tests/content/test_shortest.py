"""What is compared in process is what git would have said."""

import random

from diffwalker.content import edits
from diffwalker.content.edits import added_and_removed, compare_lines


def edited_texts(chance):
    """Lines that are unique, common and very common, since git treats each in its own way."""

    def lines(count):
        sorts = chance.choices([3, 20, 10**9], [chance.random(), chance.random(), 2], k=count)
        return [b"%d\n" % chance.randrange(sort) for sort in sorts]

    old = lines(chance.choice([3, 10, 40, 200]))
    new = list(old)
    for _ in range(chance.randint(1, 4)):
        start = chance.randint(0, len(new))
        moved = old[chance.randrange(len(old)) :][:3] if chance.random() < 0.2 else lines(chance.choice([0, 1, 3, 15]))
        new[start : start + chance.choice([0, 1, 3, 15])] = moved
    return b"".join(old), b"".join(new)[: chance.choice([None, None, None, -1])]


def test_edits_and_counts_are_gits_and_most_need_no_git(monkeypatch):
    chance = random.Random(1)
    pairs = [edited_texts(chance) for _ in range(1500)]
    monkeypatch.setattr(edits._DiffFolders, "add", lambda *_: None)  # What is left to git now stays coarse.
    shown, counted = compare_lines(pairs), compare_lines(pairs, to_count=True)
    monkeypatch.undo()
    monkeypatch.setattr(edits, "_without_git", lambda *_: None)
    monkeypatch.setattr(edits, "_is_only_answer", lambda *_: False)

    for one, count, by_git in zip(shown, counted, compare_lines(pairs), strict=True):
        assert one.coarse or one == by_git
        assert count.coarse or added_and_removed(count.edits) == added_and_removed(by_git.edits)
    assert sum(each.coarse for each in counted) < sum(each.coarse for each in shown) < 0.6 * len(pairs)
