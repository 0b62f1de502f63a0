"""The author of some lines, in a file that several agents edit."""

import asyncio

from diffwalker.history.blame import line_author
from diffwalker.history.changeset import net
from diffwalker.history.lines import LineHistories
from tests.undo.story import KeptStory, by, numbered

A, B = by("claude:a", 1), by("codex:b", 2)


def test_the_author_of_a_line_is_who_wrote_it_or_removed_it_not_who_edited_the_file_last():
    story = KeptStory(f=numbered(300))
    first = story.write("f", numbered(300, _5="a").replace("line 9\n", ""), by=A)
    second = story.write("f", numbered(300, _5="a", _288="b").replace("line 9\n", ""), by=B)

    class Timeline:
        async def versions(self, path, at):
            return story.changes

    def author(side, line):
        (delta,) = net(story.changes)
        return asyncio.run(line_author(Timeline(), LineHistories(story.read), delta, side, range(line - 1, line)))

    assert [author("after", line) for line in (5, 287, 100)] == [first, second, None]
    assert [author("before", line) for line in (9, 288, 100)] == [first, second, None]
