"""Which paths a typed filter and `--path` admit."""

import pytest

from diffwalker.history.filters import Filter

PATHS = ["src/a.py", "src/test_a.py", "docs/my notes.md", "@types/b.ts", "latest.py", "test/c.py"]


@pytest.mark.parametrize(
    ("typed", "admitted"),
    [
        ("src docs", PATHS[:3]),
        ("*.py !test_ !test/", ["src/a.py", "latest.py"]),
        ("!*.py !DOCS", ["@types/b.ts"]),
        ('"my notes" "@types" @codex', PATHS[2:4]),
        ('!"my notes" !*.py', ["@types/b.ts"]),
        ("! @", PATHS),
    ],
)
def test_any_word_admits_and_any_exclusion_wins(typed, admitted):
    wanted = Filter.typed(typed)
    assert [path for path in PATHS if wanted.admits_path(path)] == admitted
    assert Filter.typed(wanted.text) == wanted
    assert bool(wanted) == (admitted != PATHS)


def test_the_path_option_is_one_pattern_whatever_it_holds():
    assert Filter("docs/my notes.md").admits_path("docs/my notes.md")
    assert [path for path in ["!a", "b", "x!a"] if Filter("!a").admits_path(path)] == ["!a"]


def test_a_filter_finds_either_spelling_of_an_accent_and_an_agent_in_any_case():
    assert Filter.typed("caf\u00e9").admits_path("docs/cafe\u0301.md")
    assert Filter("cafe\u0301.*").admits_path("caf\u00e9.md")
    assert Filter.typed("@Claude").admits_agent("claude:1a2b")
    assert Filter(agent="me").admits_agent("human:Me")
