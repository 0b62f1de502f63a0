"""Bringing a store's projection up to date, and reading it with git."""

import subprocess

from diffwalker.recorder.projection import Projection, catch_up
from tests.recorder.running import ask_journal


def project(workspace):
    store = workspace.store
    ask_journal(workspace, lambda journal: catch_up(Projection(store.projection, journal.blobs), journal, verify=True))


def git(workspace, *arguments, stdin=b""):
    """Nothing, if the projection is missing or broken."""
    command = ["git", f"--git-dir={workspace.store.projection}", *arguments]
    done = subprocess.run(command, input=stdin, capture_output=True)
    return b"" if done.returncode else done.stdout


def history(workspace):
    """Each commit's tree and subject, oldest first."""
    return git(workspace, "log", "--reverse", "--format=%T %s", "main").decode().splitlines()


def tree_of(workspace, commit="main"):
    entries = [line.split(b"\t", 1) for line in git(workspace, "ls-tree", "-rz", commit).split(b"\0")[:-1]]
    objects = git(workspace, "cat-file", "--batch", stdin=b"".join(info.split()[2] + b"\n" for info, _ in entries))
    tree = {}
    for _, name in entries:
        header, _, objects = objects.partition(b"\n")
        size = int(header.split()[2])
        tree[name.decode()], objects = objects[:size], objects[size + 1 :]
    return tree
