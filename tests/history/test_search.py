"""Searching diffs: patterns, pages, progress, and never holding up the loop."""

import asyncio
import itertools
import json

import pytest

from diffwalker.base.errors import WalkError
from diffwalker.history.changeset import Delta
from diffwalker.history.filters import Filter
from diffwalker.history.search import Progress, SlowPatternError, match_spans, pattern_for, search
from diffwalker.history.search_index import catch_up, changes_to_search, remove_index
from diffwalker.store.blobs import Blobs
from tests.history.recorded import Recorded
from tests.support.bodies import keep
from tests.support.changes import Story
from tests.undo.story import KeptStory


@pytest.fixture
def edit(tmp_path):
    def delta(old, new, path="a.py"):
        keep(tmp_path, old.encode(), new.encode())
        story = Story()
        story.write(path, old)
        return Delta.of(story.write(path, new))

    return delta


@pytest.fixture
def find(tmp_path):
    async def hits(deltas, query, *progress, **options):
        found = search(Blobs(tmp_path), deltas, pattern_for(query), *progress, **options)
        return [(hit.side, hit.line) async for some in found for hit in some]

    return lambda *arguments, **options: asyncio.run(hits(*arguments, **options))


@pytest.mark.parametrize(
    ("query", "hits"),
    [
        ("total(", [("before", 1), ("after", 1)]),
        ("Total", [("after", 1)]),
        ("a.b", []),
        ("été", [("after", 2)]),
        (r"re:^total\(\S\)$", [("before", 1), ("after", 1)]),
        (r"re:Total\(\d|ÉT", [("after", 1), ("after", 2)]),
    ],
)
def test_plain_text_and_regular_expressions_match_changed_lines(edit, find, query, hits):
    assert find([edit("total(0)\r\ntotal(1)\r\n", "total(0)\r\nTotal(2)\r\na b ÉTÉ\r\n")], query) == hits


def test_a_long_line_is_searched_to_its_end_and_has_only_one_end(edit, find):
    deltas = [edit("", "x" * 3997 + "needle" + "x" * 9000 + "y\n")]
    assert [len(find(deltas, query)) for query in ("needle", "re:y$", "re:x$", "re:^n")] == [1, 1, 0, 0]


def test_hits_are_lines_of_the_diff_that_is_shown(edit, find):
    cells = json.dumps({"cells": [{"cell_type": "code", "source": 'x\nprint("a")'}]})
    assert find([edit("", cells, "n.ipynb")], '("a")') == [("after", 2)]
    assert find([edit("word\n", "  word\n")], "word", ignore_whitespace=True) == []


@pytest.mark.parametrize("query", ["re:(", "re:", "re:a{99999999999}", "re:*"])
def test_a_bad_pattern_is_explained(query):
    with pytest.raises(WalkError) as raised:
        pattern_for(query)
    assert "re:" in raised.value.remedy


def test_a_pattern_that_is_too_slow_stops_the_search_and_the_highlighting(edit, find):
    with pytest.raises(SlowPatternError, match=r"a\.py"):
        find([edit("", "a" * 99)], "re:(a+)+b")
    assert match_spans(pattern_for("re:(a+)+b"), "a" * 99, 0, 99) == []
    assert match_spans(pattern_for("re:a+"), "baab", 0, 4) == [(1, 3)]


def test_pages_are_counted_and_a_lost_body_is_passed_over(edit, find):
    found, lost, progress = edit("", "word\n"), Delta.of(Story().write("b.py", "never stored")), Progress()

    async def pages():
        for page in ([found] * 250, [], [lost, found]):
            yield page

    assert len(find(pages(), "word", progress)) == 251
    assert progress == Progress(searched=252, unreadable=1)


def test_other_tasks_run_during_an_endless_search_and_can_cancel_it(edit, tmp_path):
    page, progress = [edit("a\n", "b\n")] * 50, Progress()

    async def pages():
        for each in itertools.repeat(page):
            yield each

    async def consume():
        async for hits in search(Blobs(tmp_path), pages(), pattern_for("nothing"), progress):
            assert hits == []

    async def scenario():
        task = asyncio.create_task(consume())
        while progress.searched < 500:
            await asyncio.sleep(0.001)
        task.cancel()
        await asyncio.wait([task])
        return task.cancelled()

    assert asyncio.run(scenario())


def test_the_index_passes_over_changes_that_cannot_match_and_over_no_others(tmp_path):
    recorded = Recorded(tmp_path / "store", KeptStory())
    special = {3: 'say("Café  AU lait")\n', 4: "合計金額\n", 5: "a\0b_c\n"}
    for seq in range(1, 601):
        recorded.story.write(f"{seq % 100}.txt", special.get(seq, f"value {seq}\n"))

    async def scene():
        async with recorded.open() as session:

            async def looked_at(query, wanted=Filter()):  # noqa: B008
                pages = changes_to_search(recorded.store, session.timeline, pattern_for(query), wanted)
                return [delta.last.seq async for page in pages for delta in page]

            assert len(await looked_at("absent")) == 600
            await catch_up(recorded.store)
            recorded.story.write("late.txt", "late\n")
            recorded.record()
            assert await looked_at("absent") == [601]
            assert await looked_at('("café  au') == await looked_at("re:Café") == [601, 103, 3]
            assert await looked_at("合計金") == [601, 104, 4]
            assert await looked_at("b_c", Filter("5.txt")) == [105, 5]
            assert len(await looked_at("re:ab.ent")) == len(await looked_at("ab")) == 601
            remove_index(recorded.store)
            assert len(await looked_at("absent")) == 601

    asyncio.run(scene())
