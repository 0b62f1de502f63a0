from diffwalker.history.changeset import net
from diffwalker.history.filters import Filter
from diffwalker.model.changes import Attribution, Batch
from diffwalker.review.feed_list import BaselineFile, FeedList, Group
from diffwalker.review.file_tree import FileTree, Outline
from tests.support.changes import Story, version


def burst(story, number, batch):
    return [story.write(f"gen/{batch.id}-{index}.py", "x", batch=batch) for index in range(number)]


def test_the_selection_stays_on_its_change_as_rows_arrive():
    story, feed = Story(), FeedList()
    feed.add([story.write("a", "1"), story.write("b", "1")])
    feed.select(1)
    feed.add([story.write("c", "1")])
    assert (feed[feed.selected], feed[0], feed[3]) == (1, 3, feed.baseline)


def test_a_burst_cut_into_batches_is_one_group_that_names_the_move():
    story, feed = Story(), FeedList()
    feed.add(burst(story, 30, Batch(1, 0, 1, "fs_watch")))
    feed.add(burst(story, 3, Batch(2, 0.9, 1.3, "fs_watch", "checkout a → b")))
    feed.add([story.write("a", "1", batch=Batch(3, 1.4, 1.6, "fs_watch"))])
    assert (len(feed), feed[0], len(feed[1].seqs), feed[1].head_move) == (3, 34, 33, "checkout a → b")


def test_an_open_group_grows_under_its_heading():
    story, feed = Story(), FeedList()
    feed.add(burst(story, 20, Batch(1, 0, 1, "fs_watch")))
    group = feed[0]
    feed.toggle(group)
    feed.add(burst(story, 20, Batch(2, 1, 2, "fs_watch")))
    assert [feed[feed.selected], feed[0], feed[1], feed[40]] == [group, group, 40, 1]
    feed.toggle(group)
    assert len(feed) == 2
    assert feed.select(7)
    assert (feed[feed.selected], isinstance(feed[0], Group)) == (7, True)


def test_the_baseline_opens_below_its_row():
    feed = FeedList()
    feed.toggle(feed.baseline, [BaselineFile("a", None), BaselineFile("b", None)])
    assert (feed.selected, feed[1].path, feed[2].path) == (0, "a", "b")
    feed.toggle(feed.baseline)
    assert len(feed) == 1


def test_the_feed_filters_by_path_and_agent():
    story, feed = Story(), FeedList()
    story.write("src/A.py", "1", by=Attribution("hook", "codex:1"))
    story.write("top/src/b.py", "1", by=Attribution("hook", "claude:2"))
    story.write("doc/a.md", "1")

    def shown(typed):
        feed.refilter(Filter.typed(typed), story.changes)
        return [feed[row] for row in range(len(feed) - 1)]

    assert [shown(typed) for typed in ("a.", "src/*.py", "@cod", "src @claude", "")] == [
        [3, 1],
        [2, 1],
        [1],
        [2],
        [3, 2, 1],
    ]


def test_the_tree_joins_lone_folders_and_dots_closed_ones_that_hold_changes():
    story, tree = Story(), FileTree()
    story.write("src/deep/a.py", "1")
    story.write("top.py", "1")
    tree.show(Outline(net(story.changes)))
    assert [(node.name, node.depth) for node in tree] == [("src/deep/", 0), ("a.py", 1), ("top.py", 0)]
    assert tree.current.name == "a.py"
    tree.show(Outline(net(story.changes), {"doc/b.md": version("b"), "src/c.py": version("c")}))
    assert [(node.name, node.holds_changes) for node in tree] == [("doc/", False), ("src/", True), ("top.py", False)]
    assert tree.select("src/deep/a.py")
    tree.toggle()
    assert (tree.current.name, tree.current.is_open) == ("deep/", False)


def test_a_move_that_is_learnt_late_joins_the_batches_of_a_stalled_checkout():
    story, feed = Story(), FeedList()
    feed.add(burst(story, 3, Batch(1, 0, 1, "fs_watch")) + burst(story, 30, Batch(2, 5, 6, "fs_watch")))
    assert (len(feed), feed.is_outdated_by(story.changes)) == (5, False)
    revised = [change._replace(batch=change.batch._replace(head_move="rebase")) for change in story.changes]
    assert feed.is_outdated_by(revised)
    feed.refilter(feed.filter, revised)
    assert (len(feed), len(feed[0].seqs), feed.is_outdated_by(revised)) == (2, 33, False)
