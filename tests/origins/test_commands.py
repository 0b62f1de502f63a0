"""Blame, marks and threads through git and through resets, with a real recorder and an agent that reports."""

from contextlib import closing

import pytest

from diffwalker.rooms.builtin.database import begin_session, open_room
from tests.agents.players import Agent
from tests.recorder.hooked import Hooked, shell
from tests.support.waiting import wait_for
from tests.support.workspace import Workspace
from tests.undo.story import numbered

TOTAL = "def total(cart):\n    return sum(item.price for item in cart)\n"


@pytest.fixture
def shop(repo, monkeypatch):
    """`a.py` has 20 lines, and the branch `other` one more at its top, and another file."""
    monkeypatch.setenv("TALKING_STICK_WATCH_ALWAYS_ON", "true")
    repo.write("a.py", numbered(20))
    repo.commit()
    shell(repo, "git switch -c other; sed -i '1i upstream = True' a.py; echo up > up.py; git add -A; git commit -m Up")
    shell(repo, "git switch main")
    return repo


def prompts(workspace, path="a.py"):
    return {row["text"]: row["prompt"] for row in workspace.json("blame", path) if row["prompt"]}


def unreviewed(workspace):
    workspace.run("blame", "a.py")  # It waits for the recorder.
    return [row["path"] for row in workspace.json("diff") if not row["reviewed"]]


def adds_total(workspace):
    agent = Hooked(workspace)
    with closing(open_room()) as room:  # It has named a session of its own, for which no prompt would be journaled.
        (session,) = workspace.rows("SELECT session_id FROM watch_session")
        begin_session(room, str(workspace.path), session["session_id"], resuming=True)
    Agent("claude", workspace, "one").send("UserPromptSubmit", prompt="Add a total\nof the cart")
    agent.append("a.py", TOTAL)
    workspace.changes(at_least=1)
    return agent


OWN = dict.fromkeys(TOTAL.splitlines(), "Add a total\nof the cart")


def test_authors_and_marks_hold_through_a_stash_a_switch_a_rebase_and_a_reset(shop):
    shop.watch()
    agent = adds_total(shop)
    assert unreviewed(shop) == ["a.py"]
    assert shop.json("mark", "a.py") == [{"path": "a.py", "reviewed": True}]
    for command in ("git stash", "git stash pop", "git commit -am Total", "git switch other", "git switch main"):
        agent.run(command)
        shop.run("blame", "a.py")
    agent.prompt("Rebase")
    agent.run("git rebase other")
    assert prompts(shop) == OWN
    assert shop.json("blame", "a.py:1")[0]["attribution_kind"] == "git"
    assert unreviewed(shop) == []

    for arguments in ((), ("--base", "other")):
        shop.run("watch", "reset", *arguments)
        assert prompts(shop) == OWN
        assert [(row["seq"], row["agent"]) for row in shop.json("blame", "a.py", "-L", "22,23")] == [
            (None, agent.id)
        ] * 2
    assert [(row["path"], row["reviewed"]) for row in shop.json("diff")] == [("a.py", True)]
    (turn,) = shop.json("turns", "--search", "OF THE  cart")
    assert (turn["turn"], turn["agent"], turn["files"], turn["added"]) == (None, agent.id, ["a.py"], 2)
    shop.run("forget", "--line-history")
    assert "total" not in "".join(prompts(shop).values()) and shop.json("turns", "--search", "cart") == []


def test_a_squash_from_a_worktree_that_is_gone_keeps_its_prompts_and_its_open_thread(shop, launcher):
    shop.git("worktree", "add", "-q", "-b", "task", "../task")
    with Workspace(shop.path.parent / "task", launcher) as task:
        recorder = task.watch()
        adds_total(task).run("git commit -am Total")
        task.run("annotate", "a.py:22", "-m", "Count the tax too")
        shell(shop, "git merge other; git merge --squash task; git commit -m Squashed; git worktree remove ../task")
        wait_for(lambda: recorder.poll() is not None)
    assert prompts(shop) == OWN and len(shop.json("turns", "--search", "total")) == 1  # With no session here yet.
    shop.watch()
    assert prompts(shop) == OWN
    (thread,) = shop.json("annotations")
    assert (thread["body"], thread["current_line"], thread["code"]) == ("Count the tax too", 23, "unchanged")

    shop.edit("a.py", "upstream = True\n" + numbered(20) + TOTAL.replace("price", "gross"))
    shop.run("watch", "reset", "--force")
    assert [(each["id"], each["code"]) for each in shop.json("annotations")] == [(thread["id"], "changed")]
    shop.run("watch", "stop")
    shop.run("resolve", thread["id"])
    shop.watch("--fresh")
    assert shop.json("annotations") == []
