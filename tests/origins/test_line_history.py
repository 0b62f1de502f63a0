"""What one session leaves in the line history, and what a later one finds there."""

import asyncio
import itertools
import sqlite3
import time
from contextlib import closing

import pytest

from diffwalker.base.settings import Settings
from diffwalker.history.marks import Shown, is_edit_marked
from diffwalker.history.timeline import Span
from diffwalker.model.changes import GIT, Attribution, Batch
from diffwalker.operations.blame import blame_file
from diffwalker.operations.marks import mark_hunks, mark_paths
from diffwalker.origins.service import forget
from diffwalker.origins.store import OriginStore
from tests.history.recorded import Recorded, origins_of
from tests.undo.story import KeptStory, by, numbered

DAY = 24 * 60 * 60


def function(name, *body):
    return "".join([f"function {name}() {{\n", *(f"    {line};\n" for line in body), "}\n"])


BASE = function("base", "startTheEngine(engine, options)", "return null")
OWN = function("total", "const sum = totalOfAllPrices(cart)", "return null")
THEIRS = function("shipping", "const cost = shippingCostsOf(order)", "return null")


class Repository:
    """Sessions, one after another, in one workspace."""

    def __init__(self, scratch):
        self.workspace = scratch / "work"
        self.workspace.mkdir()
        self.store = OriginStore.of(self.workspace)
        self._folders = (scratch / f"session-{number}" for number in itertools.count())

    def session(self, story, scene=None, **settings):
        """Play `await scene(session, origins)` on a story's session, between two rounds of keeping."""

        async def run():
            async with Recorded(next(self._folders), story).open() as session:
                origins = origins_of(session, self.workspace, Settings(**settings))
                await origins.catch_up()
                result = scene and await scene(session, origins)
                await origins.catch_up()
                return result

        return asyncio.run(run())

    def origins(self, text, path="f", **settings):
        """What a fresh session says of each line of a text."""
        lines = len(text.splitlines())
        ask = lambda _, origins: origins.of_lines(path, text.encode(), [None] * lines)  # noqa: E731
        return list(map(self.session(KeptStory(), ask, **settings).get, range(lines)))

    def prompts(self, text, path="f", **settings):
        return [origin and origin.prompt.removeprefix("Prompt ") for origin in self.origins(text, path, **settings)]

    def wrote(self, before, *texts, path="f", first_turn=1, **settings):
        story = KeptStory(**{path: before})
        for turn, text in enumerate(texts, first_turn):
            story.write(path, text, by=by("claude:1", turn))
        self.session(story, **settings)


@pytest.fixture
def repository(tmp_path):
    return Repository(tmp_path)


def test_lines_keep_their_prompt_among_other_lines_and_like_lines_of_strangers_get_none(repository):
    repository.wrote(BASE, BASE + OWN)
    nobody, own = [None] * 4, ["1"] * 4
    assert repository.prompts(BASE + OWN) == nobody + own
    assert repository.prompts((BASE + OWN).replace("\n", "\r\n")) == nobody + own
    assert repository.prompts(BASE + THEIRS + OWN) == nobody + nobody + own
    assert repository.prompts(BASE + OWN + THEIRS) == nobody + own + nobody
    assert repository.prompts(OWN + THEIRS + BASE) == own + nobody + nobody
    assert repository.prompts(BASE + THEIRS) == nobody + nobody
    origin = repository.origins(BASE + OWN)[-1]
    assert (origin.seq, origin.turn, origin.attribution.agent, origin.label) == (None, None, "claude:1", "by claude")


@pytest.mark.parametrize("padding", ["", numbered(200)])
def test_lines_that_were_rewritten_since_are_known_when_their_commit_is_picked(repository, padding):
    repository.wrote(padding + BASE, padding + BASE + OWN, padding + BASE + THEIRS)
    assert repository.prompts("top\n" + padding + BASE + OWN)[-5:] == [None, "1", "1", "1", "1"]


def test_prompts_of_several_sessions_add_up_in_one_file_and_follow_a_rename(repository):
    repository.wrote(BASE, BASE + OWN)
    repository.wrote(BASE + OWN, THEIRS + BASE + OWN, first_turn=2)
    expected = ["2"] * 4 + [None] * 4 + ["1"] * 4
    assert repository.prompts(THEIRS + BASE + OWN) == repository.prompts(THEIRS + BASE + OWN, "moved") == expected
    (repository.workspace / "f").touch()
    assert not any(repository.prompts(THEIRS + BASE + OWN, "copy"))


def test_of_two_agents_with_like_work_the_one_whose_lines_are_all_there_is_named(repository):
    repository.wrote(BASE, BASE + OWN)
    other = OriginStore.of(repository.workspace)
    with closing(sqlite3.connect(other.file)) as database, database:
        database.execute("UPDATE texts SET workspace = 'elsewhere'")
    repository.wrote(BASE, BASE + OWN + THEIRS, first_turn=2)
    assert repository.prompts("top\n" + BASE + OWN)[-4:] == ["1"] * 4


def test_a_line_of_an_earlier_session_keeps_its_prompt_through_formatting(repository, tmp_path):
    untidy, tidy = "a = 1\nx=total( 1,2 )\n", "a = 1\nx = total(\n    1, 2\n)\n"
    repository.wrote("a = 1\n", untidy, path="f.py")
    story = KeptStory(**{"f.py": untidy})
    story.write("f.py", tidy, format_only=True)

    async def before_it_is_kept():
        async with Recorded(tmp_path / "live", story).open(repository.workspace) as session:
            return [line.origin and line.origin.prompt for line in (await blame_file(session, "f.py")).lines]

    assert asyncio.run(before_it_is_kept()) == [None, *["Prompt 1"] * 3]
    repository.session(story)
    assert repository.prompts(tidy, "f.py") == [None, "1", "1", "1"]


def test_a_guess_stays_one_and_a_correction_reaches_the_line_history(repository):
    story = KeptStory(f=BASE)
    story.write("f", BASE + OWN, by=by("claude:1", 1)._replace(kind="inferred"))

    async def scene(session, origins):
        assert (await origins.of_lines("f", (BASE + OWN).encode(), [None] * 8))[7].label == "probably claude"
        with closing(sqlite3.connect(session.journal.store.journal)) as journal, journal:
            journal.execute(
                "UPDATE file_changes SET attribution_kind = 'hook', attributed_to = 'codex:1', revision = 1"
            )

    repository.session(story, scene)
    assert repository.origins(BASE + OWN)[-1].label == "by codex"


def test_prompts_are_neither_kept_nor_shown_nor_left_on_disk_without_keep_prompts(repository):
    repository.wrote(BASE, BASE + OWN)
    assert repository.prompts(BASE + OWN, keep_prompts=False)[-1] == ""
    repository.wrote(BASE, BASE + THEIRS, path="g", first_turn=2, keep_prompts=False)
    repository.session(KeptStory(), lambda _, origins: origins.tidy(time.time()), keep_prompts=False)
    assert repository.origins(BASE + THEIRS, "g")[-1].attribution.agent == "claude:1"
    assert not any(b"Prompt" in path.read_bytes() for path in repository.store.file.parent.iterdir())


def test_forgetting_a_file_and_erasing_it_all(repository):
    repository.wrote(BASE, BASE + OWN, path="secret")
    repository.wrote(BASE, BASE + THEIRS, first_turn=2)
    forget(repository.workspace, {"secret"}, lambda route, _: route)
    assert repository.store.paths() == {"f"}
    assert not any(word in repository.store.file.read_bytes() for word in (b"secret", b"Prompt 1"))
    assert repository.prompts(BASE + THEIRS)[-1] == "2"
    assert repository.store.erase() and not repository.store.erase()
    assert not any(repository.prompts(BASE + THEIRS)) and b"Prompt" not in repository.store.file.read_bytes()


def test_after_keep_days_only_the_lines_that_still_stand_are_known(repository):
    repository.wrote(BASE, BASE + OWN, BASE + THEIRS)
    repository.wrote(BASE, BASE + OWN, path="deleted", first_turn=3)
    (repository.workspace / "f").touch()

    async def scene(_, origins):
        await origins.tidy(time.time() + 31 * DAY)
        return [[change.prompt for change in turn] for turn in await origins.earlier_turns(lambda _: True)]

    assert "3" in repository.prompts(BASE + OWN, "deleted")
    assert sorted(repository.session(KeptStory(f=BASE + THEIRS), scene)) == [["Prompt 1"], ["Prompt 2"]]
    assert repository.store.paths() == {"f"}
    assert repository.prompts(BASE + THEIRS)[4:6] == ["2", "2"]
    assert repository.prompts(BASE + OWN)[4:6] == [None, None]


def test_an_old_file_is_still_known_after_a_day_on_a_branch_that_lacks_it(repository):
    repository.wrote(BASE, BASE + OWN)
    (repository.workspace / "f").touch()
    repository.session(KeptStory(), lambda _, origins: origins.tidy(time.time() + 40 * DAY))
    (repository.workspace / "f").unlink()
    repository.session(KeptStory(), lambda _, origins: origins.tidy(time.time() + 41 * DAY))
    assert repository.prompts(BASE + OWN)[-1] == "1"


def branch(before, *texts):
    """The story of a session that began with a branch's commits."""
    story = KeptStory(f=before)
    for seq, text in enumerate(texts, 1):
        story.write("f", text, by=Attribution("owner", "human:Me"), batch=Batch(seq, 1.0, 1.0, "git"))
    return story


async def marks_of(session, _):
    return (await session.marks.all()).get("f")


def test_marks_hold_for_a_branch_that_was_rebased_and_end_where_it_has_more_or_they_are_cleared(repository):
    one, two = numbered(30, _5="one"), numbered(30, _5="one", _15="two")
    repository.session(branch(numbered(30), one, two), lambda session, _: mark_paths(session, ["f"]))
    assert repository.session(branch(numbered(30), one, two), marks_of).seq == 2
    rebased = ["top\n" + text for text in (numbered(30), two, numbered(30, _5="one", _15="two", _25="three"))]
    assert repository.session(branch(*rebased), marks_of).seq == 1
    squashed = repository.session(branch(rebased[0], rebased[2]), marks_of)
    assert squashed.seq == 0 and squashed.parts
    repository.session(branch(numbered(30), two), lambda session, _: mark_paths(session, ["f"], clear=True))
    assert repository.session(branch(numbered(30), two), marks_of) is None


def test_a_marked_hunk_holds_and_what_git_brought_in_is_not_taken_for_reviewed(repository):
    story, text = KeptStory(f=numbered(30), g="g\n"), numbered(30, _5="one", _15="two")
    story.write("f", text, by=by("claude:1", 1))

    async def shown(session):
        (delta,) = await session.changeset(Span())
        return Shown.of(delta, document=(await session.diffs.load(delta)).document)

    async def mark_first(session, _):
        await mark_hunks(session, await shown(session), [(await shown(session)).edits[0]])

    async def marked(session, _):
        return [is_edit_marked(name, await marks_of(session, _)) for name in (await shown(session)).edits]

    repository.session(story, mark_first)
    assert repository.session(branch(numbered(30), text), marked) == [True, False]
    story = KeptStory(f=numbered(30))
    story.write("f", numbered(30, _25="theirs"), by=GIT)
    story.write("f", numbered(30, _25="theirs", _9="own"), by=by("claude:1", 1))
    repository.session(story, lambda session, _: mark_paths(session, ["f"]))
    assert repository.session(branch(numbered(30), numbered(30, _9="own")), marks_of).seq == 1
    assert repository.session(branch(numbered(30), numbered(30, _25="theirs")), marks_of) is None
