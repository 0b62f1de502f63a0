"""Telling whether a shell command runs tests or a build, and whether its exit status is theirs. Pure."""

import os
import re
import shlex
from collections.abc import Sequence
from itertools import takewhile

_RUNNERS = "pytest py.test unittest tox nox jest vitest mocha rspec phpunit pest ctest bats tsc ninja"
_SUBCOMMANDS = {
    "npm pnpm yarn bun deno": "test t build check",
    "cargo": "test nextest build check",
    "go dotnet swift zig bazel mix dart flutter stack cabal": "test build",
    "mvn mvnw": "test verify package",
    "gradle gradlew": "test check build",
    "make just task": "test tests check build all",
    "rake rails playwright manage.py meson hatch": "test",
    "cmake": "--build",
    "node": "--test",
}
# Words that may come before the program that matters.
_LAUNCHERS = re.compile(r"time|nice|env|timeout|sudo|uvx?|poetry|pdm|pipenv|npx|bunx|bundle|exec|run|python[\d.]*")
_ARGUMENT_OF_LAUNCHER = re.compile(r"\w+=.*|-.*|[\d.]+[smh]?", re.DOTALL)
# Redirections with an `&`, which would be taken for an operator.
_REDIRECTION = re.compile(r"\d*>&\d*-?|&>")
# Its second group is the rest of its first line. The lines below are data.
_HERE_DOCUMENT = re.compile(r"""(?ms)<<-?\s*['"]?(\w+)['"]?([^\n]*)\n.*?(^\s*\1$|\Z)""")
# Its group is quoted or escaped text, in which a `#` begins no comment.
_QUOTED_OR_COMMENT = re.compile(r"""('[^']*'|"(?:\\[\s\S]|[^"\\])*"|\\.)|(?:^|[ \t]+|(?<=[\n;&|(]))#.*""")


def is_test(command: str, configured: Sequence[str] = ()) -> bool:
    """Whether a command line runs a known test or build tool, or starts one of its parts as a `configured` one does."""
    return any(_runs_tests(words, configured) for words, _ in _parts(command))


def tests_in(command: str, configured: Sequence[str] = ()) -> str:
    """The part of a line that runs tests, from the program's name on. If none does, it is the whole line."""
    for words, _ in _parts(command):
        if _runs_tests(words, configured):
            while len(words) > 1 and _runs_tests(words[1:], configured):
                words = words[1:]
            program, *arguments = words
            return " ".join([os.path.basename(program), *takewhile(lambda word: word[:1] != ">", arguments)])
    return command


def hides_result(command: str, configured: Sequence[str] = ()) -> bool:
    """Whether the line can succeed although its tests fail, as `pytest | tail` does."""
    parts = _parts(command)
    first = next((index for index, (words, _) in enumerate(parts) if _runs_tests(words, configured)), len(parts))
    harmless = {"&&", "(", ")", "|", "|&"} if "pipefail" in command else {"&&", "(", ")"}
    return any(not harmless.issuperset(operators) for _, operators in parts[first:-1])


def _parts(command: str) -> list[tuple[list[str], list[str]]]:
    """The simple commands of a line, each as its words and the operators that follow it."""
    line = _REDIRECTION.sub(" >", command.replace("\\\n", " "))
    line = _HERE_DOCUMENT.sub(r"\2", line)
    line = _QUOTED_OR_COMMENT.sub(r"\1", line)
    lexer = shlex.shlex(line, posix=True, punctuation_chars="&|;()\n")
    lexer.whitespace, lexer.whitespace_split = " \t\r", True
    lexer.commenters = ""  # It would take a `#` inside a word for a comment, and drop a comment's newline.
    parts: list[tuple[list[str], list[str]]] = []
    try:
        for token in lexer:
            if token and not token.strip("&|;()\n"):
                if parts:
                    # A line may be broken after `&&`.
                    parts[-1][1].extend(re.findall(r"&&|\|[|&]?|[;&()\n]", re.sub(r"(?<=[&|])\n+", "", token)))
            elif parts and not parts[-1][1]:
                parts[-1][0].append(token)
            else:
                parts.append(([token], []))
    except ValueError:
        pass  # An open quote, as where a long command was cut. What came before it still counts.
    return parts


def _runs_tests(words: list[str], configured: Sequence[str]) -> bool:
    for start, word in enumerate(words):
        if any(words[start : start + len(each.split())] == each.split() for each in configured):
            return True
        program = os.path.basename(word)
        if not (_LAUNCHERS.fullmatch(program) or _ARGUMENT_OF_LAUNCHER.fullmatch(word)):
            return _is_known(program, words[start + 1 :])
    return False


def _is_known(program: str, arguments: list[str]) -> bool:
    if {"--version", "--help", "--collect-only"}.intersection(arguments):
        return False
    plain = [word for word in arguments if not word.startswith(("-", ">"))]
    if program in _RUNNERS.split() or (program == "make" and not plain):
        return True
    wanted = next((names.split() for programs, names in _SUBCOMMANDS.items() if program in programs.split()), [])
    if program in ("npm", "pnpm", "yarn", "bun") and plain[:1] != ["run"]:
        arguments = plain[:1]  # `npm install test` runs none.
    return any(re.split(r"(?<=\w)[:-]", word)[0] in wanted for word in arguments)
