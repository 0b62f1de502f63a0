"""The search for what was removed or weakened, and the flags for whole tests and CI steps.

Such a flag would be untrue of code that was only rewritten, so we first look for what took its place. The same holds
in `assertions.py`, `cases.py` and `guards.py`, which judge the rest of what this search finds.
"""

from collections.abc import Iterator

from diffwalker.content.secrets import masked
from diffwalker.flags import assertions, cases, guards
from diffwalker.flags import removed_rules as rules
from diffwalker.flags.flag import Flag, FlagInput, subject
from diffwalker.flags.matching import (
    MOVED_LIKENESS,
    REWRITTEN_LIKENESS,
    ChangedFile,
    Difference,
    Match,
    as_quote,
    name_in,
)
from diffwalker.flags.rule import Rules
from diffwalker.flags.source import LONGEST_STATEMENT, Source, language_of, tokens

RULES = Rules(
    *rules.TESTS,
    *rules.ASSERTIONS,
    *rules.BRANCHES,
    *rules.GUARDS,
    *rules.CI_STEPS,
    *rules.CI_COMMANDS,
    *rules.SCRIPT_COMMANDS,
    *rules.CASES,
    *rules.ROWS,
    *rules.GO_CONDITIONS,
    *rules.RERAISES,
)


def find_removals(file: ChangedFile) -> Difference:
    old, new = file.old, file.new
    # An edit that opens a comment changes the meaning of lines that may be far below it.
    reaches_far = any(old.code[edit.old_end] != new.code[edit.new_end] for edit in file.edits)
    margin = len(old.lines) if reaches_far else LONGEST_STATEMENT
    return file.difference(list(_matches(file, old, margin)), list(_matches(file, new, margin)))


def removal_flags(file: ChangedFile, own: Difference, everywhere: Difference) -> Iterator[Flag]:
    # Old lines that already have a flag: the assertions of a removed test need none of their own.
    covered: set[int] = set()
    for match in own.lost_of(rules.TESTS + rules.CI_STEPS):
        file.check_time()
        if match.line not in covered and not _was_rewritten(file, match, own, everywhere):
            covered.update(match.lines)
            yield file.flag(match, match.rule.reason.format(as_quote(masked(match.name))))
    for match in own.lost_of(rules.CI_COMMANDS):
        if match.line not in covered and not file.in_place_of(match, own.gained):
            yield file.flag(match, match.rule.reason.format(match.name))
    for match in own.lost_of(rules.SCRIPT_COMMANDS):
        is_replaced = file.in_place_of(match, own.gained_of(rules.SCRIPT_COMMANDS))
        if file.new.lines and not is_replaced:
            yield file.flag(match, match.rule.reason.format(match.name))
    yield from assertions.assertion_flags(file, own, everywhere, covered)
    yield from cases.case_flags(file, own, everywhere, covered)
    yield from assertions.go_condition_flags(file, own)
    yield from guards.handler_flags(file, own)
    yield from guards.guard_flags(file, own, everywhere)


def renamed_tests_flag(diff: FlagInput) -> Flag | None:
    """A flag for tests that were renamed to where no test runner looks, such as `test_a.py.bak`."""

    def holds_tests(path: str) -> bool:
        source = Source(path, diff.document.new, language_of(path))
        return any(rule.reads(source) and rule.regex.search(source.view(rule.view)) for rule in rules.TESTS)

    if diff.rename_from is None or not holds_tests(diff.rename_from) or holds_tests(diff.path):
        return None
    detail = f"Tests renamed from {diff.rename_from}, to a name that is not a test file's"
    return Flag("test", diff.path, "after", None, detail, subject("test", diff.rename_from))


def _matches(file: ChangedFile, source: Source, margin: int) -> Iterator[Match]:
    """The matches near the edits. The sort of rule decides which lines a match takes in, and what its key is."""
    for rule, line, found in file.find(RULES, source, margin, margin):
        name = name_in(found).strip("`")
        if rule in rules.ROWS and not cases.is_in_table(source, line):
            continue
        if rule in rules.RERAISES and guards.handler_of(source, line) is None:
            continue
        lines = cases.row_lines(source, line) if rule in rules.ROWS else source.statement(line)
        key = tokens(source.part("uncommented", lines))
        if rule in rules.TESTS or rule in rules.CI_COMMANDS:
            lines, key = source.block(line), tokens(name)
        elif rule in rules.SCRIPT_COMMANDS:
            lines, key = range(line, line + 1), tokens(name)
        elif rule in rules.CI_STEPS:
            lines = source.block(line)
            key = tokens(source.part("uncommented", lines))
        elif rule in rules.BRANCHES:
            lines = range(line, max(lines.stop, source.block(line).stop))
            if not guards.is_guard(source, lines):
                continue
        yield Match(rule, source, line, lines, name, (rule.reason, key))


def _was_rewritten(file: ChangedFile, match: Match, own: Difference, everywhere: Difference) -> bool:
    """Whether a test or a step is still there, under another name or in another place."""
    in_place = file.in_place_of(match, own.gained_of((match.rule,)))
    if match.rule in rules.CI_STEPS and any(new.name == match.name for new in everywhere.gained_of(rules.CI_STEPS)):
        return True
    if in_place and (match.rule in rules.CI_STEPS or file.survives(match.lines)):
        return True
    return own.has_gained_like(match, REWRITTEN_LIKENESS) or everywhere.has_gained_like(match, MOVED_LIKENESS)
