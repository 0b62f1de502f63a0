"""Flags for what was removed or weakened: tests and their cases, CI steps, guards, and handlers that raised.

Such a flag would be untrue of code that was only rewritten, so we first look for what took its place. A guard is a
check that raises or returns early, or a call, decorator or middleware that is known to make one.
"""

import re
from collections.abc import Collection, Iterator

from diffwalker.content.secrets import masked
from diffwalker.flags import assertions
from diffwalker.flags import removed_rules as rules
from diffwalker.flags.flag import Flag, FlagInput, subject
from diffwalker.flags.matching import (
    MOVED_LIKENESS,
    REWRITTEN_LIKENESS,
    ChangedFile,
    Difference,
    Match,
    Rules,
    as_quote,
    name_in,
    words_of,
)
from diffwalker.flags.source import LONGEST_STATEMENT, Source, family_of, tokens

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

_LONGEST_TABLE = 300
_TABLE = re.compile(rules.TABLES)

_LONGEST_GUARD = 12
_EXIT = re.compile(rf"\b({rules.EXITS})\b")
_REFUSAL = re.compile(rf"\b({rules.REFUSALS})\b")
_CONDITION = re.compile(r"\b(if|unless|match|switch|case|when|try|while|for)\b|\?|&&|\|\|")
_CALL = re.compile(r"\b\w+(?=!?\()")
_CHECKING = re.compile(r"(?i)check|valid|verif|ensure|assert|requir|auth|guard|parse|try|must|err|ok_or")
_HANDLER = re.compile(r"(\} *)?(except|catch|rescue)\b")
_PASSES_ON = re.compile(rf"(?i)\b({rules.REFUSALS}|reject|next|callback|cb)\b|throw|raise|\breturn .{{0,200}}\w\(")
_ALTERNATIVES = re.compile(r"\|\||\bor\b")
_KEYWORDS = words_of("if unless not is none nil null err self this return raise and or let else then")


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
    yield from _case_flags(file, own, everywhere, covered)
    yield from assertions.go_condition_flags(file, own)
    yield from _handler_flags(file, own)
    yield from _guard_flags(file, own, everywhere)


def renamed_tests_flag(diff: FlagInput) -> Flag | None:
    """A flag for tests that were renamed to where no test runner looks, such as `test_a.py.bak`."""

    def holds_tests(path: str) -> bool:
        source = Source(path, diff.document.new, family_of(path))
        return any(rule.reads(source) and rule.regex.search(source.view(rule.view)) for rule in rules.TESTS)

    if diff.rename_from is None or not holds_tests(diff.rename_from) or holds_tests(diff.path):
        return None
    detail = f"Tests renamed from {diff.rename_from}, to a name that is not a test file's"
    return Flag("test", diff.path, "after", None, detail, subject("test", diff.rename_from))


def _matches(file: ChangedFile, source: Source, margin: int) -> Iterator[Match]:
    """The matches near the edits. The sort of rule decides which lines a match takes in, and what its key is."""
    for rule, line, found in file.find(RULES, source, margin, margin):
        name = name_in(found).strip("`")
        if rule in rules.ROWS and not _is_in_table(source, line):
            continue
        if rule in rules.RERAISES and _handler_of(source, line) is None:
            continue
        lines = _row_lines(source, line) if rule in rules.ROWS else source.statement(line)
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
            if not _is_guard(source, lines):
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


def _case_flags(file: ChangedFile, own: Difference, everywhere: Difference, covered: Collection[int]) -> Iterator[Flag]:
    """Flags for the cases that are gone, except on the old lines that another flag has `covered`."""
    for match in own.lost_of(rules.CASES + rules.ROWS):
        file.check_time()
        if match.line not in covered and _is_case_gone(file, match, everywhere):
            yield file.flag(match, match.rule.reason.format(_quote_case(match)))


def _is_in_table(source: Source, line: int) -> bool:
    """Whether a line begins a row. `Source` counts no line that begins with a brace, so this goes by indentation."""
    if not source.part("code", range(line, line + 1)).strip().endswith((",", "{", "(", "[", ")", "]", "}", '"')):
        return False
    above = _line_above(source, line)
    if above is None or not source.code[above].endswith(("[", "{", "(")):
        return False
    if source.code[above] in ("[", "return Stream.of("):
        above = _line_above(source, above)
    return above is not None and bool(_TABLE.search(source.code[above]))


def _row_lines(source: Source, line: int) -> range:
    """A row's first line, and those indented under it."""
    stop = line + 1
    while stop < min(len(source.lines), line + LONGEST_STATEMENT) and source.indent(stop) > source.indent(line):
        stop += 1
    return range(line, stop)


def _line_above(source: Source, line: int) -> int | None:
    """The nearest line of code above that is indented less."""
    depth = source.indent(line)
    nearby = range(line - 1, max(line - _LONGEST_TABLE, -1), -1)
    return next((index for index in nearby if source.code[index] and source.indent(index) < depth), None)


def _is_case_gone(file: ChangedFile, match: Match, everywhere: Difference) -> bool:
    """Whether no code took its place, in a table that is still there."""
    edits = file.edits_at(file.old, match.lines)
    removed = set(file.edited_lines(file.old, edits))
    if any(line not in removed and tokens(file.old.code[line]) for line in match.lines):
        return False
    if not edits or not file.new.lines or file.edited_code(file.new, edits).strip():
        return False
    if match.rule in rules.ROWS and _line_above(file.old, match.line) in file.span(file.old, edits[0]):
        return False
    return not everywhere.has_gained_like(match, MOVED_LIKENESS)


def _quote_case(match: Match) -> str:
    code = " ".join(match.source.part("code", match.lines).split())
    return as_quote(code.replace('" "', '"…"').rstrip(","))


def _guard_flags(file: ChangedFile, own: Difference, everywhere: Difference) -> Iterator[Flag]:
    for match in own.lost_of(rules.BRANCHES + rules.GUARDS):
        file.check_time()
        if detail := _guard_detail(file, match, own, everywhere):
            yield file.flag(match, detail)


def _is_guard(source: Source, branch: range) -> bool:
    """Whether a branch is short and itself raises or returns, rather than something further inside it."""
    if len(branch) > _LONGEST_GUARD:
        return False
    own_lines = (*source.statement(branch.start), *source.children(branch.start))
    return any(_EXIT.search(source.code[line]) for line in own_lines)


def _guard_detail(file: ChangedFile, match: Match, own: Difference, everywhere: Difference) -> str | None:
    """What a flag should say about a lost guard. None if its function is gone, or may still make the check."""
    old, new = file.old, file.new
    function = old.function(match.line)
    if not new.lines or not file.survives(function):
        return None
    if file.is_commented_out(match):
        return f"Check commented out: `{match.quote()}`"
    if in_place := file.in_place_of(match, own.gained_of(rules.BRANCHES + rules.GUARDS)):
        if len(in_place) == 1 and _alternatives(in_place[0]) < _alternatives(match):
            return f"Check made narrower: `{match.quote()}` is now `{in_place[0].quote()}`"
        return None
    head = file.successor(function).start
    if any(abs(gained.line - head) <= 1 for gained in own.gained_of(rules.GUARDS)):
        return None  # The function has gained a decorator that checks.
    edits = file.edits_at(old, function)
    added = file.edited_code(new, edits)
    if everywhere.has_gained_like(match, MOVED_LIKENESS) or _REFUSAL.search(added):
        return None
    place = file.new_line(match)
    if place < len(new.lines) and new.lines[place].strip() == old.lines[match.line].strip():
        # The condition is as it was, so only what the branch does has changed.
        stops = _EXIT.search(new.part("code", new.block(place)))
        refused = _REFUSAL.search(old.part("code", match.lines))
        return f"Check no longer raises: `{match.quote()}`" if refused and not stops else None
    condition = words_of(old.part(match.rule.view, old.statement(match.line))) - _KEYWORDS
    is_asked_again = _CONDITION.search(added) and condition & words_of(added)
    # With nothing but keywords, it is `if err != nil`, which goes when the call above it goes.
    if not condition or is_asked_again or _is_delegated(file, match, condition):
        return None
    return match.rule.reason.format(match.quote())


def _is_delegated(file: ChangedFile, match: Match, condition: frozenset[str]) -> bool:
    """Whether a new call in its place may well do the checking, in code that we do not see."""
    old, new = file.old, file.new
    edits = file.edits_at(old, match.lines)
    removed = file.edited_code(old, edits)
    added = file.edited_code(new, edits)
    new_calls = set(_CALL.findall(added)) - set(_CALL.findall(removed))
    if _REFUSAL.search(old.part("code", match.lines)):
        is_mostly_passed_on = 2 * len(condition & words_of(added)) >= len(condition)
        return any(is_mostly_passed_on or _CHECKING.search(call) for call in new_calls)
    # There are many more ways to do without an early return.
    return bool(new_calls or _CONDITION.search(added))


def _alternatives(match: Match) -> set[tuple[str, ...]]:
    """The conditions of a guard that are joined by `or`."""
    head = match.source.part("uncommented", match.source.statement(match.line))
    condition = _EXIT.split(head.strip().removeprefix("if"))[0].rstrip(" :{")
    return {tokens(part) for part in _ALTERNATIVES.split(condition)}


def _handler_flags(file: ChangedFile, own: Difference) -> Iterator[Flag]:
    for match in own.lost_of(rules.RERAISES):
        file.check_time()
        if _handler_stopped_raising(file, match):
            yield file.flag(match, match.rule.reason.format(match.quote()))


def _handler_of(source: Source, line: int) -> int | None:
    """The `except`, `catch` or `rescue` that a line stands right under."""
    parent = source.parent(line)
    return parent if parent is not None and _HANDLER.match(source.code[parent]) else None


def _handler_stopped_raising(file: ChangedFile, match: Match) -> bool:
    handler = _handler_of(file.old, match.line)
    if handler is None:
        return False
    for line in file.successor(range(handler, handler + 1)):
        if line < len(file.new.lines) and _HANDLER.match(file.new.code[line]):
            return not _PASSES_ON.search(file.new.part("code", file.new.block(line)))
    return False
