"""A note follows its code: where it is now, where it is shown in a diff, and whose lines they are."""

import asyncio
import sqlite3
from contextlib import closing

import pytest

from diffwalker.base.settings import Settings
from diffwalker.history.changeset import Delta
from diffwalker.history.lines import LineHistories
from diffwalker.history.positions import NotePositions
from diffwalker.history.quoting import target_for, wide_target
from diffwalker.history.timeline import Span
from diffwalker.lifecycle.locate import existing_handle
from diffwalker.model.notes import Position
from diffwalker.operations.inbox import take_messages
from diffwalker.session.session import open_session

LINES = [f"value_{number} = compute({number}, timeout=5)\n" for number in range(1, 21)]


def text(*first, without=(), **replaced):
    """The file, with lines put in front, left out, or replaced as in `line5="x"`."""
    kept = [replaced.get(f"line{n}", line[:-1]) for n, line in enumerate(LINES, 1) if n not in without]
    return "".join(f"{line}\n" for line in [*first, *kept])


@pytest.fixture
def with_session(folder, monkeypatch):
    """Record `f.py`, and run a coroutine function on the open session."""
    folder.write("f.py", text())
    folder.watch()
    monkeypatch.chdir(folder.path)

    def run(work):
        async def opened():
            async with open_session(handle) as session:
                await work(session)

        with closing(existing_handle(Settings())) as handle:
            asyncio.run(opened())

    return run


async def noted(session, seq, side=None, lines=None):
    return await session.notes.add(session.notes.new_draft(await session.notes.target(seq, side, lines), "Why?"))


async def position(session, note):
    return (await session.notes.positions([note]))[note.id]


async def places(session, view, *notes):
    """Each note's side and line, from 1, in the diff of a change or in the only diff of a span."""
    (delta,) = (
        await session.changeset(view) if isinstance(view, Span) else [Delta.of(await session.timeline.change(view))]
    )
    placed = await session.notes.placed(delta, notes)
    return [(side, None if line is None else line + 1) for _, side, line in placed]


def test_a_note_follows_its_line_through_edits_and_a_rename_until_it_is_gone(folder, with_session):
    async def story(session):
        folder.edit("f.py", text(line5="five = 5"))
        note, whole = await noted(session, 1, lines=(5, 5)), await noted(session, 1)
        assert await session.notes.since(note) is None

        folder.edit("f.py", text("import a", "import b", line5="five = 5"))
        assert await position(session, note) == Position("unchanged", "f.py", range(6, 7))
        assert await position(session, whole) == Position("changed", "f.py")
        assert await places(session, Span(), note, whole) == [("after", 7), ("after", None)]
        assert await places(session, 1, note) == [("after", 5)]

        (folder.path / "f.py").rename(folder.path / "g.py")
        folder.changes(at_least=3)
        folder.edit("g.py", text("import a", "import b", line5="five = 55"))
        assert await position(session, note) == Position("changed", "g.py", range(6, 7))
        assert await places(session, Span(), note) == await places(session, 4, note) == [("after", 7)]
        delta, lines = await session.notes.since(note)
        assert (delta.rename_from, delta.path, lines) == ("f.py", "g.py", range(6, 7))
        assert await session.read(delta.before) == text(line5="five = 5").encode()

        folder.edit("g.py", text("import a", "import b", without=[5]))
        assert (await position(session, note)).as_json() == {
            "code": "gone",
            "current_path": "g.py",
            "current_line": None,
        }
        assert await places(session, 5, note) == [("before", 7)]

        folder.edit("g.py", text("import a", "import b", line5="five = 5"))
        assert (await position(session, note)).code == "unchanged"
        (folder.path / "g.py").unlink()
        folder.changes(at_least=7)
        assert await position(session, note) == Position("gone", None)

    with_session(story)


def test_a_note_on_removed_lines_is_unchanged_until_something_is_put_in_their_place(folder, with_session):
    async def story(session):
        folder.edit("f.py", text(without=[5]))
        note = await noted(session, 1, "before", (5, 5))
        folder.edit("f.py", text("import a", without=[5]))
        assert (await position(session, note)).code == "unchanged"
        assert await places(session, Span(), note) == [("before", 5)]
        folder.edit("f.py", text("import a"))
        assert await position(session, note) == Position("changed", "f.py", range(5, 6))

    with_session(story)


def test_a_note_on_a_folder_changes_only_with_a_file_in_it(folder, with_session):
    async def story(session):
        folder.edit("src/a.py", "a\n")
        target = wide_target(await session.changeset(Span()), "session")
        note = await session.notes.add(session.notes.new_draft(target, "Why?"))
        folder.edit("src2/b.py", "b\n")
        assert await position(session, note) == Position("unchanged", "src/")
        assert await places(session, 2, note) == []
        folder.edit("src/c.py", "c\n")
        assert await position(session, note) == Position("changed", "src/")

    with_session(story)


def test_a_note_in_the_session_view_goes_to_the_author_of_its_line(folder, with_session):
    async def story(session):
        folder.edit("f.py", text(line5="five = 5", without=[9]))
        folder.edit("f.py", text(line5="five = 5", without=[9], line18="eighteen = 18"))
        with closing(sqlite3.connect(folder.store.journal)) as journal, journal:
            for seq, agent in ((1, "ann"), (2, "bob")):
                take_messages(folder.path, agent, False, print)
                journal.execute("UPDATE file_changes SET attributed_to = ? WHERE change_seq = ?", (agent, seq))
        (delta,) = await session.changeset(Span())
        document = (await session.diffs.load(delta)).document
        for side, line, author in (
            ("after", 5, "ann"),
            ("before", 9, "ann"),
            ("after", 17, "bob"),
            ("after", 1, "bob"),
        ):
            target = target_for(delta, document, side, (line, line))
            assert (await session.notes.recipients(target)).default == author
            note = await session.notes.add(session.notes.new_draft(target, "Why?"))
            await session.notes.deliver()
            assert (await session.notes.find(note.id)).delivered_to == author

    with_session(story)


def test_a_suggestion_is_prefilled_from_the_lines_and_explained_to_the_agent(folder, with_session):
    async def story(session):
        folder.edit("f.py", "# ```\r\nx = 1\r\ny = 2\r\n")
        target = await session.notes.target(1, lines=(1, 2))
        block = await session.notes.suggestion(target)
        assert block == "````suggestion\n# ```\nx = 1\n````"
        note = await session.notes.add(session.notes.new_draft(target, block))
        assert "proposes in place of the noted lines." in session.notes.as_message(note)

    with_session(story)


def test_placing_notes_in_a_diff_reads_no_other_file(folder, with_session):
    async def story(session):
        folder.edit("f.py", text(line5="five = 5"))
        note = await noted(session, 1, "after", (5, 5))
        folder.edit("f.py", text("first = 1", line5="five = 5"))
        folder.edit("other.py", "elsewhere\n")
        read = []
        histories = LineHistories(lambda version: read.append(version) or b"")
        other = Delta.of(await session.timeline.change(3))
        assert await NotePositions(session.timeline, histories).placed(other, [note]) == []
        assert read == []

    with_session(story)


def test_a_note_on_a_whole_file_is_not_changed_by_another_prompt_that_leaves_its_lines(folder, with_session):
    async def story(session):
        folder.edit("f.py", text(line5="five = 5"))
        note = await noted(session, 1)

        def edit_in_turn(number, content):
            seq = folder.edit("f.py", content)["change_seq"]
            with closing(sqlite3.connect(folder.store.journal)) as journal, journal:
                journal.execute("INSERT INTO turns VALUES (?, ?, 'ann', 'More')", (number, f"prompt:{number}"))
                journal.execute("UPDATE file_changes SET turn = ? WHERE change_seq = ?", (number, seq))

        edit_in_turn(1, text("import a", line5="five = 5", line9="nine = 9"))
        assert await position(session, note) == Position("unchanged", "f.py")
        edit_in_turn(2, text("import a", line5="five = 55", line9="nine = 9"))
        assert await position(session, note) == Position("changed", "f.py")

    with_session(story)
