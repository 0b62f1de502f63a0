"""Flags for code that no longer stops at a problem: a guard that is gone, or a handler that no longer raises.

A guard is a check that raises or returns early, or a call, decorator or middleware that is known to make one.
"""

import re
from collections.abc import Iterator

from diffwalker.flags import removed_rules as rules
from diffwalker.flags.flag import Flag
from diffwalker.flags.matching import MOVED_LIKENESS, ChangedFile, Difference, Match, words_of
from diffwalker.flags.source import Source, tokens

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


def guard_flags(file: ChangedFile, own: Difference, everywhere: Difference) -> Iterator[Flag]:
    for match in own.lost_of(rules.BRANCHES + rules.GUARDS):
        file.check_time()
        if detail := _guard_detail(file, match, own, everywhere):
            yield file.flag(match, detail)


def is_guard(source: Source, branch: range) -> bool:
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


def handler_flags(file: ChangedFile, own: Difference) -> Iterator[Flag]:
    for match in own.lost_of(rules.RERAISES):
        file.check_time()
        if _handler_stopped_raising(file, match):
            yield file.flag(match, match.rule.reason.format(match.quote()))


def handler_of(source: Source, line: int) -> int | None:
    """The `except`, `catch` or `rescue` that a line stands right under."""
    parent = source.parent(line)
    return parent if parent is not None and _HANDLER.match(source.code[parent]) else None


def _handler_stopped_raising(file: ChangedFile, match: Match) -> bool:
    handler = handler_of(file.old, match.line)
    if handler is None:
        return False
    for line in file.successor(range(handler, handler + 1)):
        if line < len(file.new.lines) and _HANDLER.match(file.new.code[line]):
            return not _PASSES_ON.search(file.new.part("code", file.new.block(line)))
    return False
