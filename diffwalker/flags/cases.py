"""Flags for test cases that were removed: rows of a table of cases, and annotations such as `[InlineData]`."""

import re
from collections.abc import Collection, Iterator

from diffwalker.flags import removed_rules as rules
from diffwalker.flags.flag import Flag
from diffwalker.flags.matching import MOVED_LIKENESS, ChangedFile, Difference, Match, as_quote
from diffwalker.flags.source import LONGEST_STATEMENT, Source, tokens

_LONGEST_TABLE = 300
_TABLE = re.compile(rules.TABLES)


def case_flags(file: ChangedFile, own: Difference, everywhere: Difference, covered: Collection[int]) -> Iterator[Flag]:
    """Flags for the cases that are gone, except on the old lines that another flag has `covered`."""
    for match in own.lost_of(rules.CASES + rules.ROWS):
        file.check_time()
        if match.line not in covered and _is_case_gone(file, match, everywhere):
            yield file.flag(match, match.rule.reason.format(_quote_case(match)))


def is_in_table(source: Source, line: int) -> bool:
    """Whether a line begins a row. `Source` counts no line that begins with a brace, so this goes by indentation."""
    if not source.part("code", range(line, line + 1)).strip().endswith((",", "{", "(", "[", ")", "]", "}", '"')):
        return False
    above = _line_above(source, line)
    if above is None or not source.code[above].endswith(("[", "{", "(")):
        return False
    if source.code[above] in ("[", "return Stream.of("):
        above = _line_above(source, above)
    return above is not None and bool(_TABLE.search(source.code[above]))


def row_lines(source: Source, line: int) -> range:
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
