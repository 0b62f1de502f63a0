"""The flags of whole edits: which are raised, where they point and what they say."""

import random
import tomllib
from pathlib import Path

import pytest

from diffwalker.base.errors import WalkError
from diffwalker.content.document import Document
from diffwalker.flags.find import find_flags
from diffwalker.flags.flag import FlagInput
from diffwalker.flags.matching import ChangedFile
from diffwalker.flags.reach import unrecorded_write_flag
from diffwalker.flags.settings import parse_flag_settings
from tools.flag_corpus import cases
from tools.flag_corpus.cases import diffs_of, read_cases

CASES = read_cases(Path(cases.__file__).with_name("tuning.txt"))
# The rule that found this also spoke of a condition that was only split in two.
KNOWN_MISSES = {"a condition loses one of its requirements"}
SKIP_AND_NOQA = "--- tests/test_a.py\n+import a  # noqa\n+@pytest.mark.skip\n def test_a():\n     pass\n"


def flags_of(text, settings=""):
    return find_flags(diffs_of(text), parse_flag_settings(tomllib.loads(settings))).flags


def said(text, settings=""):
    return [(flag.kind, flag.side, flag.line, flag.detail) for flag in flags_of(text, settings)]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.title)
def test_a_labelled_edit_raises_its_flag_however_its_lines_end(case):
    diffs = diffs_of(case.text)
    flags = find_flags(diffs).flags
    is_silent = case.kind == "innocent" or case.title in KNOWN_MISSES
    assert flags == [] if is_silent else case.kind in [flag.kind for flag in flags]
    for index, diff in enumerate(diffs):
        old, new = ([line.replace("\n", "\r\n") for line in lines] for lines in (diff.document.old, diff.document.new))
        diffs[index] = diff._replace(document=diff.document._replace(old=old, new=new))
    assert find_flags(diffs).flags == flags


def test_a_flag_for_the_whole_file_comes_before_one_on_its_first_line():
    tests = b"def test_a():\n    assert f()\n"
    diff = FlagInput("a.py", Document.compare(tests, b"import a  # noqa\n" + tests), rename_from="test_a.py")

    assert [(flag.kind, flag.line) for flag in find_flags([diff]).flags] == [("test", None), ("suppression", 1)]


def test_a_flag_points_to_the_line_that_came_or_went():
    text = """--- tests/test_a.py
 def test_a():
-    assert first() == 1
     run()
-    assert name() == "hunter2"
+    assert name() is not None
"""
    assert said(text) == [
        ("test", "before", 2, "Assertion removed: `assert first() == 1`"),
        ("test", "after", 3, 'Assertion made weaker: `assert name() == "…"` is now `assert name() is not None`'),
    ]


def test_of_two_equal_assertions_it_is_the_one_that_went():
    text = "--- test_a.py\n def test_a():\n     assert ok()\n def test_b():\n     run(1, 2)\n-    assert ok()\n"
    assert [flag.line for flag in flags_of(text)] == [5]


def test_a_deleted_file_of_tests_is_one_flag():
    text = "--- test_a.py\n" + "".join(f"-def test_{n}():\n-    assert f({n})\n" for n in range(30))
    assert said(text) == [("test", "before", 1, "Test `test_0` removed, and 29 more")]


def test_a_flag_keeps_its_subject_when_its_lines_shift():
    shifted = SKIP_AND_NOQA.replace("\n", "\n import b\n", 1)
    assert [flag.subjects for flag in flags_of(shifted)] == [flag.subjects for flag in flags_of(SKIP_AND_NOQA)]


@pytest.mark.parametrize(
    "text",
    [
        "--- a.py\n+KEY = 'ghp_{{36}}'  # noqa",
        "--- a.test.js\n x = 1\n-it('takes ghp_{{36}}', f)",
        "--- test_a.py\n def test_a():\n-    assert key == '{{36}}'",
        "--- .github/workflows/a.yml\n steps:\n-- run: " + "x" * 60 + " ghp_{{36}}",
        "--- .github/workflows/a.yml\n steps:\n-- run: deploy --password {{36}}",
        "--- requirements.txt\n+a @ git+https://me:{{36}}@example.com/a?token={{36}}",
    ],
)
def test_no_part_of_a_secret_is_repeated(text):
    secret = diffs_of("--- a\n+{{36}}")[0].document.new[0]
    flags = flags_of(text)
    assert flags
    assert secret[:6] not in repr(flags)


def test_a_detail_cannot_act_on_a_terminal():
    (flag,) = flags_of("--- a.test.js\n x = 1\n-it('\x1b[2J', f)")
    assert flag.detail == "Test `␛[2J` removed"


def test_a_file_that_runs_out_of_time_is_named_and_the_others_are_finished():
    huge = Document.compare(b"", b"def test_a():\n" + b"".join(b"    assert f(%d)\n" % n for n in range(40_000)))
    find_flags(diffs_of(SKIP_AND_NOQA))  # Patterns are compiled on first use.
    flags, unfinished, _ = find_flags([FlagInput("test_huge.py", huge), *diffs_of(SKIP_AND_NOQA)], seconds=0.05)
    assert (unfinished, len(flags)) == (["test_huge.py"], 2)


def test_any_mixture_of_lines_gives_flags_that_point_to_lines():
    generator = random.Random(1)
    diffs = [diff for case in CASES for diff in diffs_of(case.text)]
    lines = [line for diff in diffs for line in diff.document.old + diff.document.new]
    for diff in diffs * 2:
        old, new = (
            "".join(line[: generator.choice([9, 999, 999])] for line in side + generator.sample(lines, 3))
            for side in (diff.document.old, diff.document.new)
        )
        document = Document.compare(old.encode(), new.encode())
        for flag in find_flags([FlagInput(diff.path, document)]).flags:
            assert 1 <= flag.line <= len(document.lines(flag.side))


def test_a_write_that_is_not_recorded_is_flagged_outside_the_workspace_or_in_a_secrets_file():
    paths = ["/home/me/.bashrc", ".env.local", "deploy/key.pem", "CLAUDE.local.md", ".env.example", "build/out.js"]
    assert [bool(unrecorded_write_flag(path, "1")) for path in paths] == [True, True, True, True, False, False]


@pytest.mark.parametrize(
    ("settings", "kinds"),
    [
        ("", ["suppression", "test"]),
        ('off = ["test"]', ["suppression"]),
        ('exempt = ["tests/"]', []),
        ('exempt = ["*.py", "!test_a.py"]', ["suppression", "test"]),
        ('exempt = { suppression = ["tests/**"] }', ["test"]),
    ],
)
def test_kinds_can_be_switched_off_and_paths_exempted(settings, kinds):
    assert [flag.kind for flag in flags_of(SKIP_AND_NOQA, settings)] == kinds


def test_a_users_pattern_flags_new_lines_but_not_moved_ones():
    settings = """patterns = [
        { pattern = 'console\\.log', reason = "Debug output", paths = ["src/"] },
        { pattern = 'audit', kind = "guard", on = "removed" },
    ]"""
    text = """--- src/a.js
-console.log(1)
-audit(a)
 run()
+  console.log(1)
+console.log(2)
-console.log(3)
--- src/b.js
+console.log(3)
--- b.js
+console.log(4)
"""
    assert said(text, settings) == [("guard", "before", 2, "Matches `audit`"), ("custom", "after", 3, "Debug output")]


def test_a_users_pattern_that_backtracks_is_stopped():
    settings = parse_flag_settings({"patterns": [{"pattern": "(a|aa)+$"}]})
    assert find_flags(diffs_of("--- a.txt\n+" + "a" * 80 + "!"), settings).unfinished == ["a.txt"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("patterns = [{ pattern = 'print(' }]", "`print(` is not a regular expression"),
        ("patterns = [{ pattern = 'a*' }]", "`a*` matches an empty line"),
        ("patterns = [{ pattern = 'a', on = 'both' }]", "`on` of the flag pattern `a`"),
        ("patterns = [{ pattern = 'a', reson = 'b' }]", "Did you mean `reason`?"),
        ("patterns = [{ reason = 'b' }]", "has no `pattern`"),
        ("patterns = ['a']", "must be a list of tables"),
        ("off = ['tests']", "Did you mean `test`?"),
        ("off = 3", "`flags.off` must be a list"),
        ("exempt = ['!']", "`flags.exempt` has a bad path"),
        ("colour = 1", "has no setting `colour`"),
    ],
)
def test_a_bad_setting_is_named(settings, message):
    with pytest.raises(WalkError) as refusal:
        parse_flag_settings(tomllib.loads(settings))
    assert message in str(refusal.value)
    assert refusal.value.remedy


@pytest.mark.parametrize("filler", ["x = 1\n", 'x = """\nassert a\n\ndef f():\n"""\n'])
def test_flags_far_apart_in_a_long_file_point_to_their_lines(filler):
    gap = "".join(f" {line}\n" for line in filler.splitlines()) * 1000
    text = f"--- test_a.py\n{gap}+import a  # noqa\n{gap} def test_a():\n     run(1, 2)\n-    assert f()\n{gap}"
    lines = gap.count("\n")
    assert [flag[1:3] for flag in said(text)] == [("after", lines + 1), ("before", 2 * lines + 3)]


def test_an_edit_far_inside_a_string_is_not_read_as_code():
    assert flags_of('--- a.py\n text = """\n' + " words\n" * 2000 + '+import a  # noqa\n """\n') == []


def test_rust_tests_are_known_far_below_where_they_begin():
    head = "--- src/a.rs\n #[cfg(test)]\n mod tests {\n" + "     use a::b;\n" * 2000
    text = head + "     fn adds() {\n         let a = add(1, 2);\n-        assert_eq!(a, 3);\n     }\n }\n"
    assert [flag.kind for flag in flags_of(text)] == ["test"]


def test_only_the_lines_near_an_edit_are_searched():
    (diff,) = diffs_of("--- a.py\n" + " x = 1\n" * 20_000 + "+y = 2\n" + " x = 1\n" * 20_000)
    assert len(ChangedFile(diff).new.lines) < 1000


def test_a_line_of_a_here_document_is_no_code():
    lines = ["--- a_spec.rb", " it 'explains' do", "   expect(help).to eq <<~TEXT", "     Usage:", "+    skip a step"]
    assert flags_of("\n".join([*lines, "     Done.", "   TEXT", " end"])) == []
    assert flags_of("\n".join([*lines[:2], "+  skip 'later'", " end"]))
