"""The board on a terminal."""

import os
import re
import subprocess

import pytest

from tests.agents.players import Agent
from tests.board.conftest import TEN_LINES
from tests.support.tmux import Tmux
from tests.support.waiting import wait_for


def selected(pane):
    return " ".join(line for line in pane.lines if line.startswith("▌"))


def ask_permission(agent):
    agent.send("PermissionRequest", **agent.shell("make deploy"))


def test_rows_sort_by_need_under_a_selection_that_stays(repo, worktree, terminal):
    api, docs = worktree("api"), worktree("docs")
    api.write("ten.txt", TEN_LINES.replace("line 5", "from the api"))
    pane = terminal(repo, "--all", size=(80, 24)).sees("3 workspaces", "1 unreviewed", without="starting")
    pane.press("j").sees("from the api")
    wait_for(docs.writer_pid)
    docs.edit("ten.txt", TEN_LINES.replace("line 5", "from the docs"))
    ask_permission(Agent("claude", docs))
    pane.sees("claude waiting", "1 needs you", "conflicts with api", "conflicts with docs")
    assert pane.lines[1].split()[:2] == ["!", "docs"]
    assert selected(pane).split()[1] == "api"
    pane.type("\x0e").sees("from the docs", without="from the api")
    pane.press("3").sees("conflict ten.txt api and docs", "from the docs", "from the api")


def test_the_palette_and_the_mouse_work_on_the_board(repo, worktree, terminal):
    worktree("api").write("ten.txt", "from the api\n")
    pane = terminal(repo, "--all", size=(80, 24)).sees("2 workspaces", "1 unreviewed", ": more", without="starting")
    pane.mouse(0, pane.find(" api")).sees("from the api")
    pane.mouse(0, pane.find("3:overlaps")).sees("No two worktrees")
    pane.type(":").sees("Actions", "Go to the agent's tmux pane", "enter run").type("quick").sees("Nothing matches")
    pane.press("ctrl u").paste("one feed").sees("One feed of them all").press("enter").sees(
        "[2:feed]", without="Actions"
    )
    pane.type(":web\r").sees("serves no web view")
    pane.type(":").sees("Actions").press("esc").sees(without="Actions")
    pane.type("?").sees("Scroll the diff down").type(":quit\r")
    assert pane.ended() == 0


def test_a_key_shows_the_web_address_again_on_the_board_and_in_a_review(repo, terminal):
    pane = terminal(repo, "--all", "--web").sees("1 workspace", "no change yet", without=("starting", "baseline"))
    address = re.search(rb"http://\S+", pane.raw)[0].decode()
    pane.press("V").sees("(copied)").press("enter").sees("FOLLOWING").press("V")
    wait_for(lambda: pane.copied == [address, address])


def test_a_review_and_the_board_each_keep_their_place(repo, worktree, terminal):
    docs = worktree("docs")
    docs.write("ten.txt", "from the docs\n")
    pane = terminal(repo, "--all", size=(80, 24)).sees("1 unreviewed", without=("starting", "baseline"))
    pane.press("j", "enter").sees("FOLLOWING", "Uncommitted work")
    docs.edit("b.py", "from the docs\n")
    pane.sees("b.py")
    docs.edit("a.py", "fresh words\n")
    pane.sees("fresh words").press("j").sees("READING", "from the docs", without="fresh words")
    ask_permission(Agent("codex", repo))
    pane.sees("main: codex")
    pane.press("0").sees("BOARD", "fresh words")
    assert selected(pane).split()[1] == "docs"
    pane.press("enter").sees("READING", "from the docs")

    pane.press("0").sees("BOARD")
    repo.git("worktree", "remove", "--force", str(docs.path))
    pane.sees("removed").press("enter").sees("Not recording", "from the docs")
    pane.quit()
    assert pane.is_restored


def test_a_note_from_the_merged_feed_reaches_the_agent_of_that_worktree(repo, worktree, terminal):
    api, docs = worktree("api"), worktree("docs")
    pane = terminal(repo, "--all", size=(100, 45)).sees("3 workspaces")
    wait_for(lambda: api.writer_pid() and docs.writer_pid())
    agents = {"api": Agent("claude", api), "docs": Agent("codex", docs, "session-2")}
    pane.press("2").sees("No workspace has a change yet")
    for name, agent in agents.items():
        call = agent.edit("a.py")
        agent.send("PreToolUse", **call)
        agent.folder.edit("a.py", f"written in {name}\n")
        agent.send("PostToolUse", **call)
        pane.sees("FOLLOWING", f"written in {name}")
    pane.sees("docs M a.py by codex", "api M a.py by claude")
    pane.press("j").sees("READING", "written in api").press("c").sees("TYPING")
    pane.type("Why this?").press("ctrl s").sees(without="TYPING")
    wait_for(lambda: "Why this?" in agents["api"].hears("PostToolUse", **agents["api"].shell()))
    assert docs.json("annotations") == []
    pane.press("0", "1").sees("1 open")


@pytest.mark.parametrize("is_ignored", [True, False])
def test_a_plain_walk_leads_to_a_worktree_that_an_agent_made(repo, worktree, terminal, is_ignored):
    if is_ignored:
        repo.write(".git/info/exclude", ".claude/\n")
    pane = terminal(repo).sees("session start:")
    nested = worktree("x", folder=".claude/worktrees")
    nested.write("a.py", "made in x\n")
    pane.sees("worktree x: 0 opens the board").press("0").sees("BOARD", "made in x")
    repo.edit("b.py", "made here\n")
    pane.press("k", "enter").sees("FOLLOWING", "made here", "1 change", without="opens the board").quit()
    assert [row["path"] for row in repo.changes()] == ["b.py"]
    assert nested.writer_pid() is None


def test_polling_shows_in_the_row(repo, terminal):
    terminal(repo, "--all", poll=True).sees("main polling", "Polling for changes")


def test_a_key_moves_the_tmux_client_to_the_agents_pane_and_types_nothing(repo):
    with Tmux() as tmux:
        board = tmux.start(repo.path, "walk", "--all")
        theirs = tmux.start(repo.path, "cat")
        command = ["tmux", "-S", tmux.socket, "-C", "attach", "-t", board]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as client:
            wait_for(repo.writer_pid)
            tmux.press(board, "T")
            tmux.sees(board, "No agent of main is known to be in a tmux pane")
            agent, inside = Agent("claude", repo), {"TMUX": f"{tmux.socket},{os.getpid()},0", "TMUX_PANE": theirs}
            repo.run("hook", "claude", stdin=agent.payload("UserPromptSubmit", prompt="Go"), env=inside)
            tmux.sees(board, "claude working")
            tmux.press(board, "T")
            wait_for(lambda: tmux.run("list-clients", "-F", "#{pane_id}").strip() == theirs)
            assert tmux.text(theirs).strip() == ""
            client.stdin.close()


def test_the_board_shows_the_command_that_waits_and_pauses_its_workspace(repo, terminal):
    pane, claude = terminal(repo, "--all", size=(80, 24)).sees("1 workspace", without="starting"), Agent("claude", repo)
    call = claude.shell("git push -f")
    claude.send("PreToolUse", **call)
    claude.send("PermissionRequest", **call)
    pane.sees("claude waiting", "$ git push -f").press("p").sees("claude is pausing")
    claude.send("PostToolUse", **call)
    assert "deny" in str(claude.send("PreToolUse", **claude.shell("rm -rf tests")))
    pane.sees("claude paused")
