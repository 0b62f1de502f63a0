"""A turn's own lines, and the author of some lines, in a file that several agents edit."""

import asyncio

from diffwalker.content.bodies import Bodies
from diffwalker.history.blame import line_author
from diffwalker.history.changeset import net
from diffwalker.history.lines import LineHistories
from diffwalker.history.selection import Selection
from diffwalker.undo.turns import separate
from tests.undo.story import KeptStory, by, numbered

A, B = by("claude:a", 1), by("codex:b", 2)


def own_sides(story):
    bodies, own = Bodies(story.read), Selection(turn=1)
    ((delta, mixed),) = separate(net(filter(own.chooses, story.changes)), story.changes, own, bodies)
    return bodies.read(delta.before).decode(), bodies.read(delta.after).decode(), mixed


def test_a_turns_diff_leaves_out_what_another_agent_wrote_in_between_even_next_to_it():
    story = KeptStory(f="start\n")
    story.write("f", "start\na\n", by=A)
    story.write("f", "start\na\nb\n", by=B)
    story.write("f", "start\na\nb\na again\n", by=A)
    assert own_sides(story) == ("start\nb\n", "start\na\nb\na again\n", False)


def test_lines_that_cannot_be_separated_are_said_to_be_mixed():
    story = KeptStory(f=numbered(9))
    story.write("f", numbered(9, _2="a"), by=A)
    story.write("f", numbered(9, _2="b"), by=B)
    story.write("f", numbered(9, _2="b", _8="a"), by=A)
    assert own_sides(story) == (numbered(9), numbered(9, _2="b", _8="a"), True)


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
