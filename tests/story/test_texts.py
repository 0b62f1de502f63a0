"""Masking secrets, and recognising test commands."""

import pytest

from diffwalker.content.secrets import masked, masked_end, masked_start
from diffwalker.story.commands import hides_result, is_test

RANDOM = "q7Zr2LmX9vKd4TbW"


@pytest.mark.parametrize(
    "text", ["npm_config_user_agent", "task-runner-with-a-long-name-2", "API_KEY=$API_KEY", "git@host:a/b", "ASIA"]
)
def test_ordinary_text_is_left_alone(text):
    assert masked(text) == text


def test_no_cut_leaves_a_part_of_a_secret():
    text = f"{'. ' * 50}DB_PASSWORD={RANDOM} ghp_{RANDOM * 2}{' .' * 50}"

    for most in range(2, len(text)):
        for kept in (masked_start(text, most), masked_end(text, most)):
            assert len(kept) <= most and RANDOM[:3] not in kept and RANDOM[-3:] not in kept


TESTS = [
    "pytest -q",
    "cd web && CI=1 npm run test:unit 2>&1",
    "uv run python -m pytest tests",
    "timeout 60 .venv/bin/pytest",
    "cargo +nightly test",
    "go build ./...",
    "make -j4",
    "make -C lib check",
    "./gradlew test",
    "python manage.py test",
    "(cd a && npx vitest run)",
]
OTHERS = [
    "echo pytest",
    'git commit -m "make test pass; pytest"',
    "pip install pytest",
    "npm install test",
    "pytest --version",
    "make clean",
    "cat tests/test_a.py",
    "grep -r 'open quote",
]


def test_tests_and_builds_are_recognised():
    assert [command for command in TESTS if not is_test(command)] == []
    assert [command for command in [*OTHERS, "cat > a.sh <<'END'\npytest\nEND"] if is_test(command)] == []
    assert is_test("cd a; ./ci fast -v", ["./ci fast"]) and not is_test("./ci slow", ["./ci fast"])


def test_a_comment_ends_with_its_line_and_begins_only_at_a_word():
    for command in ("cd app  # it's there\npytest", "echo ${#FILES} && pytest", "echo 'a # b' && pytest"):
        assert is_test(command), command
    assert not is_test("ls  # then; pytest")
    assert hides_result("pytest  # all of them\necho done")
    assert not hides_result("pytest &&  # all of them\n  echo done")


def test_a_line_that_can_succeed_after_failed_tests_hides_their_result():
    for command in ("pytest 2>&1 | tail", "pytest || true", "pytest; echo done", "pytest\nls"):
        assert hides_result(command), command
    for command in ("ls | wc; pytest 2>&1", "pytest &&\n ruff check", "set -o pipefail; pytest | tail", "pytest;"):
        assert not hides_result(command), command
