"""Large files: kept unless git holds them, and at a bounded cost."""

import os

from diffwalker.store.journal import Journal
from tests.recorder.running import ask_journal, body
from tests.support import bodies

MIB = 1024 * 1024


def image(size=2 * MIB):
    return b"\0" + os.urandom(size)


def kept(workspace):
    return {path: version.stored for path, version in ask_journal(workspace, Journal.baseline).items()}


def test_a_large_file_is_kept_unless_git_holds_it(repo, watch):
    repo.write("tracked.png", image())
    repo.write("edited.png", image())
    repo.commit()
    files = {"edited.png": image(), "untracked.png": image(), "table.csv": b"1,2\n" * MIB}
    for name, content in files.items():
        repo.write(name, content)
    watch(repo)
    baseline = ask_journal(repo, Journal.baseline)
    assert {name: body(repo, baseline[name].id) for name in files} == files
    assert not baseline["tracked.png"].stored and not baseline["table.csv"].has_lines


def test_keep_binary_bytes_of_0_keeps_none(repo, watch):
    repo.write("untracked.png", image())
    repo.write("table.csv", b"1,2\n" * MIB)
    watch(repo, keep_binary_bytes=0)
    assert kept(repo) == {"a.py": True, "b.py": True, "untracked.png": False, "table.csv": False}


def test_large_files_leave_half_the_store_for_source(repo, watch):
    for name in ("1.png", "2.png", "3.png"):
        repo.write(name, image())
    watch(repo, max_store_bytes=10 * MIB)
    assert sum(stored for name, stored in kept(repo).items() if name.endswith(".png")) == 2


def test_a_large_file_that_keeps_changing_keeps_its_first_and_last_versions(repo, watch):
    contents = [image(MIB + 1) for _ in range(9)]
    repo.write("data.db", contents[0])
    running = watch(repo)
    for content in contents[1:]:
        repo.edit("data.db", content)

    def befores():
        return [change.before for change in ask_journal(repo, Journal.changes)]

    running.until(lambda: [version.stored for version in befores()] == [True, *[False] * 5, True, True])
    assert [body(repo, version.id) for version in befores() if version.stored] == [contents[0], *contents[6:8]]
    running.until(lambda: len(bodies.digests(repo.store)) == 2 + 4)
    assert repo.store.size() < 8 * MIB
