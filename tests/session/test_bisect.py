"""`export` and `bisect`: the workspace as it stood, somewhere else."""

import json

import pytest

from tests.undo.played import files_in


def play(workspace, *scripts):
    """Each script becomes one batch of a stopped session."""
    for script in scripts:
        workspace.shell(script)
        workspace.start("--resume")


def test_export_writes_the_files_as_they_stood(folder, tmp_path):
    folder.start()
    baseline = files_in(folder.path)
    play(folder, r"mkdir d; mv a.py d; chmod +x b.py; ln -s b.py link; printf '\0' > k; chmod 600 k")
    then, seq = files_in(folder.path), len(folder.changes())
    play(folder, "rm -r d k; echo later > b.py")
    for name, options, files in (("0", ["--at", 0], baseline), ("1", ["--at", seq], then), ("2", [], None)):
        folder.run("export", tmp_path / name, *options)
        assert files_in(tmp_path / name) == (files or files_in(folder.path))
    assert (tmp_path / "1/k").stat().st_mode & 0o777 == 0o600
    assert "not empty" in folder.refused("export", tmp_path / "1") and "inside" in folder.refused("export", "copy")
    assert "no change 99" in folder.refused("export", tmp_path / "3", "--at", 99)


def test_export_takes_an_unstored_file_from_the_workspace_or_names_it(folder, tmp_path, monkeypatch):
    monkeypatch.setenv("TALKING_STICK_WATCH_KEEP_BINARY_BYTES", "0")
    folder.write("large.bin", b"\0" * 1_100_000)
    folder.start()
    folder.run("export", tmp_path / "same")
    assert files_in(tmp_path / "same") == files_in(folder.path)
    play(folder, "echo more >> large.bin")
    assert "large.bin is missing" in folder.refused("export", tmp_path / "earlier", "--at", 0)
    assert sorted(files_in(tmp_path / "earlier")) == ["a.py", "b.py"]


@pytest.fixture
def broken(repo):
    """Change 3, in the middle of a batch, breaks `a.py`. The check needs an ignored folder."""
    repo.write(".gitignore", "tools/\n")
    repo.write("tools/check", "echo ran >> tools/log; ! grep bug a.py\n")
    repo.start()
    play(repo, "echo 1 > n", "echo 2 > 0; echo bug >> a.py; echo 3 > z", "echo 4 > n", "echo 5 > n")
    return repo


def test_bisect_finds_the_change_within_its_batch_and_leaves_the_workspace_alone(broken):
    before = files_in(broken.path)
    found = json.loads(broken.run("bisect", "--json", "--", "sh", "tools/check").out)
    assert (found["seq"], found["path"], found["suspects"], found["batch"]) == (3, "a.py", [3], [2, 3, 4])
    assert found["runs"] <= 6 and files_in(broken.path) == before and len(broken.changes()) == 6


def test_skipped_states_leave_several_suspects(broken):
    done = broken.run("bisect", "--", "test -e 0 -a ! -e z && exit 125; sh tools/check")
    assert "Change 4 is the first bad one" in done.out and "any of 2, 3, 4" in done.out and "skip" in done.err


def test_both_ends_are_checked_first_and_a_hang_is_a_failure(broken):
    assert "does not reproduce the failure" in broken.refused("bisect", "--", "true")
    assert "could not be started" in broken.refused("bisect", "--", "no-such-program")
    refusal = broken.refused("bisect", "--", "echo no good; false")
    assert "does not pass on a copy of the start" in refusal and "no good" in refusal
    done = broken.run("bisect", "--good", 2, "--bad", 3, "--timeout", 1, "--", "sh tools/check || sleep 60")
    assert "Change 3 is" in done.out and "took over 1 s" in done.err
    broken.run("bisect", "--good", 4, "--bad", 2, "--", "true", expect=2)


@pytest.mark.parametrize("harm", ["echo x >> {}/b.py", "rm {}/n", "touch {}/new", "echo x >> {}/tools/check"])
def test_a_command_that_alters_the_workspace_stops_the_search(broken, harm):
    refusal = broken.refused("bisect", "--", f"{harm.format(broken.path)}; sh tools/check")
    assert "The workspace itself changed" in refusal and harm.partition("{}/")[2] in refusal and "Run 2" not in refusal


def test_linked_files_that_the_command_alters_are_named(broken):
    done = broken.run("bisect", "--link-ignored", "--", "sh", "tools/check")
    assert "Change 3 is" in done.out and "changed in the workspace meanwhile: tools/log" in done.err
