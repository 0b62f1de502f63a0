"""A plain command line means to us what it means to typer."""

import functools

import pytest
import typer
from typer.testing import CliRunner

from diffwalker.cli.history import diff, log, show
from diffwalker.cli.plain import plain_arguments


def by_typer(command, words):
    app, called = typer.Typer(), {}
    app.command()(functools.wraps(command)(lambda **arguments: called.update(arguments)))
    assert CliRunner().invoke(app, words).exit_code == 0
    return called


@pytest.mark.parametrize(
    ("command", "line"), [(log, "-f --by codex --after 3 --json"), (show, "--before 12"), (diff, "3,5 --path --stat")]
)
def test_plain_words_are_read_as_typer_reads_them(command, line):
    found, expected = plain_arguments(command, line.split()), by_typer(command, line.split())
    assert found == {name: value for name, value in expected.items() if value}


@pytest.mark.parametrize("line", ["", "0", "x", "1 2", "1 --help", "1 --json=1", "-1", "1 --bef"])
def test_anything_else_is_left_to_typer(line):
    assert plain_arguments(show, line.split()) is None
