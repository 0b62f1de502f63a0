"""A changeset's triage is that of searching all its files together, at the cost of those that changed."""

import hashlib
import random

from diffwalker.flags.find import find_flags
from diffwalker.flags.flag import read_diffs
from diffwalker.flags.noise import NO_ATTRIBUTES, moved_code
from diffwalker.flags.settings import FlagSettings
from diffwalker.flags.triage import Triager
from diffwalker.history.changeset import Delta
from diffwalker.model.changes import REGULAR, Batch, Change, Version

BLOCKS = [
    *(
        f"def step_{n}(items):\n    total_{n} = sum(items)\n    count_{n} = len(items)\n    return {n}\n"
        for n in range(5)
    ),
    *(f"def test_case_{n}():\n    assert parse({n}) == {n}\n    assert render({n})\n" for n in range(4)),
    "value = load()  # type: ignore\n",
    "requests.get(url, verify=False)\n",
]


class Files:
    def __init__(self):
        self.bodies, self.reads = {}, []

    def read(self, version):
        self.reads.append(self.bodies[version])
        return self.bodies[version]

    def delta(self, path, *texts):
        versions = []
        for body in map(str.encode, texts):
            versions.append(Version(hashlib.sha256(body).hexdigest(), len(body), REGULAR, "source", "stored"))
            self.bodies[versions[-1]] = body
        return Delta.of(Change(1, Batch(1, 0, 0, "fs_watch"), path, "modified", "source", *versions))


def test_it_finds_what_one_search_of_all_files_finds():
    choice, files = random.Random(1), Files()
    triager, deltas, moves, flags = Triager(files.read, FlagSettings()), {}, 0, 0
    for _ in range(60):
        path = choice.choice(["a.py", "b.py", "c.py", "test_a.py", "test_b.py"])
        deltas[path] = files.delta(path, *("".join(choice.sample(BLOCKS, choice.randint(1, 3))) for _ in range(2)))
        listed = list(deltas.values())
        found, diffs = triager.triage(listed, (), NO_ATTRIBUTES), read_diffs(listed, files.read)
        assert found.flags == find_flags(diffs, seconds=60).flags
        assert found.noise.moves == moved_code(diffs)
        moves, flags = moves + len(found.noise.moves), flags + len(found.flags)
    assert moves and flags


def test_a_save_has_only_its_own_file_read():
    files = Files()
    triager = Triager(files.read, FlagSettings())
    others = [files.delta(f"{number}.py", "x = 0\n", f"x = {number}\n") for number in range(1, 20)]
    triager.triage([*others, files.delta("a.py", "a = 0\n", "a = 1\n")], (), NO_ATTRIBUTES)
    files.reads.clear()
    triager.triage([*others, files.delta("a.py", "a = 0\n", "a = 2\n")], (), NO_ATTRIBUTES)
    assert files.reads == [b"a = 0\n", b"a = 2\n"]
