"""`commit` and `diff` on a real repository: which lines go in, and with which message."""

import json
import os
import random
import re
import subprocess

import pytest

from tests.commit.story import text
from tests.support.waiting import wait_for


def test_two_agents_in_one_file_become_two_checked_commits(desk):
    desk.start(f=text("1 2 3"))
    desk.turn(desk.claude, "Add a", f=text("1 a 2 3"), new="of claude\n")
    desk.turn(desk.codex, "Add b", f=text("1 a b 2 3"))
    assert "exited with 1" in desk.refused("--by", "codex", "--check", "echo no file; test -e new")
    desk.commit("--by", "codex", "--check", "grep -qx b f && ! grep -qx a f && test ! -e new")
    assert desk.git("show", "HEAD:f") == text("1 b 2 3")
    assert (desk.status(), (desk.repo.path / "f").read_text()) == ([" M f", "?? new"], text("1 a b 2 3"))
    assert "Nothing in the work of codex is left" in desk.refused("--by", "codex")
    assert "No change belongs to the work of gemini" in desk.refused("--by", "gemini")
    (made,) = desk.repo.json("commit", "--by", "claude", "--no-edit")
    assert made == {"commit": desk.git("rev-parse", "HEAD").strip(), "subject": "Add a", "files": ["f", "new"]}
    assert desk.git("log", "-1", "--format=%an%n%B").strip() == "Operator\nAdd a\n\nDone: Add a"
    assert desk.status() == []


@pytest.fixture
def taken_out_later(desk):
    """Turn 1 writes `x` in `f` and `y` in `g`, turn 2 takes `x` out, and turn 3 is another agent's."""
    desk.start(f=text("1 2 3"), g=text("1"))
    desk.turn(desk.claude, "Add x", f=text("1 x 2 3"), g=text("1 y"))
    desk.turn(desk.claude, "Drop x", f=text("1 2 3"))
    desk.turn(desk.codex, "Add b", f=text("1 2 3 b"))
    return desk


def test_a_line_that_a_later_turn_took_out_goes_with_its_turn_after_head_has_moved(taken_out_later):
    desk = taken_out_later
    desk.commit("--by", "codex")
    assert "+x" in desk.repo.run("diff", "--turn", 1, "--path", "f").out
    assert len(desk.repo.json("commit", "--each-turn", "--dry-run")) == 2
    desk.commit("--turn", 1)
    assert desk.git("show", "HEAD:f") == text("1 x 2 3 b")
    desk.commit("--turn", 2)
    assert desk.status() == [] and "is left" in desk.refused("--turn", 1)


def test_a_line_that_commits_added_and_took_out_does_not_come_back_with_the_rest_of_its_turn(taken_out_later):
    desk = taken_out_later
    for turn in (1, 2):
        desk.commit("--turn", turn, "--path", "f")
    assert [made["files"] for made in desk.repo.json("commit", "--turn", 1, "-m", "The rest")] == [["g"]]


def test_turns_that_cancel_out_get_no_commits_once_git_has_committed_everything(desk):
    desk.start(f=text("1"))
    for prompt, words in (("Add x", "1 x"), ("Drop x", "1"), ("Add a", "1 a")):
        desk.turn(desk.claude, prompt, f=text(words))
    desk.repo.commit()
    desk.turn(desk.claude, "Add b", f=text("1 a b"))
    assert [made["subject"] for made in desk.repo.json("commit", "--each-turn")] == ["Add b"]


def test_each_turn_gets_a_commit_and_each_patch_applies_alone_and_in_order(desk):
    desk.start(f=text("1 2 3 4 5 6 7 8"))
    states = [text("1 a 3 4 5 6 7 8"), text("1 a 3 b 5 6 7 8"), text("1 a 3 b 5 c 7 8"), text("1 a 3 b2 5 c 7 8")]
    for number, (agent, state) in enumerate(zip([desk.claude, desk.codex] * 2, states, strict=True), 1):
        desk.turn(agent, f"Step {number}", f=state)
    patches = [desk.repo.run("diff", "--turn", number).stdout for number in (1, 2, 3, 4)]

    def apply(patch, *options):
        subprocess.run(["git", "apply", "--cached", *options], cwd=desk.repo.path, input=patch, check=True)

    for patch in [*patches[:3], desk.repo.run("diff", "--by", "codex").stdout]:
        apply(patch, "--check")
    for patch, state in zip(patches, states, strict=True):
        apply(patch)
        assert desk.git("show", ":f") == state
    desk.git("reset", "-q")
    said = desk.refused("--turn", "4")
    assert "change 2 to f (by codex, turn 2)" in said and "`diffwalker commit 2,4 -m Work`" in said
    assert len(desk.repo.json("commit", "--each-turn")) == 4
    assert desk.subjects()[:4] == ["Step 4", "Step 3", "Step 2", "Step 1"]
    assert [desk.git("show", f"HEAD~{back}:f") for back in (3, 2, 1, 0)] == states
    assert desk.status() == []
    assert desk.repo.run("diff", "--turn", 2).stdout == patches[1]


def test_what_was_staged_stays_staged_also_in_the_same_file(desk):
    desk.start(f=text("1 2 3"))
    desk.repo.edit("b.py", "staged\n")
    desk.repo.edit("f", text("1 2 mine"))
    desk.git("add", "b.py", "f")
    desk.turn(desk.claude, "Edit", f=text("1 a mine"))
    desk.commit("--turn", "1")
    assert desk.git("show", "--name-only", "--format=") == "f\n"
    assert (desk.git("show", "HEAD:f"), desk.git("show", ":f")) == (text("1 a 3"), text("1 a mine"))
    assert desk.status() == ["M  b.py", "M  f"]


def test_a_line_that_is_staged_as_removed_again_stays_so(desk):
    desk.start(f=text("1"))
    desk.repo.edit("f", text("1 a gone"))
    desk.turn(desk.codex, "Remove", f=text("1 a"))
    desk.git("add", "f")
    assert "changed again afterwards, and that is left out: f (change 2, by codex" in desk.commit(1).err
    assert (desk.git("show", "HEAD:f"), desk.git("show", ":f")) == (text("1 a gone"), text("1 a"))


def test_only_what_was_reviewed_goes_in_and_stage_and_dry_run_commit_nothing(desk):
    desk.start(f=text("1"))
    desk.repo.edit("f", text("1 seen"))
    desk.repo.run("mark", "f")
    desk.repo.edit("f", text("1 seen unseen"))
    assert [row["reviewed"] for row in desk.repo.json("diff")] == [False]
    patch = desk.repo.run("commit", "--reviewed", "--dry-run").out
    assert patch == desk.repo.run("diff", "--reviewed").out and patch.endswith(" 1\n+seen\n")
    assert desk.status() == [" M f"]
    assert desk.repo.json("commit", "--reviewed", "--stage") == [{"commit": None, "subject": "", "files": ["f"]}]
    assert (desk.git("show", ":f"), desk.status()) == (text("1 seen"), ["MM f"])
    desk.commit("--reviewed")
    assert (desk.git("show", "HEAD:f"), desk.status()) == (text("1 seen"), [" M f"])


def test_every_kind_of_file_is_stored_as_git_add_would_store_it(desk):
    repo = desk.repo
    repo.git("config", "filter.upper.clean", "tr a-z A-Z")
    repo.write("kept.txt", "committed\r\nwith crlf\r\n")
    repo.commit()
    repo.git("config", "core.autocrlf", "true")
    files = {".gitattributes": "*.up filter=upper\n", "x.up": "one\n", "dos": "1\r\n2\r\n", "image": b"\0old"}
    desk.start(**files, was_file="1\n", moved=text("1 2 3 4 5 6 7 8 9"))
    repo.shell(r"""
        mv moved 'new name'; echo 10 >> 'new name'; rm b.py was_file; mkdir was_file; echo 1 > was_file/inner
        echo 'exit 0' > run.sh; chmod +x run.sh a.py; ln -s a.py link; : > empty; echo 1 > '[é]*'
        printf '3\r\n' >> dos; printf 'more\r\n' >> kept.txt; printf 'a\r\n' > new.txt; echo two >> x.up
        printf '\0new' > image
    """)
    patch = repo.run("commit", "--since", 0, "--dry-run").stdout
    assert b"GIT binary patch" in patch
    desk.commit("--since", 0)
    assert desk.status() == []
    repo.shell("git read-tree HEAD~; git add -A")
    assert desk.git("write-tree") == desk.git("rev-parse", "HEAD^{tree}")
    repo.shell("git read-tree HEAD~")
    options = ["--cached", "--include=image", "--include=link", "--include=run.sh"]
    subprocess.run(["git", "apply", *options], cwd=repo.path, input=patch, check=True)
    assert repo.git("show", ":image") == b"\0new"


def test_a_guess_goes_in_only_on_the_operators_word(desk):
    desk.start()
    desk.claude.send("UserPromptSubmit", prompt="Test")
    desk.claude.writes("a.py", "sure\n")
    desk.claude.runs("make", meanwhile=lambda: desk.repo.edit("NOTES.md", "mine\n"))
    wait_for(lambda: desk.repo.changes()[-1]["attribution_kind"] == "inferred")
    said = desk.refused("--by", "claude")
    assert "NOTES.md" in said and "probably claude" in said and "--guessed include" in said
    assert "NOTES.md: change 2, only probably" in desk.repo.run("diff", "--turn", 1).err
    assert [row["guessed"] for row in desk.repo.json("diff", "--by", "claude")] == [[2], []]
    desk.commit("--by", "claude", "--guessed", "skip")
    assert desk.status() == ["?? NOTES.md"]
    desk.commit("--by", "claude", "--guessed", "include")
    assert desk.status() == []


def test_a_prompt_enters_a_commit_only_through_a_message_that_was_seen(desk, tmp_path):
    desk.start()
    desk.turn(desk.claude, "Fix #12 quietly. The boss must not know.", f="1\n")
    assert "-m" in desk.repo.run("commit", "--turn", 1, expect=1).err
    assert "empty" in desk.repo.run("commit", "--turn", 1, expect=1, env={"GIT_EDITOR": ": >"}).err
    desk.hook("commit-msg", "exit 1")
    editor = {"EDITOR": f'sh -c \'cp "$0" {tmp_path}/seen; sed -i.old /boss/d "$0"\''}
    kept = desk.repo.run("commit", "--turn", 1, expect=1, env=editor).err.partition("kept in ")[2].splitlines()[0]
    assert os.path.getsize(kept) and "Asked: Fix #12 quietly. The boss" in (tmp_path / "seen").read_text()
    desk.hook("commit-msg", "exit 0")
    assert json.loads(desk.repo.run("commit", "--turn", 1, "--json", env=editor).stdout)["files"] == ["f"]
    assert desk.git("log", "-1", "--format=%B").strip() == "Fix #12 quietly"


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_random_edits_of_two_agents_become_two_commits_of_their_own_lines(desk, seed):
    chance, agents = random.Random(seed), {"claude": desk.claude, "codex": desk.codex}
    files = {name: [f"start{number}" for number in range(8)] for name in "fg"}
    desk.start(**{name: text(" ".join(lines)) for name, lines in files.items()})
    for number in range(10):
        who, name = chance.choice(sorted(agents)), chance.choice("fg")
        lines = files[name]
        place = chance.randrange(len(lines))
        replaces = chance.random() < 0.5 and lines[place].startswith(("start", who))
        lines[place : place + replaces] = [f"{who}{number}"]
        desk.turn(agents[who], f"Step {number}", **{name: text(" ".join(lines))})
    for who in chance.sample(sorted(agents), 2):
        desk.commit("--by", who)
        added = re.findall(r"^\+(\w+)$", desk.git("show", "--format="), re.MULTILINE)
        assert added == [line for lines in files.values() for line in lines if line.startswith(who)]
    assert desk.status() == []


def test_a_path_with_a_dot_or_a_slash_in_front_counts_from_the_current_folder(desk):
    desk.start(**{"src/a.py": "1\n"})
    for name in ("a.py", "src/a.py"):
        desk.repo.edit(name, "2\n")
    folder = desk.repo.path / "src"
    assert [row["path"] for row in desk.repo.json("log", "--path", ".", cwd=folder)] == ["src/a.py"]
    assert [row["path"] for row in desk.repo.json("diff", "--path", folder / "a.py", cwd=folder)] == ["src/a.py"]
    assert [row["path"] for row in desk.repo.json("undo", "1-2", "--path", ".", "--dry-run", cwd=folder)] == [
        "src/a.py"
    ]
    assert "outside the workspace" in desk.commit("1-2", "--path", "../..", cwd=folder, expect=2).err
    desk.commit("1-2", "--path", "../a.py", cwd=folder)
    assert desk.status() == [" M src/a.py"]


def test_a_drafted_message_does_not_repeat_a_secret_from_a_file_of_its_turn(desk):
    desk.start()
    key = "q7Zk2LmX9vRt4BnW8cYp3HdF6sJa1GuE"
    desk.turn(desk.claude, f"Use {key}", f="1\n", settings=f'SHOP_API_KEY = "{key}"\n')
    desk.repo.run("commit", "--turn", 1, "--path", "f", "--no-edit")
    assert desk.git("log", "-1", "--format=%B").strip() == "Use [masked]\n\nDone: Use [masked]"


def test_a_commit_must_name_what_it_takes(desk):
    assert "Say what to commit" in desk.commit("--path", "a.py", expect=2).err
