"""Two hooked agents, an operator who saves at random moments, and git: nobody gets or loses another's line."""

import itertools
import os
import random
import threading
import time
from collections import Counter

import pytest

from diffwalker.store.journal import Journal
from tests.recorder.hooked import Hooked, shell
from tests.recorder.marks import linux_only
from tests.recorder.running import ask_journal, body

EFFORT = int(os.environ.get("DIFFWALKER_TEST_EFFORT", "1"))
FILES = ("f0.txt", "f1.txt", "f2.txt")
# `{line}` is appended to `{file}`. The last two cannot be read from their text.
SHELL_EDITS = (
    "echo {line} >> {file}",
    "cat >> {file} <<END\n{line}\nEND",
    "sed -i '$a {line}' {file}",
    "echo {line} | tee -a {file}; sleep 0.1",
    "sleep 0.1; echo {line} > new-{line}.txt",
    "python3 -c \"open('{file}', 'a').write('{line}\\n')\"",
    "sh .git/append {line} {file}",
    "sh .git/append {line} new-{line}.txt",
)
GIT_COMMANDS = (
    "git add -A; git commit -m Work",
    "git add -A; git commit -m Work; git rebase upstream || git rebase --abort",
    "git add -A; git commit -m Work; git merge --no-edit upstream",
    "git add -A; git commit -m Work; git checkout upstream; sleep 0.1; git checkout main",
    "git rebase --autostash upstream",
    "git stash; sleep 0.1; git stash pop",
)


class Play:
    """Every line that anybody writes starts with their name, and is written once."""

    def __init__(self, repo, running, seed):
        self.repo, self.running, self.random = repo, running, random.Random(seed)
        self.agents = {name: Hooked(repo, name) for name in ("one", "two")}
        self.numbers = itertools.count()
        self.shell_lines = set()
        self.git_is_idle = threading.Lock()  # A save in the middle of a git command would break git, not us.

    def line(self, author):
        return f"{author}-{next(self.numbers)}"

    def operator(self, chance, done):
        while not done.wait(chance.uniform(0, 0.3)):
            line = self.line("operator")
            with self.git_is_idle:
                self.repo.shell(f"echo {line} >> {chance.choice([*FILES, f'{line}.txt'])}")

    def step(self):
        name = self.random.choice(list(self.agents))
        agent, line, file = self.agents[name], self.line(name), self.random.choice(FILES)
        kind = self.random.choice(["prompt", "edit", "shell", "shell", "shell", "read", "git"])
        self.running.call(self.running.recorder.record_pending())  # As its hook would ask.
        if kind == "prompt":
            agent.prompt()
        elif kind == "edit":
            agent.append(file, f"{line}\n")
        elif kind == "shell":
            self.shell_lines.add(line)
            agent.run(self.random.choice(SHELL_EDITS).format(line=line, file=file))
        elif kind == "read":
            agent.run(f"grep -c x {file}; sh .git/test {file}")
        else:
            upstream = self.line("upstream")
            change = f"sed -i '1i {upstream}' {file}; echo {upstream} > {upstream}.txt"
            shell(self.repo, f"cd ../upstream; {change}; git add -A; git commit -m Up; git branch -f upstream")
            with self.git_is_idle:
                agent.run(self.random.choice(GIT_COMMANDS))
        time.sleep(self.random.choice([0, 0.05]))


def lines(repo, version):
    return set(body(repo, version.id).decode().split()) if version else set()


def lines_on_disk(repo):
    return {line for path in repo.path.glob("*.txt") for line in path.read_text().split()}


@pytest.mark.slow
@linux_only
@pytest.mark.parametrize("seed", range(2 * EFFORT))
def test_no_line_is_credited_to_or_undone_as_anybody_but_its_writer(repo, watch, seed):
    for name in FILES:
        repo.write(name, "".join(f"base-{name}-{number}\n" for number in range(8)))
    repo.write(".git/append", 'echo "$1" >> "$2"\n')
    repo.write(".git/test", "sleep 0.2\n")
    repo.commit()
    repo.git("branch", "upstream")
    repo.git("worktree", "add", "--detach", "../upstream")
    running = watch(repo)
    play, done = Play(repo, running, seed), threading.Event()
    operator = threading.Thread(target=play.operator, args=(random.Random(-seed), done))
    for agent in play.agents.values():
        agent.prompt()
    operator.start()
    try:
        for _ in range(40):
            play.step()
    finally:
        done.set()
        operator.join()
    running.settle()
    running.call(running.recorder.catch_up())

    names = {agent.id: name for name, agent in play.agents.items()}
    seen, kinds = set(), Counter()
    for change in ask_journal(repo, Journal.changes):
        added, author = lines(repo, change.after) - lines(repo, change.before), change.attribution
        if author.agent and not author.is_guess:
            assert {line.partition("-")[0] for line in added} <= {names[author.agent]}, change
        for line in added - seen:
            # A save that is committed and checked out away before it is read is first seen when git brings it back.
            assert author.is_git == line.startswith("upstream") or line.startswith("operator"), (line, change)
            kinds[author.kind] += line in play.shell_lines
        seen |= added
    print(f"Shell edits: {dict(+kinds)}")
    assert kinds["hook"] > 0

    for name, agent in play.agents.items():
        others = {line for line in lines_on_disk(repo) if not line.startswith(name)}
        done = repo.run("undo", "--by", agent.id, "--guessed", "skip", "--partial", expect=None)
        assert done.returncode in (0, 1) and others <= lines_on_disk(repo), done.out + done.err
