"""Flags for the settings of linters and test runners: lists that gain or lose an entry, and limits that fall.

In an example, «a→b» stands for `a` before the edit and `b` after it.
"""

import re
from collections.abc import Iterator

from diffwalker.content.secrets import masked
from diffwalker.flags.flag import Flag
from diffwalker.flags.matching import ChangedFile, Difference, Match, Rule, Rules, as_quote, name_in
from diffwalker.flags.source import LONGEST_STATEMENT, Source

_LINTERS = (
    r"ruff|flake8|pylint|mypy|pyright|bandit|pycodestyle|golangci|rubocop|eslint|biome|oxlint|shellcheck|detekt"
    r"|tsconfig|staticcheck|deny\.toml|audit\.toml"
)
_RUNNERS = r"pytest|jest|vitest|playwright|mocha|karma"
_GAINS = "`{entry}` added to `{name}`"
_KEY = r"^[ \t]*+['\"]?(?P<name>{})['\"]? ?[=:]"

# fmt: off
# A pattern matches a list's name. Its entries follow, on that line or on those under it.
IGNORED = (
    Rule("suppression", _GAINS, "config javascript",
         _KEY.format(r"(lint\.)?(extend[-_])?(ignores?|ignorePatterns|disabled?|disable_error_code|skips|[eE]xclude"
                     r"|per[-_]file[-_]ignores|skip-(dirs|files)|exclude-(dirs|files))"),
         ('ruff.toml: ignore = ["E501"«→, "F821"»]', ".golangci.yml: disable:\n  - lll«→\n  - errcheck»",
          "setup.cfg: [flake8]\nextend-ignore = E203«→,F401»"),
         view="uncommented", within=_LINTERS),
    Rule("suppression", "`{entry}` ignored for `{name}`", "config", r"^['\"](?P<name>[^'\"\n]{1,200})['\"] ?=",
         ('ruff.toml: [lint.per-file-ignores]\n"a.py" = ["E501"«→, "F821"»]',),
         view="uncommented", within="per-file-ignores"),
    Rule("suppression", _GAINS, "config", r"<(?P<name>NoWarn|WarningsNotAsErrors)>",
         ("a.csproj: <NoWarn>CS1591«→;CS8602»</NoWarn>",), view="uncommented"),
    Rule("suppression", "`{entry}` left out of the checks", "config", r"\A",
         (".eslintignore: dist«→\nsrc/pay.js»",), view="uncommented", within=r"\.(eslint|semgrep|trivy)ignore "),
    Rule("suppression", _GAINS, "config", _KEY.format("omit"),
         ('.coveragerc: omit =\n  a.py«→\n  b.py»',), view="uncommented", within="coverage"),
    Rule("test", _GAINS, "config javascript",
         _KEY.format("exclude|testIgnore|testPathIgnorePatterns|norecursedirs"),
         ("vitest.config.ts: exclude: ['dist'«→, 'pay.test.ts'»],",), view="uncommented", within=_RUNNERS),
)
ENABLED = (
    Rule("suppression", "`{entry}` removed from `{name}`", "config", _KEY.format(r"(extend-)?select|enable"),
         (".golangci.yml: enable:\n  - lll«\n  - errcheck→»",), view="uncommented", within=_LINTERS),
)
# A pattern matches a least share of covered code, and its `value`.
MINIMUMS = (
    Rule("suppression", "`{name}` lowered from {old} to {new}", "config ci shell ruby",
         r"\b(?P<name>fail[-_]under|minimum_coverage)[ =:]{1,3}(?P<value>\d{1,3}(\.\d{1,4})?)",
         ("a.toml: fail_under = «90→60»",), view="uncommented"),
    Rule("suppression", "Least coverage of {name} lowered from {old} to {new}", "config javascript",
         r"\b(?P<name>branches|lines|functions|statements)\"?: (?P<value>\d{1,3})",
         ("jest.config.js: lines: «90→60»,",), view="uncommented", within=r"jest|vitest|nyc|package\.json"),
)
# fmt: on

RULES = Rules(*IGNORED, *ENABLED, *MINIMUMS)

_ENTRY = re.compile(r"[\w*@./][\w*@./-]*")
_LIST_END = re.compile(r"</|\Z")
_NO_ENTRIES = {"true", "false", "NoWarn", "WarningsNotAsErrors"}
# No check is lost by leaving out what was built or installed.
_NOT_SOURCE = re.compile(r"(?i)node_modules|venv|\b(dist|build|coverage|target|vendor|out)\b")


def find_settings(file: ChangedFile) -> Difference:
    if not file.old.lines:  # Settings that are new loosen nothing.
        return Difference([], [])
    return file.difference(list(_matches(file, file.old)), list(_matches(file, file.new)))


def setting_flags(file: ChangedFile, own: Difference, _: Difference) -> Iterator[Flag]:
    for match in own.gained:
        file.check_time()
        name, entry = _name_and_value(match)
        if match.rule in IGNORED and not _NOT_SOURCE.search(entry):
            yield file.flag(match, match.rule.reason.format(name=name, entry=entry))
        elif match.rule in MINIMUMS:
            earlier = [_name_and_value(old)[1] for old in own.lost if old.rule is match.rule and old.name == match.name]
            if len(earlier) == 1 and float(entry) < float(earlier[0]):
                yield file.flag(match, match.rule.reason.format(name=name, old=earlier[0], new=entry))
    # A list that also gained an entry may have had one renamed, or replaced by a wider one.
    if file.new.lines and not own.gained_of(ENABLED):
        for match in own.lost_of(ENABLED):
            name, entry = _name_and_value(match)
            yield file.flag(match, match.rule.reason.format(name=name, entry=entry))


def _name_and_value(match: Match) -> tuple[str, str]:
    """The name and the value of a setting, safe to show."""
    return as_quote(masked(match.name)), as_quote(masked(match.value))


def _matches(file: ChangedFile, source: Source) -> Iterator[Match]:
    for rule, line, found in file.find(RULES, source, LONGEST_STATEMENT, LONGEST_STATEMENT):
        name = name_in(found)
        if rule in MINIMUMS:
            yield Match(rule, source, line, range(line, line + 1), name, (name, found["value"]), found["value"])
            continue
        text = source.view(rule.view)
        # A rule that matches no name is for a file that is one list, such as `.eslintignore`.
        stop = source.starts[_end_of_list(source, line)] if found[0] else len(text)
        if end := _LIST_END.search(text, found.end(), stop):
            stop = end.start()
        for entry in _ENTRY.finditer(text, found.end(), stop):
            file.check_time()
            at = source.line_at(entry.start())
            if entry[0] not in _NO_ENTRIES:
                yield Match(rule, source, at, range(at, at + 1), name, (name, entry[0]), entry[0])


def _end_of_list(source: Source, line: int) -> int:
    """The line after a list that begins on `line`."""
    stop = source.block(line).stop
    # YAML may have a list's items at the indentation of its name.
    indent = source.lines[line][: source.indent(line)]
    while stop < len(source.lines) and source.lines[stop].startswith(f"{indent}- "):
        stop += 1
    return stop
