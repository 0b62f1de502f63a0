"""What is kept of a file, whatever its size, encoding or name."""

import codecs
import hashlib
import os

import pytest

from diffwalker.base.settings import MIB, Settings
from diffwalker.content.edits import Edit, line_edits, readable
from diffwalker.files import reading
from diffwalker.files.classify import Classifier
from diffwalker.files.reading import FileReader
from diffwalker.store.journal import Journal
from tests.recorder.marks import linux_only
from tests.recorder.running import ask_journal, body, counts
from tests.support import bodies

ENCODINGS = {
    "bom.py": lambda text: text.encode("utf-8-sig"),
    "le.py": lambda text: codecs.BOM_UTF16_LE + text.encode("utf-16-le"),
    "be.py": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "latin.py": lambda text: text.encode("latin-1"),
    "crlf.py": lambda text: text.replace("\n", "\r\n").encode(),
    "cr.py": lambda text: text.replace("\n", "\r").encode(),
    "MAIN.PY": str.encode,
}
SMALL = Settings(max_blob_bytes=10_000, max_track_bytes=20_000, keep_binary_bytes=0, detect_text=False)


@pytest.mark.parametrize(
    ("name", "content", "file_class", "kept"),
    [
        ("a.py", b"text\n", "source", "stored"),
        ("a.py", b"", "source", "stored"),
        ("a.py", b"x" * 10_000, "source", "stored"),
        ("a.py", b"x" * 10_001, "source", "text"),
        ("a.py", b"x" * 20_000, "source", "text"),
        ("a.json", b"{\0}", "opaque", "binary"),
        ("a.json", b"x" * 8192 + b"\0", "source", "stored"),
        ("a.txt", "wide\n".encode("utf-16"), "source", "stored"),
        ("a.txt", ("😀" * 3000).encode("utf-16"), "source", "text"),
        ("a.txt", codecs.BOM_UTF16_LE + b"\0\xdc\0\0", "opaque", "binary"),
        ("a.unknown", b"text\n", "opaque", "text"),
        ("a.png", b"\x89PNG\0", "opaque", "binary"),
        ("deploy", b"#!/bin/sh\n", "source", "stored"),
        ("installer", b"#!/bin/sh\n\0\0", "opaque", "binary"),
    ],
    ids=lambda value: value if isinstance(value, str) else str(len(value)),
)
def test_name_size_and_first_bytes_decide_the_class(folder, name, content, file_class, kept):
    folder.write(name, content)
    (folder.path / name).chmod(0o640)
    found, stored = FileReader(str(folder.path), Classifier(SMALL)).read(name)
    assert found.version == (hashlib.sha256(content).hexdigest(), len(content), 0o100644, file_class, kept, 0o640)
    assert stored == (content if kept == "stored" else None)


@pytest.mark.parametrize(
    ("settings", "name", "content", "expected"),
    [
        ({}, "rows.csv", b"x" * MIB, ("source", "stored")),
        ({}, "rows.csv", b"x" * (MIB + 1), ("opaque", "stored text")),
        ({}, "a.py", b"x" * (MIB + 1), ("source", "stored")),
        ({}, "a.png", b"\0" * MIB, ("opaque", "stored binary")),
        ({}, "a.png", b"\0" * (MIB + 1), ("opaque", "stored binary")),
        ({"max_blob_bytes": 1}, "a.png", b"\0\0", ("opaque", "binary")),
        ({"source_extensions": ("py",)}, "rows.csv", b"x", ("opaque", "text")),
    ],
    ids=lambda value: str(len(value)) if isinstance(value, bytes) else str(value),
)
def test_content_decides_what_is_text_up_to_a_size(settings, name, content, expected):
    assert Classifier(Settings(**settings)).classify(name, len(content), content) == expected


def test_text_of_any_name_is_counted_and_a_small_binary_is_kept_through_git_clean(repo, watch):
    running = watch(repo)
    files = dict.fromkeys(["n.ipynb", "rows.csv", "Cargo.lock", "main.tscn", "DESCRIPTION"], b"one\n")
    files["logo.png"] = b"\x89PNG\0one\n"
    for name, content in files.items():
        repo.write(name, content)
    running.new_rows()
    repo.git("clean", "-fq")
    deleted = {row["path"]: row for row in running.new_rows()}
    assert {name: body(repo, row["before_version_id"]) for name, row in deleted.items()} == files
    logo = deleted.pop("logo.png")
    assert (logo["class"], counts(logo)) == ("opaque", (None, None))
    assert {(row["class"], counts(row)) for row in deleted.values()} == {("source", (0, 1))}


def test_permissions_are_kept_though_changing_them_makes_no_row(repo, watch):
    (repo.path / "a.py").chmod(0o640)
    running = watch(repo)
    (repo.path / "a.py").chmod(0o600)
    assert running.news() == []
    repo.edit("a.py", "secret\n")
    (repo.path / "a.py").unlink()
    running.settle()
    edited, deleted = ask_journal(repo, Journal.changes)
    assert [edited.before.permissions, edited.after.permissions, deleted.before.permissions] == [0o600] * 3
    assert ask_journal(repo, Journal.baseline)["a.py"].permissions == 0o640


def test_source_names_cover_todays_files_and_follow_the_settings():
    usual = ["x/main.tf", "b.zig", "MAIN.PY", "go.mod", "LICENSE", "Dockerfile.dev", ".env.local", ".gitignore"]
    names = [*usual, "py", "src.py/data", "table.csv", "types.d.foo", "Snakefile"]

    def source(**settings):
        return list(filter(Classifier(Settings(**settings)).has_source_name, names))

    assert source() == usual
    extended = source(source_extensions_extra=("csv", "d.foo"), source_filenames_extra=("snakefile",))
    assert extended == [*usual, "table.csv", "types.d.foo", "Snakefile"]
    assert source(source_extensions=("csv",), source_filenames=("go.mod",)) == ["go.mod", "table.csv"]


def test_a_write_in_the_middle_of_a_reading_tears_it(folder, monkeypatch):
    read_up_to = reading._read_up_to

    def interrupted(descriptor, size):
        folder.write("a.py", "something else entirely\n")
        return read_up_to(descriptor, size)

    monkeypatch.setattr(reading, "_read_up_to", interrupted)
    found, _ = FileReader(str(folder.path), Classifier(SMALL)).read("a.py")
    assert found.torn
    assert found.head.stamp is None


def test_a_file_passes_through_every_class_and_a_huge_one_shows_no_row(repo, watch):
    running = watch(repo, max_blob_bytes=100, max_track_bytes=1000, keep_binary_bytes=0)
    stages = [repo.edit("a.py", content) for content in ("x" * 500, b"\0", "small\n")]
    assert [(row["class"], row["after_body"], counts(row)) for row in stages] == [
        ("source", "text", (None, None)),
        ("opaque", "binary", (None, None)),
        ("source", "stored", (None, None)),
    ]
    running.new_rows()
    notices = running.notices
    repo.write("huge.py", "x" * 2000)
    running.until(lambda: running.notices > notices)
    repo.write("a.py", "x" * 2000)
    running.until(lambda: ask_journal(repo, Journal.info).skipped == 2)
    assert running.news() == []
    assert repo.rows("SELECT path, class FROM file_changes WHERE NOT visible") == [{"path": "a.py", "class": "skipped"}]
    assert repo.rows("SELECT version_id FROM path_heads WHERE class = 'skipped'") == [{"version_id": None}] * 2
    assert repo.edit("a.py", "back\n")["before_version_id"] is None
    assert len(bodies.digests(repo.store)) == 4


def test_resuming_with_other_settings_classifies_anew_without_a_row(repo, watch):
    repo.write("table.csv", "1\n")
    watch(repo, detect_text=False).stop()
    running = watch(repo, source_extensions_extra=("csv",))
    assert running.news() == []
    assert counts(repo.edit("table.csv", "1\n2\n")) == (1, 0)


def test_every_encoding_keeps_its_bytes_and_gives_the_same_lines(repo, watch):
    old, new = "café\nnaïve\nend\n", "café\nnaïveté\nand\nend\n"
    for name, encode in ENCODINGS.items():
        repo.write(name, encode(old))
    running = watch(repo)
    for name, encode in ENCODINGS.items():
        repo.write(name, encode(new))
    rows = repo.changes(at_least=len(ENCODINGS))
    assert running.news() == sorted(f"modified {name}" for name in ENCODINGS)
    for row in rows:
        before, after = body(repo, row["before_version_id"]), body(repo, row["after_version_id"])
        assert (row["class"], counts(row), after) == ("source", (2, 1), ENCODINGS[row["path"]](new))
        assert line_edits([(readable(before), readable(after))]) == [[Edit(1, 2, 1, 3)]]


def test_edits_that_are_hard_to_see_or_hard_to_compare_are_counted(repo, watch):
    numbers = [f"{number}\n" for number in range(20_000)]
    every_second = [line if index % 2 else f"x{line}" for index, line in enumerate(numbers)]
    edits = {
        "n.txt": ("".join(numbers), "".join(every_second), (10_000, 10_000)),
        "line.txt": ("word " * 40_000 + "old", "word " * 40_000 + "new", (1, 1)),
        "endings.txt": ("a\nb\n", "a\r\nb\r\n", (2, 2)),
        "last.txt": ("a\nb\n", "a\nb", (1, 1)),
        "indent.txt": ("a\nb\n", "a\n\tb\n", (1, 1)),
    }
    for name, (old, _, _) in edits.items():
        repo.write(name, old)
    watch(repo)
    for name, (_, new, expected) in edits.items():
        assert counts(repo.edit(name, new)) == expected


@linux_only
@pytest.mark.parametrize("kind", ["repo", "folder"])
def test_awkward_names_and_control_characters_are_journaled_exactly(request, watch, kind):
    workspace = request.getfixturevalue(kind)
    names = [
        "한국어 폴더/파일.md",
        "[id].ts",
        "-n.py",
        '"q".py',
        "new\nline.py",
        ":(top)x.py",
        "back\\slash.py",
        " .py",
    ]
    names.append(os.fsdecode(b"caf\xe9.py"))
    running = watch(workspace)
    for content in ("", "\x1b[2J\u202e\n"):
        for name in names:
            workspace.write(name, "first\n" + content)
        running.settle()
    changes = ask_journal(workspace, Journal.changes)
    assert sorted((change.path, change.added) for change in changes) == sorted((name, 1) for name in names * 2)
    assert body(workspace, changes[-1].after.id) == "first\n\x1b[2J\u202e\n".encode()
    assert running.recorder.health.trouble is None
    running.stop()
    assert watch(workspace).news() == []
