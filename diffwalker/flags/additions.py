"""Flags for text that was added: skips, suppressions, placeholders and secrets."""

import re
from collections.abc import Iterator

from diffwalker.content import secrets
from diffwalker.content.edits import Edit
from diffwalker.flags import added_rules
from diffwalker.flags.flag import Flag
from diffwalker.flags.matching import ChangedFile, Difference, Match, Rule, Rules, name_in, words_of
from diffwalker.flags.source import Source, tokens

HIDDEN_RULES = Rules(*added_rules.HIDDEN)
RULES = Rules(*added_rules.SKIPS, *added_rules.TEST, *added_rules.SUPPRESSION, *added_rules.GUARD, *added_rules.STUB)

_SECRET = Rule("secret", "{} added", "", "", ())
_CONTEXT_LINES = 6  # A pattern of several lines may have only one of them changed.
_MOVED_LIKENESS = 0.8
_EMPTY_COLLECTION = re.compile(r"\b(of|new|default|[eE]mpty\w*|list|dict|\w+Of)\(\)|<\w*>\(\)")
_FUNCTION_HEAD = re.compile(r"\(|^def ")
_CONDITIONAL_SKIP = re.compile(r"(?i)(skip|\b)(if|unless)\b|Disabled\w|should_panic|cfg_attr")


def find_secrets(file: ChangedFile) -> Difference:
    hidden = _find(file, HIDDEN_RULES)
    found = file.difference(list(_secrets(file, file.old)), list(_secrets(file, file.new)))
    return Difference(hidden.lost + found.lost, hidden.gained + found.gained)


def _secrets(file: ChangedFile, source: Source) -> Iterator[Match]:
    for start, end in file.around_edits(source, _CONTEXT_LINES):
        file.check_time()
        for secret in secrets.find_secrets(source.text[start:end]):
            line = source.line_at(start + secret.start)
            if secret.certainty >= (secrets.KNOWN if source.is_test(line) else secrets.LIKELY):
                # A private key may go on past the lines that were searched, so it is known by its beginning.
                key = "".join(re.findall(r"\w", secret.value))[:200]
                yield Match(_SECRET, source, line, range(line, line + 1), secret.name, key)


def find_additions(file: ChangedFile) -> Difference:
    return _find(file, RULES)


def secret_flags(file: ChangedFile, own: Difference, _: Difference) -> Iterator[Flag]:
    return (file.flag(match, match.rule.reason.format(match.name)) for match in own.gained)


def addition_flags(file: ChangedFile, own: Difference, everywhere: Difference) -> Iterator[Flag]:
    lost = list(own.lost)
    for match in own.gained:
        file.check_time()
        edits = file.edits_at(file.new, match.lines)
        if not edits or not _replaces_enough(file, match, edits):
            continue
        if match.rule in added_rules.SKIPS and _is_condition_of_new_test(file, match, edits):
            continue
        if earlier := _earlier_form(file, match, edits, lost):
            lost.remove(earlier)
        elif match.rule.kind == "test" or not _was_elsewhere(match, everywhere.lost):
            yield file.flag(match, match.rule.reason.format(match.name))


def _find(file: ChangedFile, rules: Rules) -> Difference:
    sides = []
    for source in (file.old, file.new):
        matches = []
        for rule, line, found in file.find(rules, source, _CONTEXT_LINES, 0):
            lines = range(source.line_at(found.start()), source.line_at(found.end() - 1) + 1)
            key = tokens(found[0] if rule.kind == "secret" else _with_target(source, lines))
            matches.append(Match(rule, source, line, lines, name_in(found), (rule.reason, key)))
        sides.append(matches)
    return file.difference(*sides)


def _with_target(source: Source, lines: range) -> str:
    """The text of some lines. For an annotation or a whole-line comment, also the line below, which it is about."""
    if source.lines[lines.start].lstrip().startswith(("@", "#", "[", "/")):
        lines = range(lines.start, source.statement(lines.start).stop + 1)
    return source.part("uncommented", lines)


def _earlier_form(file: ChangedFile, match: Match, edits: list[Edit], lost: list[Match]) -> Match | None:
    """The same rule's match in the lines that these replaced: then the line was edited, and nothing is new."""
    for old in lost:
        if old.rule is match.rule:
            old_edits = file.edits_at(file.old, old.lines)
            if abs(file.new_line(old) - match.line) <= 1 or not set(edits).isdisjoint(old_edits):
                return old
    return None


def _was_elsewhere(match: Match, lost: list[Match]) -> bool:
    return any(old.name == match.name and old.likeness(match) >= _MOVED_LIKENESS for old in lost)


def _is_condition_of_new_test(file: ChangedFile, match: Match, edits: list[Edit]) -> bool:
    """Whether a skip is conditional and its test is new. A new test that needs, say, Linux takes nothing away."""
    new = file.new
    if new.code[match.line].startswith(("@", "#", "[")):
        test, is_conditional = new.statement(match.line).stop, bool(_CONDITIONAL_SKIP.search(match.name))
    else:
        test = new.function(match.line).start
        is_conditional = bool(_CONDITIONAL_SKIP.search(new.code[match.line])) or new.is_in_branch(match.line)
    return is_conditional and any(test in file.span(new, edit) for edit in edits)


def _replaces_enough(file: ChangedFile, match: Match, edits: list[Edit]) -> bool:
    """Whether the edits removed what the rule's `instead_of` or `replaces` asks for."""
    if match.rule.instead_of:
        return _replaces_pattern(file, match, edits, match.rule.instead_of[0])
    if match.rule.replaces == "anything":
        return True
    old, new = file.old, file.new
    removed = [old.code[line] for line in file.edited_lines(old, edits) if tokens(old.code[line])]
    added = [new.code[line] for line in file.edited_lines(new, edits) if tokens(new.code[line])]
    if match.rule.replaces == "its second line":
        keyword = tokens(new.code[match.lines.start])[0]
        return new.code[match.lines.start + 1] in removed and keyword not in tokens(" ".join(removed))
    if match.rule.replaces == "code":
        is_much_shorter = len(added) <= 1 or len(removed) >= 2 * len(added)
        is_still_in_file = set(removed) <= set(new.code)
        return is_much_shorter and not is_still_in_file
    did_work = len(removed) > 1 or "(" in _EMPTY_COLLECTION.sub("", "".join(removed))
    return did_work and len(added) == 1 and _is_whole_body(new, match.line)


def _replaces_pattern(file: ChangedFile, match: Match, edits: list[Edit], pattern: str) -> bool:
    """Whether the edits rewrote much the same code, and left fewer matches of a pattern in it."""
    before, after = file.edited_code(file.old, edits), file.edited_code(file.new, edits)
    is_same_code = len(match.words & words_of(before)) >= 2 or len(match.lines) > 1
    regex = re.compile(pattern, re.MULTILINE)
    return is_same_code and len(regex.findall(before)) > len(regex.findall(after))


def _is_whole_body(source: Source, line: int) -> bool:
    """Whether a line is the only code in a function."""
    function = source.function(line)
    body = [each for each in function[1:] if tokens(source.code[each])]
    return body == [line] and bool(_FUNCTION_HEAD.search(source.code[function.start]))
