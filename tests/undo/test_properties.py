"""Random histories on real files."""

import os
import random
import shutil
import subprocess
from contextlib import suppress

import pytest

from diffwalker.content.merge import ConflictError, merge_texts
from diffwalker.history.selection import Selection
from tests.undo.played import Played
from tests.undo.story import by, numbered

NAMES = ["a", "b", "c", "a/a", "a/b", "b/c/a", "é ü\n", "-x"]


def meddle(root, rng):
    """One thing that a shell command might do. Many are impossible at the time, and do nothing."""
    one, other = (root / rng.choice(NAMES) for _ in range(2))
    if any(folder.is_symlink() for path in (one, other) for folder in path.parents):
        return
    action = rng.choice(["write", "write", "edit", "edit", "binary", "delete", "move", "move", "mode", "link"])
    with suppress(OSError):
        if action in ("delete", "link") or one.is_symlink():
            shutil.rmtree(one) if one.is_dir() and not one.is_symlink() else one.unlink()
        one.parent.mkdir(parents=True, exist_ok=True)
        if action == "write":
            one.write_text(numbered(rng.randrange(30)))
        elif action == "binary":
            one.write_bytes(b"\0" + rng.randbytes(3))
        elif action == "edit":
            lines = one.read_bytes().splitlines(keepends=True)
            start = rng.randint(0, len(lines))
            lines[start : start + rng.randrange(2)] = [b"edit %d\n" % rng.randrange(99)]
            one.write_bytes(b"".join(lines))
        elif action == "move":
            other.parent.mkdir(parents=True, exist_ok=True)
            one.rename(other)
        elif action == "mode" and one.is_file():
            one.chmod(one.stat().st_mode ^ 0o111)
        elif action == "link":
            one.symlink_to(rng.choice(["nowhere", "elsewhere"]))
    for folder, _, _ in os.walk(root, topdown=False):
        if folder != str(root) and not os.listdir(folder):
            os.rmdir(folder)


def history(folder, seed):
    """Returns the folder, its files after each batch by the batch's last change, and the source of chance."""
    rng = random.Random(seed)
    played = Played(folder, **{"a/a": numbered(30), "a/b": numbered(9), "c": numbered(20)})
    trees = {0: played.files()}
    for _ in range(12):
        for _ in range(rng.randint(1, 3)):
            meddle(played.root, rng)
        played.record(by(rng.choice(["claude:a", "codex:b"])))
        trees[len(played.changes)] = played.files()
    return played, trees, rng


SEEDS = range(25)


@pytest.mark.parametrize("seed", SEEDS)
def test_undoing_all_since_a_change_gives_the_recorded_tree(tmp_path, seed):
    played, trees, rng = history(tmp_path, seed)
    for seq in rng.sample(sorted(trees), min(3, len(trees))):
        assert played.undo(Selection(since=seq)) == {}
        assert played.files() == trees[seq]


@pytest.mark.parametrize("seed", SEEDS)
def test_undo_then_redo_is_the_identity(tmp_path, seed):
    played, trees, rng = history(tmp_path, seed)
    before = played.files()
    some = Selection.of_changes(rng.sample(range(1, len(played.changes) + 1), len(played.changes) // 2 + 1))
    for target in (
        Selection(agent=played.changes[0].attribution.agent),
        some,
        Selection(since=rng.choice(list(trees))),
    ):
        played.undo(target)
        played.redo()
        assert played.files() == before


@pytest.mark.parametrize("seed", range(10))
def test_undoing_one_of_two_agents_gives_what_the_other_would_have_made_alone(tmp_path, seed):
    rng = random.Random(seed)
    owners = [rng.choice(["claude", "codex"]) for _ in range(5)] + ["claude", "codex"]
    original = [[f"part {part} line {line}\n" for line in range(4)] for part in range(len(owners))]
    parts = [list(part) for part in original]

    def joined(parts):
        return "".join("".join(part) + numbered(4).replace("line", f"gap {index}") for index, part in enumerate(parts))

    played = Played(tmp_path, f=joined(parts))
    for index in [*(rng.randrange(len(owners)) for _ in range(8)), 5, 6]:
        start = rng.randint(0, len(parts[index]))
        parts[index][start : start + rng.randrange(3)] = [f"{rng.random()}\n" for _ in range(rng.randint(1, 3))]
        played.write("f", joined(parts), by(f"{owners[index]}:1"))
    assert played.undo(Selection(agent="claude")) == {}
    alone = [new if owner == "codex" else old for owner, old, new in zip(owners, original, parts, strict=True)]
    assert played.text("f") == joined(alone)


def test_a_merge_is_the_one_that_git_makes(tmp_path):
    rng = random.Random(0)

    def some(count):
        return [rng.choice(["\n", "}\n", f"{rng.random()}\n", f"{rng.random()}\n"]) for _ in range(count)]

    clean = 0
    for _ in range(60):
        texts = {name: lines.copy() for lines in [some(30)] for name in ("present", "base", "wanted")}
        for name in ("present", "wanted"):
            start = rng.randrange(30)
            texts[name][start : start + rng.randrange(3)] = some(rng.randrange(3))
        bodies = {name: "".join(lines).encode() for name, lines in texts.items()}
        for name, body in bodies.items():
            (tmp_path / name).write_bytes(body)
        git = subprocess.run(["git", "merge-file", "--stdout", *texts], cwd=tmp_path, capture_output=True)
        if git.returncode:
            with pytest.raises(ConflictError):
                merge_texts(**bodies)
        else:
            clean += 1
            assert merge_texts(**bodies) == git.stdout
    assert 30 < clean < 60
