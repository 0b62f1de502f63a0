"""A recorded repository in which two agents work."""

import pytest

from tests.agents.players import Agent


class Desk:
    """A repository, its two agents, and what git says of it."""

    def __init__(self, repo):
        self.repo = repo
        self.claude, self.codex = Agent("claude", repo), Agent("codex", repo, "session-2")

    def start(self, **files):
        for name, content in files.items():
            self.repo.write(name, content)
        self.repo.commit()
        self.repo.watch(quiet_window_ms=20)
        return self

    def turn(self, agent, prompt, **files):
        agent.send("UserPromptSubmit", prompt=prompt)
        for name, content in files.items():
            agent.writes(name, content)
        agent.answers(f"Done: {prompt}")

    def hook(self, name, script):
        self.repo.write(f".git/hooks/{name}", f"#!/bin/sh\n{script}\n").chmod(0o755)

    def git(self, *arguments):
        return self.repo.git(*arguments).decode()

    def status(self):
        return self.git("status", "--porcelain").splitlines()

    def subjects(self):
        return self.git("log", "--format=%s").splitlines()

    def commit(self, *arguments, **options):
        return self.repo.run("commit", *arguments, "-m", "Work", **options)

    def refused(self, *arguments, **options):
        """What a commit says as it leaves HEAD and the index as they were."""
        before = self.git("log", "--all", "--format=%H %s"), self.git("ls-files", "--stage")
        said = self.commit(*arguments, expect=1, **options).err
        assert (self.git("log", "--all", "--format=%H %s"), self.git("ls-files", "--stage")) == before
        return said


@pytest.fixture
def desk(repo):
    repo.git("config", "user.name", "Operator")
    repo.git("config", "user.email", "operator@example.invalid")
    return Desk(repo)
