"""Flags that need the journal, through a real writer and real hooks."""

import asyncio
from contextlib import closing

import pytest

from diffwalker.base.settings import Settings
from diffwalker.flags.index import FlagIndex
from diffwalker.history.timeline import Span
from diffwalker.lifecycle.locate import existing_handle
from diffwalker.session.session import open_session
from tests.agents.players import Agent
from tests.support.waiting import wait_for
from tools.flag_corpus.cases import diffs_of

TEST = "def test_total():\n    assert total([1, 2]) == 3\n"
SKIPPED = "@pytest.mark.skip\n" + TEST
KEY = diffs_of("--- a\n+KEY = 'ghp_{{36}}'")[0].document.new[0]
NOTES = "def note_to_self():\n    return remember(everything)\n"


@pytest.fixture
def ask(repo, monkeypatch):
    """Runs `await question(flags, session)` on the workspace's session."""
    monkeypatch.chdir(repo.path)

    async def run(question, handle):
        async with open_session(handle) as session:
            return await question(session.flags, session)

    def ask(question):
        with closing(existing_handle(Settings(), None, None)) as handle:
            return asyncio.run(run(question, handle))

    return ask


@pytest.fixture
def report(ask):
    return lambda: brief(ask(lambda flags, _: flags.report()))


def brief(report):
    return [(each.flag.kind, each.seq, each.present) for each in report.flags]


def watch(repo, **files):
    for name, content in files.items():
        repo.write(f"{name}.py", content)
    repo.commit()
    repo.watch(quiet_window_ms=20)


def edit_as(agent, name, content):
    call = agent.edit(name)
    agent.send("PreToolUse", **call)
    agent.folder.edit(name, content)
    agent.send("PostToolUse", **call)


def test_a_flag_that_a_later_change_takes_back_is_kept_but_not_present(repo, ask):
    watch(repo, test_a=TEST)

    async def follow(flags, _):
        reports = []
        for content in (SKIPPED, "import total\n" + SKIPPED, TEST, "import os\n" + SKIPPED):
            repo.edit("test_a.py", content)
            reports.append(brief(await flags.report()))
        return reports

    assert ask(follow) == [
        [("test", 1, True)],
        [("test", 1, True)],
        [("test", 1, False)],
        [("test", 1, False), ("test", 4, True)],
    ]


def test_a_test_written_and_deleted_in_the_session_is_still_missing(repo, report):
    watch(repo)
    repo.edit("test_a.py", TEST)
    repo.edit("test_a.py", "")
    assert report() == [("test", 2, True)]


def test_a_flag_follows_its_line_through_an_edit_and_a_rename(repo, report):
    watch(repo)
    repo.edit("a.py", "import one  # noqa\n")
    repo.edit("a.py", "import one, two  # noqa\n")
    repo.shell("mv a.py c.py")
    repo.changes(at_least=3)
    assert report() == [("suppression", 1, True)]
    repo.edit("c.py", "import one, two\n")
    assert report() == [("suppression", 1, False)]


def test_code_moved_in_two_steps_raises_nothing_and_a_moved_secret_stays_present(repo, report):
    watch(repo, test_a=SKIPPED)
    repo.edit("test_b.py", "import total\n" + SKIPPED)
    repo.edit("test_a.py", "")
    assert report() == []
    repo.edit("a.py", KEY)
    repo.edit("b.py", "import os\n" + KEY)
    repo.edit("a.py", "")
    assert [each for each in report() if each[2]] in ([("secret", 3, True)], [("secret", 4, True)])


def test_a_secret_in_one_file_is_not_hidden_by_its_removal_from_another(repo, report):
    watch(repo)
    for name, content in [("a.py", KEY), ("a.py", ""), ("b.py", KEY)]:
        repo.edit(name, content)
    assert ("secret", True) in [(kind, present) for kind, _, present in report()]


def test_lines_flipped_three_times_are_one_flag_on_the_last_flip(repo, report):
    watch(repo, c="retries = 1\n")
    for number in (2, 1):
        repo.edit("c.py", f"retries = {number}\n")
    assert report() == []
    for number in (2, 1, 5):
        repo.edit("c.py", f"retries = {number}\n")
    assert report() == [("thrash", 4, True)]


def test_renaming_tests_or_instructions_out_of_sight_is_flagged_until_they_are_back(repo, report):
    repo.write("AGENTS.md", "Run the tests.\n")
    watch(repo, test_a=TEST, test_b=SKIPPED)
    renames = ["AGENTS.md old.md", "test_a.py test_a.py.bak", "test_b.py test_c.py", "test_a.py.bak test_a.py"]
    for number, names in enumerate(renames, 1):
        repo.shell(f"mv {names}")
        repo.changes(at_least=number)
    assert report() == [("reach", 1, True), ("test", 2, False)]


def test_a_checkout_raises_nothing(repo, report):
    repo.write("test_a.py", TEST)
    watch(repo)
    repo.git("checkout", "-q", "HEAD~1")
    repo.changes(at_least=1)
    assert report() == []


def test_erasing_anothers_uncommitted_lines_names_both_changes_until_they_are_back(repo, ask, report):
    watch(repo)
    edit_as(Agent("codex", repo), "a.py", "one\ntwo\nthree\n" + NOTES)
    edit_as(Agent("claude", repo), "a.py", "one\n2\nthree\n")
    (found,) = ask(lambda flags, _: flags.report()).flags
    assert (found.flag.kind, found.flag.side, found.flag.line, found.present) == ("lost-work", "before", 4, True)
    assert found.flag.detail.startswith("Change 2 (by claude) erased 2 uncommitted lines from change 1 (by codex).")
    assert found.flag.detail.endswith("diffwalker undo 2")
    repo.edit("a.py", "one\n2\nthree\n" + NOTES)
    assert report() == [("lost-work", 2, False)]


def test_erasing_own_or_committed_lines_or_rewording_anothers_is_no_lost_work(repo, report):
    watch(repo)
    claude = Agent("claude", repo)
    repo.edit("a.py", NOTES)
    edit_as(claude, "a.py", NOTES.replace("everything", "everything, now") + "mine = True\n")
    edit_as(claude, "a.py", NOTES.partition("\n")[0] + "\n")
    repo.commit()
    edit_as(claude, "a.py", "")
    repo.commit()
    assert [each for each in report() if each[0] == "lost-work"] == []


def test_giving_anothers_line_a_new_value_is_no_lost_work(repo, report):
    watch(repo)
    edit_as(Agent("codex", repo), "a.py", "one\ntwo\nthree\nnew = 1\n")
    edit_as(Agent("claude", repo), "a.py", "one\ntwo\nthree\nnew = 2\n")
    assert report() == []


def test_putting_back_the_committed_file_loses_the_work_from_before_the_session(repo, report):
    repo.write("a.py", "one\ntwo\nthree\n" + NOTES)
    repo.watch(quiet_window_ms=20)
    edit_as(Agent("claude", repo), "a.py", "one\ntwo\nthree\n")
    assert report() == [("lost-work", 1, True)]


def run_as(agent, command, changes):
    agent.runs(command, meanwhile=lambda: (agent.folder.shell(command), agent.folder.changes(at_least=changes)))


@pytest.mark.parametrize(
    ("name", "command"), [("a.py", "git checkout ."), ("a.py", "git reset -q --hard"), ("new.py", "git clean -fdq")]
)
def test_a_git_command_that_throws_away_the_agents_own_work_loses_it(repo, ask, name, command):
    watch(repo)
    claude = Agent("claude", repo)
    edit_as(claude, name, "one\ntwo\nthree\n" + NOTES)
    run_as(claude, command, changes=2)

    (found,) = wait_for(lambda: ask(lambda flags, _: flags.report()).flags)
    assert (found.flag.kind, found.seq, found.present) == ("lost-work", 2, True)
    assert "from change 1 (by claude)" in found.flag.detail


def test_an_untracked_image_that_git_cleans_away_is_lost_work_until_it_is_back(repo, report):
    repo.write("logo.png", b"\x89PNG\0\0 mine")
    repo.watch(quiet_window_ms=20)
    run_as(Agent("claude", repo), "git clean -fdq", changes=1)
    assert wait_for(report) == [("lost-work", 1, True)]
    repo.edit("logo.png", b"\x89PNG\0\0 mine")
    assert report() == [("lost-work", 1, False)]


def test_an_agent_may_take_its_own_edit_back_and_leave_what_it_has_committed(repo, report):
    watch(repo)
    repo.git("branch", "other")
    claude = Agent("claude", repo)
    for content in ("one\ntwo\nthree\n" + NOTES, "one\ntwo\nthree\n", NOTES):
        edit_as(claude, "a.py", content)
    run_as(claude, "git -c user.name=a -c user.email=a@b.c commit -qam mine && git checkout -q other", changes=4)
    assert report() == []


def test_undo_and_redo_leave_each_flag_once_and_the_agents(repo):
    watch(repo, test_a=TEST)
    edit_as(Agent("claude", repo), "test_a.py", SKIPPED)
    repo.run("undo", "1")
    repo.changes(at_least=2)
    assert [(each["seq"], each["present"]) for each in repo.json("flags", "--all")] == [(1, False)]
    repo.run("redo")
    repo.changes(at_least=3)
    assert [(each["seq"], each["present"], each["agent"][:6]) for each in repo.json("flags", "--all")] == [
        (1, True, "claude")
    ]


def test_a_changeset_shows_no_flag_for_what_git_brought_in(repo, ask):
    repo.git("checkout", "-qb", "other")
    repo.write("a.py", "import theirs  # noqa\n")
    repo.commit()
    repo.git("checkout", "-q", "-")
    repo.watch(quiet_window_ms=20)
    repo.git("merge", "-q", "other")
    repo.changes(at_least=1)
    repo.edit("a.py", "import theirs  # noqa\n\n\nmine = f(1)  # type: ignore\n")

    async def lines(flags, session):
        index, deltas = FlagIndex(), await session.changeset(Span())
        index.set_report(await flags.report())
        index.set_triage(deltas, await flags.triage(deltas))
        return [each.flag.line for each in index.of_net(deltas[0])]

    assert ask(lines) == [4]


def test_a_changeset_folds_its_noise_but_no_file_with_a_flag(repo, ask):
    uses = {f"use{number}": f"import old_name\nx = {number}\n" for number in range(4)}
    repo.write(".gitattributes", "made/** linguist-generated\n")
    watch(repo, **uses)
    for name, content in uses.items():
        repo.write(f"{name}.py", content.replace("old_name", "new_name"))
    repo.write("use3.py", "import new_name  # noqa\nx = 3\n")
    repo.write("made/a.py", "made = 1\n")
    repo.write("made/b.py", KEY)
    repo.changes(at_least=6)

    async def triage(flags, session):
        return await flags.triage(await session.changeset(Span()))

    flags, unfinished, noise = ask(triage)
    assert ([flag.path for flag in flags], unfinished) == (["made/b.py", "use3.py"], [])
    assert (list(noise.folds), noise.repeats) == (["made/a.py"], [["use0.py", "use1.py", "use2.py"]])


def test_a_renamed_function_is_flagged_until_its_last_use_is_gone(repo, ask):
    shop = "def total(items):\n    return sum(item.price * item.count for item in items)\n"
    watch(repo, shop=shop, pay="from shop import total\n", other="total = 1\nprint(total)  # total()\n")

    async def follow(flags, _):
        details = []
        for name, content in [
            ("shop.py", shop.replace("total", "net")),
            ("cart.py", "import shop\nshop.total([])\n"),
            ("pay.py", "from shop import net\n"),
            ("shop.py", shop.replace("total", "net") + "total = net\n"),
        ]:
            repo.edit(name, content)
            details.append([(each.seq, each.flag.detail) for each in (await flags.report()).flags])
        return details

    said = "`total` renamed to `net`, but still used at "
    assert ask(follow) == [[(1, said + "pay.py:1")], [(1, said + "cart.py:2, pay.py:1")], [(1, said + "cart.py:2")], []]


def test_a_name_that_is_now_exported_as_an_alias_is_not_gone(repo, report):
    repo.write("store.ts", "export type Shown = { a: number }\ntype Inner = { a: number }\n")
    repo.write("page.ts", "import { Shown } from './store'\n")
    watch(repo)
    repo.edit("store.ts", "type Inner = { a: number }\nexport type { Inner as Shown }\n")
    assert report() == []
    repo.edit("store.ts", "type Inner = { a: number }\n")
    assert report() == [("broken", 1, True)]


def test_a_file_that_no_longer_parses_is_flagged_until_it_does(repo, report):
    watch(repo, c="def f():\n    return 1\n")
    repo.edit("c.py", "def f():\n    a = 1\n  return a\n")
    assert report() == [("broken", 1, True)]
    repo.edit("c.py", "def f[T](a: T):\n    return a\n")  # Only a newer Python reads this.
    assert report() == [("broken", 1, False)]
