"""Finding the flags of a set of changed files. It reads nothing but what it is given, and it blocks."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import groupby
from typing import NamedTuple

from diffwalker.base.scheduler import give_way
from diffwalker.base.text import visible
from diffwalker.content.edits import readable
from diffwalker.content.secrets import masked
from diffwalker.content.tokens import tokens_of
from diffwalker.flags import additions, dependencies, loosened, removals
from diffwalker.flags.broken import syntax_flag
from diffwalker.flags.flag import Flag, FlagInput
from diffwalker.flags.matching import BUDGET_SECONDS, ChangedFile, Difference, Match, Rule, remove_pairs
from diffwalker.flags.noise import fold_kind
from diffwalker.flags.reach import reach_flag
from diffwalker.flags.settings import FlagSettings, UserPattern
from diffwalker.flags.source import LONGEST_LINE, Source, tokens
from diffwalker.model.changes import Side

_LINE_SECONDS = 0.1  # For one of the user's patterns on one line.
_MOST_ALIKE = 3  # Flags of one sort that are listed for one edit. A deleted file can have hundreds.
_LARGEST_PARSED_BYTES = 100_000
_DEFAULTS = FlagSettings()


class FlagResults(NamedTuple):
    """The result of a search of some files."""

    flags: list[Flag]  # In the order of the files, and of the lines in each.
    unfinished: list[str]  # The paths that ran out of time, and may have more flags.
    has_matches: bool  # Whether any match came or went. Files with none bear on no other file's flags.


class _Search(NamedTuple):
    """One search for flags, in two steps.

    `find` gives the matches that one file lost and gained. Those that only moved between files are then taken out.
    `judge` turns the rest into flags: it is given the file's own difference, and the sum of all files' differences.
    """

    find: Callable[[ChangedFile], Difference]
    judge: Callable[[ChangedFile, Difference, Difference], Iterable[Flag]]
    reads_generated_files: bool = False


# The most urgent come first, in case time runs out.
_SEARCHES = (
    _Search(additions.find_secrets, additions.secret_flags, reads_generated_files=True),
    _Search(dependencies.find_dependencies, dependencies.dependency_flags),
    _Search(additions.find_additions, additions.addition_flags),
    _Search(removals.find_removals, removals.removal_flags),
    _Search(loosened.find_settings, loosened.setting_flags),
)


def find_flags(
    diffs: Sequence[FlagInput], settings: FlagSettings = _DEFAULTS, seconds: float = BUDGET_SECONDS
) -> FlagResults:
    """The flags of some changed files, each of which gets so many `seconds` of processor time.

    Give it a whole batch or changeset, so that code moved between its files raises nothing.
    """
    flags: dict[ChangedFile, list[Flag]] = {}
    for diff in diffs:
        give_way()
        flags[ChangedFile(diff, seconds, whole=dependencies.is_manifest(diff.path))] = []
    edited = [file for file in flags if file.edits and not file.diff.is_format_only]
    written_by_hand = dict.fromkeys(file for file in edited if fold_kind(file.diff) is None)
    has_matches = False
    for search in _SEARCHES + tuple(_user_search(pattern) for pattern in settings.patterns):
        differences = {}
        for file in edited if search.reads_generated_files else written_by_hand:
            with file.timed():
                file.check_time()
                differences[file] = search.find(file)
        has_matches |= any(each.lost or each.gained for each in differences.values())
        everywhere = _without_moves(list(differences.values()))
        for file, difference in differences.items():
            if difference.lost or difference.gained:
                with file.timed():
                    flags[file].extend(search.judge(file, difference, everywhere))
    result: list[Flag] = []
    for file, found in flags.items():
        found = _outside_strings(file, found)
        found += filter(None, [reach_flag(file.diff), removals.renamed_tests_flag(file.diff)])
        found += filter(None, [syntax_flag(file.diff)] if file in written_by_hand else [])
        result += _tidied(file, [flag for flag in dict.fromkeys(found) if settings.allows(flag.kind, flag.path)])
    return FlagResults(result, [file.path for file in flags if file.ran_out], has_matches)


def _user_search(pattern: UserPattern) -> _Search:
    rule = Rule(pattern.kind, pattern.reason, "", pattern.regex.pattern, ())

    def matches(file: ChangedFile, source: Source) -> Iterator[Match]:
        for line in file.edited_lines(source, file.edits):
            file.check_time()
            text = source.lines[line][:LONGEST_LINE]
            if pattern.regex.search(text, timeout=_LINE_SECONDS, concurrent=True):
                yield Match(rule, source, line, range(line, line + 1), "", (rule.pattern, tokens(text)))

    def find(file: ChangedFile) -> Difference:
        if pattern.paths is not None and not pattern.paths.match_file(file.path):
            return Difference([], [])
        return file.difference(list(matches(file, file.old)), list(matches(file, file.new)))

    def judge(file: ChangedFile, own: Difference, _: Difference) -> list[Flag]:
        return [file.flag(match, rule.reason) for match in (own.lost if pattern.on_removed_lines else own.gained)]

    return _Search(find, judge, reads_generated_files=True)


def _without_moves(differences: list[Difference]) -> Difference:
    """Takes what moved between files out of each difference, and returns the sum of what is left."""
    remove_pairs(differences, lambda match: match.key)
    return Difference(
        [match for difference in differences for match in difference.lost],
        [match for difference in differences for match in difference.gained],
    )


def _outside_strings(file: ChangedFile, flags: list[Flag]) -> list[Flag]:
    """Without the flags on lines that only look like code. The rules' own patterns miss here-documents and the like."""

    @cache
    def inside(side: Side) -> set[int]:
        body = readable("".join(file.diff.document.lines(side)).encode(errors="replace"))
        found = tokens_of(file.path, body) if len(body) <= _LARGEST_PARSED_BYTES else None
        return {line for each in found or () if not each.is_comment for line in range(each.line + 1, each.last_line)}

    def is_text(flag: Flag) -> bool:
        return flag.kind in ("test", "guard", "suppression") and (flag.line or 1) - 1 in inside(flag.side)

    return [flag for flag in flags if not is_text(flag)] if file.language in ("ruby", "shell", "c") else flags


def _tidied(file: ChangedFile, flags: list[Flag]) -> Iterator[Flag]:
    """A file's flags in the order of the diff, and safe to show. Many of one sort in one edit become one."""

    def edit_and_side(flag: Flag) -> tuple[int, bool]:
        edit = file.diff.document.edit_at(flag.side, (flag.line or 1) - 1)
        return edit.old_start if edit else -1, flag.side == "after"

    def group_key(flag: Flag) -> tuple[tuple[int, bool], str]:
        return edit_and_side(flag), re.sub("`.*`", "", flag.detail)

    merged = []
    for _, group in groupby(sorted(flags, key=group_key), key=group_key):
        alike = list(group)
        merged += alike if len(alike) <= _MOST_ALIKE else [_as_one(alike)]
    for flag in sorted(merged, key=lambda flag: (edit_and_side(flag), flag.line or 0)):
        yield flag._replace(detail=visible(masked(flag.detail)))


def _as_one(flags: list[Flag]) -> Flag:
    first = flags[0]
    subjects = frozenset().union(*(flag.subjects for flag in flags))
    return first._replace(detail=f"{first.detail}, and {len(flags) - 1:,} more", subjects=subjects)
