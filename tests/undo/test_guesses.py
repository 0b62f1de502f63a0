"""Which changes an undo takes out unasked: no guess that wrote something, nothing of git's, nothing only seen."""

import subprocess

import pytest

from diffwalker.history.selection import Selection
from diffwalker.model.changes import GIT, Attribution
from tests.undo.played import Played
from tests.undo.story import by, numbered

SURE = by("claude:a", 1)
GUESS = SURE._replace(kind="inferred")
CLAUDE, TURN = Selection(agent="claude"), Selection(turn=1)


@pytest.fixture
def played(tmp_path):
    return Played(tmp_path, f=numbered(20), g="mine\n")


def guessed(played, selection):
    return [step.words for step in played.steps(selection).guessed]


def git(played, *arguments):
    identity = ["-c", "user.name=t", "-c", "user.email=t@example.com"]
    done = subprocess.run(["git", *identity, *arguments], cwd=played.root, check=True, capture_output=True, text=True)
    return done.stdout.strip()


def test_a_save_made_while_an_agent_held_the_stick_is_asked_about(played):
    played.write("NOTES.md", "mine\n", SURE._replace(kind="owner"))

    assert [step.path for step in played.steps(CLAUDE).guessed] == ["NOTES.md"]
    assert played.steps(CLAUDE).steps == []


@pytest.mark.parametrize("selection", [CLAUDE, TURN])
def test_guesses_are_shown_apart_and_stay_unless_included(played, selection):
    original = played.files()
    played.write("f", numbered(20, _2="sure"), SURE)
    played.shell("echo saved >> f; echo notes > NOTES.md", GUESS)
    found = played.steps(selection)
    assert [(step.action, step.words) for step in found.guessed] == [
        ("delete", "NOTES.md (change 2, probably claude)"),
        ("write", "f (change 3, probably claude)"),
    ]
    (step,), (_, guess) = found.steps, found.guessed
    assert step.record()["guessed"] == [3] and step.record()["changes"] == [1]
    assert [played.bodies.read(side).decode() for side in (guess.present, guess.result)] == [
        numbered(20) + "saved\n",
        numbered(20),
    ]
    played.undo(selection, "skip")
    assert (played.text("f"), played.text("NOTES.md")) == (numbered(20) + "saved\n", "notes\n")
    played.undo(selection, "include")
    assert played.files() == original and not guessed(played, selection)


def test_a_change_that_is_named_by_its_number_needs_no_question(played):
    selection = played.write("new", "x\n", GUESS)
    assert not guessed(played, selection) and [step.action for step in played.plan(selection)] == ["delete"]
    assert played.plan(selection, "skip") == []


@pytest.mark.parametrize("script", ["rm f g", "sed -i.x 3,5d f; rm f.x", ": > g"])
def test_what_a_command_deleted_comes_back_unasked(played, script):
    original = played.files()
    played.shell(script, GUESS)
    assert not guessed(played, TURN) and all("probably claude" in step.words for step in played.plan(TURN))
    played.undo(TURN)
    assert played.files() == original


@pytest.mark.parametrize("script", ["mv g h", "sed -i.x 3,5d f; echo x >> f; rm f.x", r"printf '\0' > g"])
def test_any_other_guess_is_asked_about(played, script):
    played.shell(script, GUESS)
    assert len(guessed(played, TURN)) == 1 and played.plan(TURN) == []


def test_what_a_command_reverted_comes_back_unasked_but_a_later_commit_makes_no_edit_a_revert(played):
    git(played, "init")
    git(played, "add", ".")
    git(played, "commit", "-m", "First")
    played.first_commit = git(played, "rev-parse", "HEAD")
    played.write("f", numbered(20, _2="uncommitted"))
    played.shell("git reset -q --hard", GUESS)
    played.write("g", "saved meanwhile\n", GUESS)
    git(played, "commit", "-am", "Second")
    assert guessed(played, TURN) == ["g (change 3, probably claude)"]
    played.undo(TURN)
    assert (played.text("f"), played.text("g")) == (numbered(20, _2="uncommitted"), "saved meanwhile\n")


def test_a_change_that_one_of_two_turns_made_is_a_guess_of_each(played):
    turns = (SURE.turn, by("codex:b", 2).turn)
    played.write("g", "mine\nfound late\n", Attribution("inferred", possible_turns=turns))
    for selection in (TURN, Selection(turn=2)):
        assert guessed(played, selection) == ["g (change 1, probably turn 1 or 2)"]


def test_a_guess_that_stays_can_block_the_rest_and_is_named(played):
    played.write("new", "sure\n", SURE)
    played.write("new", "sure\nsaved\n", GUESS)
    (step,) = played.plan(TURN)
    assert step.words == "new was edited since it was made (blocked by change 2, probably claude)"
    assert played.undo(TURN, "include") == {} and not (played.root / "new").exists()


@pytest.mark.parametrize("selection", [Selection(since=0), Selection.of_changes([1, 2, 3])])
def test_what_only_came_into_view_is_never_deleted(played, selection):
    played.shell("echo KEY=1 > settings.env; echo hidden >> g")
    played.changes = [change._replace(came_into_view=True) for change in played.changes]
    played.shell("echo MORE=2 >> settings.env", SURE)
    assert len(played.steps(selection).in_view) == 2
    played.undo(selection, "include")
    assert (played.text("settings.env"), played.text("g")) == ("KEY=1\n", "mine\nhidden\n")


def test_an_agents_lines_go_after_a_rebase_that_took_them_out_and_brought_them_back(played):
    played.put("made", "by the agent\n")
    played.write("f", numbered(20, _5="agent"), SURE)
    played.put("f", numbered(20, _6="upstream"))
    played.shell("rm made; echo upstream > theirs", GIT)
    played.put("made", "by the agent\n")
    played.write("f", numbered(20, _5="agent", _6="upstream"), GIT)
    assert played.undo(CLAUDE) == {}
    assert sorted(played.files()) == ["f", "g", "theirs"] and played.text("f") == numbered(20, _6="upstream")


def rebased_with_a_conflict(played):
    """The agent's line 5 conflicts with upstream's in turn 2, in which it resolves that."""
    played.write("f", numbered(20, _5="agent", _15="agent too"), SURE)
    conflict = "<<<<<<< HEAD\nupstream\n=======\nagent\n>>>>>>> 1a2b3c4 (Work)"
    played.write("f", numbered(20, _1="upstream too", _5=conflict, _15="agent too"), GIT)
    played.write("f", numbered(20, _1="upstream too", _5="upstream and agent", _15="agent too"), by("claude:a", 2))


def test_undoing_an_agent_that_resolved_a_conflict_leaves_upstreams_side(played):
    rebased_with_a_conflict(played)
    assert played.undo(CLAUDE) == {}
    assert played.text("f") == numbered(20, _1="upstream too", _5="upstream")


def test_conflict_markers_come_back_only_to_whoever_names_the_change_that_resolved_them(played):
    rebased_with_a_conflict(played)
    assert played.undo(Selection(turn=2)) == {"f": "would get back the conflict markers that git left in it"}
    assert played.undo(Selection.of_changes([3])) == {} and "=======" in played.text("f")
