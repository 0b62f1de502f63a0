"""The timeline's questions, put to a real journal that is filled from a story."""

import asyncio
import random
import tempfile
from pathlib import Path

import pytest

from diffwalker.history import timeline as timeline_module
from diffwalker.history.changeset import by_file, net
from diffwalker.history.feed import Group
from diffwalker.history.filters import Filter
from diffwalker.history.timeline import END, Span, Timeline
from diffwalker.history.versions import names_of
from diffwalker.model.changes import Attribution, Batch
from diffwalker.review.feed_list import Baseline, BaselineFile, FeedList
from diffwalker.store.directory import Store
from diffwalker.store.journal import Journal
from tests.history.recorded import write_journal
from tests.support.changes import Story


@pytest.fixture
def ask(tmp_path):
    """The result of `await question(timeline)` on the journal of a story."""

    async def run(story, question):
        store = Store(Path(tempfile.mkdtemp(dir=tmp_path)))
        write_journal(store, story)
        journal = await Journal.open(store)
        try:
            return await question(Timeline(journal))
        finally:
            await journal.close()

    return lambda story, question: asyncio.run(run(story, question))


def newest(wanted=None, opened=()):
    return lambda timeline: timeline.feed_around(END, 80, wanted or Filter(), frozenset(opened))


def outline(entries):
    return [(each.first, each.last, each.title) if isinstance(each, Group) else each.seq for each in entries]


def burst(story, number, batch):
    for index in range(number):
        story.write(f"gen/{batch.id}-{index}.py", "x", batch=batch)


def test_a_burst_cut_into_batches_is_one_group_that_names_the_move(ask):
    story = Story()
    burst(story, 30, Batch(1, 0, 1, "fs_watch"))
    burst(story, 3, Batch(2, 0.9, 1.3, "fs_watch", "checkout a → b"))
    story.write("a", "1", batch=Batch(3, 1.4, 1.6, "fs_watch"))
    assert outline(ask(story, newest()).entries) == [34, (1, 33, "checkout a → b")]


def test_the_batches_of_a_stalled_checkout_are_one_group(ask):
    story = Story()
    burst(story, 3, Batch(1, 0, 1, "fs_watch", "rebase"))
    burst(story, 30, Batch(2, 5, 6, "fs_watch", "rebase"))
    assert outline(ask(story, newest()).entries) == [(1, 33, "rebase")]


def test_the_selection_stays_on_its_entry_as_an_open_group_grows_and_changes_arrive(ask):
    story, on_heading, on_change = Story(), FeedList(), FeedList()
    burst(story, 20, Batch(1, 0, 1, "fs_watch"))
    for feed in (on_heading, on_change):
        feed.show(ask(story, newest(opened=[1])))
        assert feed.select(7, heading=feed is on_heading)
    burst(story, 20, Batch(2, 1, 2, "fs_watch"))
    story.write("a", "1")
    for feed in (on_heading, on_change):
        feed.show(ask(story, newest(opened=[1])))
    assert outline([on_heading.current, on_change.current]) == [(1, 40, None), 7]
    assert outline(on_heading.page.entries) == [41, (1, 40, None), *range(40, 0, -1)]


def test_the_baseline_opens_below_its_row():
    feed = FeedList()
    feed.show_baseline([BaselineFile("a", None), BaselineFile("b", None)])
    assert (feed.current, feed[1].path, feed[2].path) == (Baseline(is_open=True), "a", "b")
    feed.show_baseline(None)
    assert list(feed) == [Baseline()]


@pytest.mark.parametrize(
    ("typed", "seqs"), [("a.", [3, 1]), ("src/*.py", [2, 1]), ("@cod", [1]), ("src @claude", [2]), ("!src", [3])]
)
def test_the_feed_filters_by_path_and_agent(ask, typed, seqs):
    story = Story()
    story.write("src/A.py", "1", by=Attribution("hook", "codex:1"))
    story.write("top/src/b.py", "1", by=Attribution("hook", "claude:2"))
    story.write("doc/a.md", "1")
    assert outline(ask(story, newest(Filter.typed(typed))).entries) == seqs


def test_a_files_versions_follow_it_through_renames_and_leave_out_its_namesakes(ask):
    story = Story()
    story.write("a", "1")
    story.move("a", "b")
    story.write("a", "another")
    story.write("b", "2")
    story.move("b", "c")

    async def seqs(timeline):
        asked = [("c", END), ("a", 1), ("b", 4), ("a", END)]
        return [[change.seq for change in await timeline.versions(*each)] for each in asked]

    assert ask(story, seqs) == [[1, 2, 4, 5]] * 3 + [[3]]


def random_story(seed):
    chance, story = random.Random(seed), Story()
    for number in range(1, 120):
        batch, path = Batch(number, 10.0 * number, 10.0 * number + 1, "fs_watch"), chance.choice("abcdef")
        if chance.random() < 0.1:
            burst(story, chance.choice([3, 25]), batch)
        elif path in story.files and (free := sorted(set("abcdef") - story.files.keys())) and chance.random() < 0.4:
            story.move(path, chance.choice(free))
        elif path in story.files and chance.random() < 0.3:
            story.delete(path)
        else:
            story.write(path, f"{path} {number}")
        story.changes[-1] = story.changes[-1]._replace(batch=batch)
    return story


@pytest.mark.parametrize("seed", range(3))
def test_files_come_a_few_at_a_time_and_namesakes_together(ask, monkeypatch, seed):
    monkeypatch.setattr(timeline_module, "_PART_ROWS", 10)
    story = random_story(seed)

    async def groups(timeline):
        return [some async for some in timeline.files()]

    def numbers(files):
        return sorted([change.seq for change in file] for file in files)

    found = ask(story, groups)
    assert len(found) > 1
    assert numbers(file for some in found for file in some) == numbers(by_file(story.changes))
    names = [name for some in found for name in {name for file in some for name in names_of(file)}]
    assert len(names) == len(set(names))


@pytest.mark.parametrize("seed", range(3))
def test_small_pages_agree_with_reading_everything(ask, seed):
    story = random_story(seed)

    async def check(timeline):
        groups = (await timeline.feed_around(END, 10_000, Filter(), frozenset())).groups
        opened = frozenset(group.first for group in groups[::2])
        whole = outline((await timeline.feed_around(END, 10_000, Filter(), opened)).entries)
        for seq in range(0, len(story.changes) + 1, 7):
            page = await timeline.feed_around(seq, 6, Filter(), opened)
            entries = outline(page.entries)
            start = whole.index(entries[0])
            assert entries == whole[start : start + len(entries)]
            assert (start > 0) <= page.has_newer and (start + len(entries) < len(whole)) <= page.has_older
            part = [change for change in story.changes if seq // 2 < change.seq <= seq]
            found = await timeline.net(Span(seq // 2, seq))
            assert [delta[:4] for delta in found] == [delta[:4] for delta in net(part)]
        assert await timeline.tree_at() == story.files

    ask(story, check)


def test_a_page_of_a_long_feed_reads_only_the_batches_near_it(ask, monkeypatch):
    story, read = Story(), []
    for number in range(1, 1001):
        story.write("a.py", str(number), batch=Batch(number, 10 * number, 10 * number, "fs_watch"))
    summary = timeline_module._summary
    monkeypatch.setattr(timeline_module, "_summary", lambda *row: read.append(row) or summary(*row))

    page = ask(story, lambda timeline: timeline.feed_around(500, 80, Filter(), frozenset()))

    assert outline(page.entries) == list(range(580, 420, -1)) and len(read) == 160
