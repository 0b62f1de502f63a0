"""The `context` commands, run as the operator runs them."""

from tests.support.tws import STATUS

ON = {"TALKING_STICK_WATCH_TWS": "true"}


def test_git_alone_with_no_session(worktree, tws):
    (found,) = worktree.json("context", cwd=worktree.write("deep/file.py", "").parent)
    fixed = {"branch": "ana/tax", "worktree": str(worktree.path), "state": "off", "revision": 0}
    fixed |= dict.fromkeys(["workspace", "feature", "node", "confirmed_at"])
    assert fixed.items() <= found.items()
    assert tws.calls() == []


def test_showing_choosing_and_clearing(worktree, tws):
    lines = [line.split() for line in worktree.run("context", env=ON).out.splitlines()]
    assert ["feature", "billing"] in lines and ["node", "tax"] in lines
    (shown,) = worktree.json("context", "show", env=ON)
    assert tws.calls().count(STATUS) == 1
    (chosen,) = worktree.json("context", "set", "search", "--expect-revision", shown["revision"], env=ON)
    assert (chosen["feature"], chosen["node"]) == ("search", None)
    refused = worktree.run("context", "clear", "--expect-revision", shown["revision"], env=ON, expect=1)
    assert "nothing was changed" in refused.err
    assert worktree.json("context", "clear", env=ON)[0]["state"] == "cleared"
    assert worktree.json("context", "auto", env=ON)[0]["node"] == "tax"
    tws.does(STATUS, "exit 1")
    assert '"state": "degraded"' in worktree.run("context", "--json", "refresh", env=ON).out


def test_the_writer_records_while_tws_hangs(worktree, tws):
    tws.hold_next_status()
    worktree.watch(tws=True)
    tws.wait_until_held()
    assert worktree.edit("a.py", "changed\n")["path"] == "a.py"


def test_a_choice_outlives_a_reset_and_its_session_being_forgotten(context, registry, worktree):
    first = worktree.watch()
    context.choose("set", "search")
    first.terminate()
    first.wait()
    earlier = registry.find(worktree.path).session_id
    second = worktree.watch()
    assert registry.find(worktree.path).session_id != earlier
    second.terminate()
    second.wait()
    registry.forget(worktree.path)
    assert context.refresh().feature == "search"
