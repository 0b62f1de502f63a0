"""Who a real recorder says made a change: in commands, when git moves HEAD, after a gap, and out of view."""

import os
import time

import pytest

from diffwalker.store.journal import Journal
from tests.recorder.hooked import Hooked, shell
from tests.recorder.marks import linux_only
from tests.recorder.running import ask_journal, body

FACT, GUESS, GIT = "by claude", "probably claude", "by git"


@pytest.fixture
def agent(repo):
    agent = Hooked(repo)
    agent.prompt()
    return agent


@pytest.fixture
def upstream(repo):
    """The branch `other` has a new file, and another first line of `a.py`."""
    shell(repo, "git checkout -qb other; sed -i 1s/.*/ONE/ a.py; echo up > up.py; git add .; git commit -m Up")
    repo.git("checkout", "-q", "main")


def journaled(running):
    running.settle()
    running.call(running.recorder.catch_up())
    return ask_journal(running.workspace, Journal.changes)


def authors(running):
    return [(each.path, "in view" if each.came_into_view else each.attribution.label) for each in journaled(running)]


def test_a_save_during_a_test_run_is_a_guess_and_a_redirection_is_a_fact(repo, watch, agent):
    running = watch(repo)
    with agent.calling("Bash", command="echo x >> a.py; pytest b.py"):
        repo.shell("echo x >> a.py")
        repo.edit("b.py", "the operator's\n")
        assert sorted(authors(running)) == [("a.py", FACT), ("b.py", GUESS)]
        repo.edit("a.py", "the operator's too, or was the first one?\n")
    assert {label for _, label in authors(running)} == {GUESS}


@linux_only
def test_a_save_that_shares_a_row_with_an_edit_makes_it_a_guess(repo, watch, agent):
    running = watch(repo)
    with running.paused():
        repo.shell("echo mine >> a.py")
        agent.append("a.py", "theirs\n")
    assert authors(running) == [("a.py", GUESS)]


@linux_only
def test_a_file_that_the_commands_process_holds_open_is_its_own(repo, watch, agent, monkeypatch):
    monkeypatch.setattr("diffwalker.agents.recording.calling_program", lambda *_, **__: f"{os.getpid()} 0 elsewhere")
    repo.write(".git/generate", "exec 3> made.py; echo 1 >&3; until [ -e .git/go ]; do sleep 0.02; done\n")
    running = watch(repo)
    agent.prompt()
    with agent.calling("Bash", command="sh .git/generate"):
        process = repo.spawn(".git/generate", program="sh")
        running.until(lambda: running.recorder._attributor._holders)
        repo.write(".git/go", "")
        process.wait()
    assert authors(running) == [("made.py", FACT)]


def test_an_editors_own_save_is_not_the_commands(repo, watch, agent):
    running = watch(repo)
    with agent.calling("Bash", command="make"):
        repo.shell("mv a.py a.py~; echo saved > a.py; rm a.py~")
    assert [each.attribution.agent for each in journaled(running)] == [None]


def test_an_edit_that_fails_without_a_word_proves_nothing(repo, watch, agent):
    running = watch(repo)
    agent.send("PreToolUse", tool_name="Write", tool_input={"file_path": "a.py"}, tool_use_id="failing")
    repo.edit("a.py", "by hand\n")
    agent.send("Stop")
    assert authors(running) == [("a.py", GUESS)]


@pytest.mark.parametrize(
    "command",
    ["git checkout other", "git merge other", "git merge --no-ff --no-commit other", "git reset --hard other"],
)
def test_what_comes_from_commits_is_gits(repo, upstream, watch, agent, command):
    running = watch(repo)
    assert agent.run(command) == 0
    assert sorted(authors(running)) == [("a.py", GIT), ("up.py", GIT)]


def test_an_edit_a_commit_a_rebase_and_an_edit_in_one_moment_are_told_apart(repo, upstream, watch, agent):
    running = watch(repo)
    with running.paused():
        agent.run("echo four >> a.py; git commit -am Mine; git rebase other; echo five >> a.py")
    rows = [each for each in journaled(running) if each.path == "a.py"]
    assert [(each.attribution.agent, body(repo, each.after.id)) for each in rows] == [
        (agent.id, b"one\ntwo\nthree\nfour\n"),
        (None, b"ONE\ntwo\nthree\nfour\n"),
        (agent.id, b"ONE\ntwo\nthree\nfour\nfive\n"),
    ]
    assert rows[1].attribution.is_git and [each.after for each in rows[:-1]] == [each.before for each in rows[1:]]


@pytest.mark.parametrize("ending", ["git add a.py; git rebase --continue", "git rebase --abort"])
def test_conflict_markers_are_gits_and_the_resolution_is_the_agents(repo, upstream, watch, agent, ending):
    shell(repo, "sed -i 1s/.*/uno/ a.py; git commit -am Mine")
    running = watch(repo)
    assert agent.run("git rebase other") == 1
    assert {label for _, label in authors(running)} == {GIT}
    if "continue" in ending:
        agent.run("printf 'UNO\\ntwo\\nthree\\n' > a.py")
    running.settle()
    assert agent.run(ending) == 0
    assert [row for row in authors(running) if row[1] != GIT] == [("a.py", FACT)] * ("continue" in ending)


@pytest.mark.parametrize("command", ["git checkout .", "git reset --hard", "git stash", "git reset --hard HEAD~"])
def test_throwing_work_away_is_the_act_of_the_turn(repo, watch, agent, command):
    repo.write("new.py", "untracked\n")
    shell(repo, "echo work >> a.py" + "; git commit -am Work" * ("~" in command))
    running = watch(repo)
    agent.run(f"{command}; git clean -f")
    assert sorted(authors(running)) == [("a.py", FACT), ("new.py", FACT)]


def test_a_save_that_a_command_commits_is_not_taken_for_a_revert(repo, watch, agent):
    running = watch(repo)
    with running.paused(), agent.calling("Bash", command="git commit -am Work; git checkout -b next"):
        shell(repo, "echo mine >> a.py; git commit -am Work; git checkout -b next")
    assert authors(running) == [("a.py", GUESS)]


def test_a_stash_that_is_put_back_is_gits(repo, upstream, watch, agent):
    shell(repo, "echo work >> a.py; git stash; git checkout other")
    running = watch(repo)
    agent.run("git stash pop")
    assert authors(running) == [("a.py", GIT)]


@pytest.mark.parametrize("hold_up", [0, 0.4], ids=["events on time", "events late"])
@pytest.mark.parametrize("command", ["git stash; git stash pop", "git rebase --autostash other"])
def test_a_save_that_is_stashed_and_put_back_before_it_is_read_is_not_gits(
    repo, upstream, watch, agent, command, hold_up
):
    running = watch(repo)
    with running.paused():
        repo.shell("echo mine >> a.py")
        agent.run(command)
        time.sleep(hold_up)
    last = [each for each in journaled(running) if each.path == "a.py"][-1]
    assert (last.added, last.removed, last.attribution.label) == (1, 0, GUESS)


def test_recorded_work_that_a_rebase_puts_aside_and_back_is_one_change_of_gits(repo, upstream, watch, agent):
    repo.shell("echo mine >> a.py")
    running = watch(repo)
    with running.paused():
        agent.run("git rebase --autostash other")
    assert sorted(authors(running)) == [("a.py", GIT), ("up.py", GIT)]


def test_a_checkout_with_crlf_is_gits(repo, upstream, watch, agent):
    shell(repo, "git config core.autocrlf true; rm a.py; git checkout a.py")
    running = watch(repo)
    agent.run("git checkout other")
    assert b"\r\n" in (repo.path / "a.py").read_bytes()
    assert sorted(authors(running)) == [("a.py", GIT), ("up.py", GIT)]


def test_after_a_gap_a_change_names_the_turns_that_can_have_made_it(repo, upstream, watch, agent):
    watch(repo).stop()
    for name in ("first", "second"):
        agent.prompt()
        agent.append("b.py", f"{name}\n")
        agent.append(f"{name}.py", "1\n")
    shell(repo, "git checkout other")
    changes = {each.path: each.attribution for each in journaled(watch(repo))}
    first, second = changes["first.py"], changes["second.py"]
    assert (first.label, second.label, changes["a.py"].label) == (GUESS, GUESS, GIT)
    assert changes["b.py"].turn is None and changes["b.py"].is_guess
    assert {turn.number for turn in changes["b.py"].possible_turns} == {first.turn.number, second.turn.number}


@pytest.mark.parametrize(
    "command",
    ["mv .env settings.env", "mv .env settings.env; echo more >> settings.env", "mv ../outside settings.env"],
)
def test_a_file_that_is_moved_into_view_was_made_by_nobody(repo, watch, agent, command):
    repo.shell("echo .env > .gitignore; echo KEY=1 | tee .env ../outside")
    running = watch(repo)
    running.until(lambda: time.time() - (repo.path / ".env").stat().st_ctime > 0.1)
    agent.run(command)
    assert authors(running) == [("settings.env", "in view")]


@linux_only
@pytest.mark.parametrize("target", ["b.py", "new.py"])
def test_a_followed_file_was_in_view_although_its_two_names_are_journaled_apart(repo, watch, agent, target):
    running = watch(repo)
    running.until(lambda: time.time() - (repo.path / "a.py").stat().st_ctime > 0.1)
    command = f"mv a.py {target}; echo more >> {target}"
    with agent.calling("Bash", command=command), (repo.path / "a.py").open("ab", buffering=0) as writing:
        with running.paused():
            (repo.path / "a.py").replace(repo.path / target)
            writing.write(b"more\n")
        running.until(repo.changes)
    changes = journaled(running)
    assert [(each.path, each.came_into_view) for each in changes] == [("a.py", False), (target, False)]
    assert {each.attribution.agent for each in changes} == {agent.id}


def test_two_files_that_swap_names_were_both_in_view(repo, watch, agent):
    running = watch(repo)
    running.until(lambda: time.time() - (repo.path / "a.py").stat().st_ctime > 0.1)
    with running.paused():
        agent.run("mv a.py aside; mv b.py a.py; mv aside b.py")
    assert sorted((each.path, each.came_into_view) for each in journaled(running)) == [("a.py", False), ("b.py", False)]


def test_what_an_ignore_rule_hid_comes_back_into_view(repo, watch, agent):
    repo.shell("echo hidden.py > .gitignore; echo 1 | tee hidden.py later.py")
    running = watch(repo)
    agent.run("echo later.py >> .gitignore")
    running.settle()
    repo.shell("echo unseen >> later.py")
    agent.run(": > .gitignore")
    assert sorted(row for row in authors(running) if row[0] != ".gitignore") == [
        ("hidden.py", "in view"),
        ("later.py", "in view"),
    ]


def test_a_file_that_a_command_makes_elsewhere_and_moves_here_is_its_own(repo, watch, agent):
    running = watch(repo)
    agent.run("echo 1 > ../draft; mv ../draft new.py; mkdir d; cp -p b.py d/copy.py")
    assert sorted(authors(running)) == [("d/copy.py", FACT), ("new.py", FACT)]


@linux_only
def test_a_recorder_that_listened_ahead_takes_over_without_a_gap(repo, watch, agent):
    first = watch(repo)

    def meanwhile():
        agent.append("a.py", "seen by both\n")
        first.settle()
        first.stop()
        agent.append("b.py", "between the two\n")

    changes = journaled(watch(repo, before_opening=meanwhile))
    assert [(each.path, each.attribution.label, each.batch.source) for each in changes] == [
        ("a.py", FACT, "fs_watch"),
        ("b.py", FACT, "fs_watch"),
    ]


def test_what_is_on_disk_is_recorded_on_request_so_that_it_survives_the_next_command(repo, watch):
    running = watch(repo, quiet_window_ms=200)
    repo.shell("mkdir new; echo 1 > new/a.py; echo 2 > c.py")
    running._let_events_arrive()
    running.call(running.recorder.record_pending())
    assert {row["path"] for row in repo.changes()} == {"new/a.py", "c.py"}
