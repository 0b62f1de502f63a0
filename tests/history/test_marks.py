"""What a reviewed mark covers, and what is then left to review."""

import asyncio
import json

import pytest

from diffwalker.base.errors import WalkError
from diffwalker.history.marks import Shown, edit_names, is_edit_marked, is_reviewed, marked_lines
from diffwalker.history.selection import Selection
from diffwalker.history.timeline import Span
from diffwalker.history.unreviewed import left_to_review, reviewed_in
from diffwalker.model.changes import GIT, Batch
from diffwalker.operations.blame import blame_file
from diffwalker.operations.marks import mark, mark_files, mark_hunks, mark_paths, take_back_mark
from tests.history.recorded import Recorded
from tests.undo.story import KeptStory, by, numbered

CLAUDE = by("claude:1", 1)


@pytest.fixture
def play(tmp_path):
    """Run `await scene(session, write)` on a session that began with some files."""

    def run(scene, **files):
        recorded = Recorded(tmp_path / "store", KeptStory(**files))

        def write(path, content, by=CLAUDE, **more):
            story = recorded.story
            story.write(path, content, by=by, **more) if content is not None else story.delete(path)
            story.changes[-1] = story.changes[-1]._replace(**more)
            story.changes[-1] = story.changes[-1]._replace(attribution=by)
            recorded.record()

        async def opened():
            async with recorded.open() as session:
                await scene(session, write)

        asyncio.run(opened())

    return run


async def unreviewed(session):
    """The changed lines of each file, with their signs."""
    deltas = await session.timeline.net(Span(unreviewed=True))
    found = {}
    for delta in await left_to_review(deltas, session.marks, session.timeline, session.lines, session.bodies):
        document = (await session.diffs.load(delta)).document
        signed = (("-" if side == "before" else "+") + document.lines(side)[i] for side, i in document.changed_lines())
        found[delta.path] = "".join(signed).splitlines()
    return found


async def session_diff(session):
    (delta,) = await session.changeset(Span())
    return delta, (await session.diffs.load(delta)).document


def test_a_branch_switch_leaves_nothing_to_review_and_the_way_back_leaves_what_was_left(play):
    async def scene(session, write):
        own = numbered(9, _2="own").replace("line 6\n", "")
        for path, content in {"a": own, "new": "new\n", "gone": None}.items():
            write(path, content)
        left = await unreviewed(session)
        assert left == {"a": ["-line 2", "+own", "-line 6"], "gone": ["-old"], "new": ["+new"]}
        for path, content in {"a": numbered(9, _8="theirs"), "new": None, "gone": "old\n", "b": "b\n"}.items():
            write(path, content, GIT)
        assert await unreviewed(session) == {}
        assert (await session.marks.all())["b"].seq == 7
        for path, content in {"a": own, "new": "new\n", "gone": None, "b": None}.items():
            write(path, content, GIT)
        assert await unreviewed(session) == left

    play(scene, a=numbered(9), gone="old\n")


def test_a_rebase_keeps_what_was_reviewed_and_shows_only_the_rest(play):
    async def scene(session, write):
        write("a", numbered(20, _2="seen"))
        await mark_paths(session, ["a"])
        write("a", numbered(20, _2="seen", _10="unseen"))
        write("a", numbered(20, _18="theirs"), GIT)
        write("a", numbered(20, _2="seen", _10="unseen", _18="theirs"), GIT)
        assert await unreviewed(session) == {"a": ["-line 10", "+unseen"]}
        await mark_paths(session, ["a"])
        write("a", "top\n" + numbered(20, _2="seen", _10="unseen", _18="theirs"), GIT)
        assert await unreviewed(session) == {}
        assert is_reviewed((await session_diff(session))[0], await session.marks.all())

    play(scene, a=numbered(20))


def test_a_marked_hunk_stays_marked_when_git_brings_in_other_lines(play):
    async def scene(session, write):
        write("a", numbered(30, _5="one", _15="two"))
        delta, document = await session_diff(session)
        shown = Shown.from_json(json.loads(json.dumps(Shown.of(delta, document=document).to_json())))
        assert not (await mark_hunks(session, shown, [shown.edits[0]])).whole
        write("a", "top\n" + numbered(30, _5="one", _15="two"), GIT)
        (delta,) = await left_to_review([delta := (await session_diff(session))[0]], *parts(session))
        names = edit_names(delta, (await session.diffs.load(delta)).document)
        marks = await session.marks.all()
        assert [is_edit_marked(name, marks["a"]) for name in names.values()] == [True, False]

    def parts(session):
        return session.marks, session.timeline, session.lines, session.bodies

    play(scene, a=numbered(30))


def test_marking_one_of_two_like_hunks_does_not_mark_the_other(play):
    async def scene(session, write):
        write("a", "".join(f"{name}\n" + "x\n" * 4 + "new\n" + "y\n" * 4 for name in "fg"))
        delta, document = await session_diff(session)
        shown = Shown.of(delta, document=document)
        await mark_hunks(session, shown, [shown.edits[1]])
        assert marked_lines(edit_names(delta, document), (await session.marks.all())["a"]) == {("after", 15)}
        reviewed = reviewed_in(await session.timeline.versions("a"), await session.marks.all(), session.bodies.read)
        assert (set(reviewed.seqs), reviewed.first_seq, set(reviewed.lines)) == (set(), 1, {15})

    play(scene, a="".join(f"{name}\n" + "x\n" * 4 + "y\n" * 4 for name in "fg"))


def test_a_mark_covers_only_what_was_shown_and_each_marking_can_be_taken_back(play):
    async def scene(session, write):
        write("a", numbered(20, _2="one", _12="two"))
        delta, document = await session_diff(session)
        shown = Shown.of(delta, document=document)
        write("a", numbered(20, _2="one", _12="two", _19="late"))
        await mark_hunks(session, shown, [shown.edits[0]])
        assert (await mark_hunks(session, shown, [shown.edits[1]])).whole
        assert await unreviewed(session) == {"a": ["-line 19", "+late"]}
        await mark_hunks(session, shown, [shown.edits[0]], reviewed=False)
        marks = await session.marks.all()
        assert [is_edit_marked(name, marks["a"]) for name in shown.edits] == [False, True]
        await take_back_mark(session)
        assert is_reviewed(delta, await session.marks.all())
        await mark_files(session, [shown], reviewed=False)
        for _ in range(3):
            assert (await take_back_mark(session)).paths == ["a"]
        with pytest.raises(WalkError, match="no mark"):
            await take_back_mark(session)

    play(scene, a=numbered(20))


def test_a_turn_or_a_function_is_marked_alone(play):
    async def scene(session, write):
        write("a.py", "def one():\n    return 1\ndef two():\n    return 2\n")
        assert not (await mark(session, Selection(definition="two"))).whole
        delta, document = await session_diff(session)
        marked = marked_lines(edit_names(delta, document), (await session.marks.all())["a.py"])
        assert marked == {("after", 2), ("after", 3)}
        assert (await mark(session, Selection(lines=range(2)))).whole
        write("b", "b\n", by("codex:1", 2))
        write("c", "c\n", by("claude:1", 3))
        assert (await mark(session, Selection(turn=2))).paths == ["b"]
        assert list(await unreviewed(session)) == ["c"]
        await mark(session, Selection(definition="one"), clear=True)
        assert list(await unreviewed(session)) == ["a.py", "c"]

    play(scene)


def test_marks_pass_through_formatting(play):
    async def scene(session, write):
        write("seen.py", "a = 'a'\nb=( 1 )\n")
        await mark_paths(session, ["seen.py"])
        write("unseen.py", "a = 'a'\nb=f( 1 )\n")
        for path, line in {"seen.py": "b = 1\n", "unseen.py": "b = f(\n    1\n)\n", "other.py": ""}.items():
            write(path, 'a = "a"\n' + line, by("human:me"), format_only=True)
        left = await unreviewed(session)
        assert left == {"other.py": ["-a = 'a'", '+a = "a"'], "unseen.py": ["+b = f(", "+    1", "+)"]}

    play(scene, **dict.fromkeys(["seen.py", "unseen.py", "other.py"], "a = 'a'\n"))


def test_a_path_is_never_taken_for_the_end_of_another(play):
    async def scene(session, write):
        write("src/a.py", "a\n")
        with pytest.raises(WalkError, match="has not changed"):
            await mark_paths(session, ["a.py"])
        assert (await mark_paths(session, ["*.py"])).paths == ["src/a.py"]
        assert (await mark_paths(session, ["src"], clear=True)).records() == [{"path": "src/a.py", "reviewed": False}]

    play(scene)


def test_work_that_a_rebase_carries_into_a_renamed_file_is_still_the_agents_and_still_to_review(play):
    async def scene(session, write):
        write("old", numbered(20, _2="seen"))
        await mark_paths(session, ["old"])
        write("old", numbered(20, _2="seen", _10="unseen"))
        rebase = Batch(9, 90.0, 91.0, "fs_watch")
        write("new", numbered(20, _2="seen", _10="unseen", _18="theirs"), GIT, batch=rebase, similar_to="old")
        write("old", None, GIT, batch=rebase)
        assert await unreviewed(session) == {"new": ["-line 10", "+unseen"]}
        lines = (await blame_file(session, "new")).lines
        assert {line.text: line.origin.seq for line in lines if line.origin} == {"seen": 1, "unseen": 2, "theirs": 3}
        await mark_paths(session, ["new"])
        write("new", "top\n" + numbered(20, _2="seen", _10="unseen", _18="theirs"), GIT, batch=rebase._replace(id=10))
        assert await unreviewed(session) == {}

    play(scene, old=numbered(20))
