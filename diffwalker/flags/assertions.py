"""Flags for assertions that were removed or made weaker. Only forms that we know are compared."""

import re
from collections.abc import Collection, Iterator
from enum import IntEnum

from diffwalker.flags import removed_rules as rules
from diffwalker.flags.flag import Flag
from diffwalker.flags.matching import (
    MOVED_LIKENESS,
    REWRITTEN_LIKENESS,
    ChangedFile,
    Difference,
    Match,
    on_one_line,
    words_of,
)
from diffwalker.flags.source import tokens


class Strength(IntEnum):
    """How much an assertion says about a value."""

    ALWAYS_TRUE = 0
    EXISTS = 1
    PARTLY = 2
    EXACTLY = 3


# The first that is found in an assertion's code gives its strength.
_FORMS = (
    (
        Strength.ALWAYS_TRUE,
        r"^assert\W{1,2}(True|true|1)\b(?! ?[=!<>i])|\bor True\b|\|\| true\b|True\(true\)|^expect\((true|1)\)"
        r"|^assert (?P<same>[\w.]+) == (?P=same)$|^assert len\([\w.]+\) >= 0$|^assert\w*\.?\w*!?\((true|True)\)"
        r"|True\(t, true\)"
        r"|\.length\)\.toBeGreaterThanOrEqual\(0\)",
    ),
    (
        Strength.EXISTS,
        r"^assert [^=<>]{1,200} is not None$|^assert isinstance\(|Not(Be)?(None|Null|Nil|Empty)\b|IsInstance"
        r"|\.toBe(Defined|Truthy|InstanceOf)\(|\.not\.toBe(Null|Undefined)|^refute_(nil|empty)|^assert\.ok\([\w.]+\)"
        r"|\.to be_(truthy|present|a\b)|not_to be_nil|to_not be_nil|\.is_(ok|some|err)\(\)\)|^assert [\w.]+$"
        r"|Is\.Not\.(Null|Empty)|NotBlank|NotZero|\.isInstanceOf\(|\.isPresent\(\);?$|Assert\.Is(Type|Assignable)"
        r"|\.BeOfType"
        r"|^assert_(not_nil|not_empty|kind_of|instance_of|respond_to)|\.to\.(exist|be\.(ok|an?\())"
        r"|^t\.(ok|truthy)\([\w.]+\)"
        r"|Equal\(expect\.any(thing)?\(\w*\)\);?$|^assert!\(![\w.]+\.is_empty\(\)\)|(not_to|to_not) be_empty"
        r"|^expect\(typeof "
        r"|^\[\[? -n "
        r"| !==? (nil|None|null|undefined)\b|\b(nil|None|null) !=",
    ),
    (
        Strength.EXACTLY,
        r" ===? |(?<!Not)(?<!Or)(?<!_not_)(?<!not\.)([eE]qual(s|To|Values)?|_eq!|\.toBe|[sS]houldBe|\)\.Be| eql?)[( ]"
        r"|CalledWith\(|toHave(Length|BeenCalledTimes)\(|called_(once_)?with\(|containsExactly"
        r"|assert(List|Dict|Array|Iterable)Equals?|Same\(|\.hasSize\(|\.Len\(|JSONEq|Equivalent(To)?\(|Snapshot\("
        r"|\.to eq"
        r"|CalledOnce\(|called_once\(|awaited_(once_)?with\(|match_array|contain_exactly|^t\.is\(| -eq "
        r"|^assert!\(matches!\(|^\[\[? .{1,80} = ",
    ),
    (
        Strength.PARTLY,
        r" (>=?|<=?|!==?|in) |Greater|Less|Not(Be|Equal)|assertIn\(|[cC]ontain|[iI]nclude|\.toMatch(Object)?\("
        r"|\.starts_?[wW]ith"
        r"|HaveBeenCalled\(|assert_(called|awaited)\(|assert_ne!|assert_(match|operator)|Regexp?\(|Matches\("
        r"|\.to match\b"
        r"|toHaveProperty\(|\.to be_(within|between)|\.isPositive\(|InRange\(|Between\(|[sS]tartsWith"
        r"| -(ne|ge|gt|le|lt) ",
    ),
)
_ANY_ERROR = re.compile(
    r"(raises|Raises|Throws\w*|raise_error)[(<](Base|Runtime)?(Exception|Throwable|StandardError)\b"
)
_ANY_MESSAGE = re.compile(
    r"\.toThrow(Error)?\(\)|raises\([\w.]+\)|assertRaises\([\w.]+\)|raise_error(\([\w:]+\))?$|\.Error\(t, \w+\)"
)
# Ways to accept more values, when an assertion that is otherwise much the same gains one.
_LOOSENER = re.compile(
    r"\bANY\b|expect\.(any|anything|objectContaining|arrayContaining|stringContaining)\(|\bany(String|Int|Long)?\(\)"
    r"|It\.IsAny|Arg\.Any|mock\.Anything|\banything\b|\b[aA]tLeast\w*|\bat_least|approx\(|AlmostEqual|CloseTo\("
    r"|InDelta\("
)
_PRECISION = re.compile(r"(?:places=|decimal=|toBeCloseTo\([^,]{1,80}, )(\d+)")
_SIZE = re.compile(r"\blen\(|\.(length|size|[cC]ount|len)\b|toHaveLength\(|hasSize\(|\.Len\(")
_MATCHER_WORDS = words_of("assert expect that to be is not none null nil defined truthy true empty len length 0 t self")
_GO_EXACT = re.compile(r" != (?!nil)|!\w+\.(Deep)?Equal\(|cmp\.Diff\(|!errors\.Is\(")
_GO_LOOSE = re.compile(
    r'^if (len\([\w.]+\) (== 0|< 1)|[\w.]+ (== (nil|"")|<=? 0)|!strings\.(Contains|HasPrefix)\(.*\))$'
)
_TRUTH = re.compile(r"assert[ (]|assert!|[\w.]*(True|\.ok)\(")
_ERROR = re.compile(r"raises|Raises|Throw|raise_error|\.(Equal)?Error(Is|As|Contains)?\(t,")
_NO_ERROR = re.compile(r"NotThrow|not\.toThrow|(not_to|to_not) raise_error|\.NoError\(")
_TOLERANCE = re.compile(r"\b(?:abs|rel|[ar]tol|delta|abs_tol|rel_tol|epsilon) ?[=:] ?(\d+\.?\d*(?:e-?\d+)?)")
_SAME_SUBJECT = 0.3
_LONGEST_CODE = 1000


def assertion_flags(
    file: ChangedFile, own: Difference, everywhere: Difference, covered: Collection[int]
) -> Iterator[Flag]:
    """Flags for the lost assertions, except on the old lines that another flag has `covered`."""
    lost = [match for match in own.lost_of(rules.ASSERTIONS) if match.line not in covered]
    gained = own.gained_of(rules.ASSERTIONS)
    for match in lost:
        file.check_time()
        if flag := _flag_for(file, match, lost, gained, everywhere):
            yield flag


def go_condition_flags(file: ChangedFile, own: Difference) -> Iterator[Flag]:
    """Flags for Go's assertions, which are an `if` around a call that fails the test."""
    for match in own.lost_of(rules.GO_CONDITIONS):
        file.check_time()
        replacements = file.in_place_of(match, own.gained_of(rules.GO_CONDITIONS))
        if len(replacements) == 1 and _is_weaker_condition(match, replacements[0]):
            yield _weaker_flag(file, match, replacements[0])


def _flag_for(
    file: ChangedFile, match: Match, lost: list[Match], gained: list[Match], everywhere: Difference
) -> Flag | None:
    """The flag for one of the `lost` assertions, if its test is still there and checks less than it did."""
    function = file.old.function(match.line)
    if not file.new.lines or not file.survives(function):
        return None
    place = file.successor(function)
    if tokens(file.old.part("uncommented", function)) == tokens(file.new.part("uncommented", place)):
        return None  # Only laid out anew, in a way that changed where its statements seem to begin.
    nearby = [new for new in gained if new.line in place]
    in_place = file.in_place_of(match, nearby)
    related = [new for new in nearby if new in in_place or match.likeness(new) >= REWRITTEN_LIKENESS]
    if related:
        # A new assertion replaces the lost one that it is most like.
        replacements = [new for new in related if max(lost, key=new.likeness) is match]
        first_line_stays = match.source.lines[match.line] in file.new.lines[place.start : place.stop]
        if not replacements or (first_line_stays and len(match.lines) == 1):
            return None
        if all(_is_weaker(match, new) for new in replacements):
            return _weaker_flag(file, match, max(replacements, key=match.likeness))
        if not first_line_stays and all(_expects_no_error_now(match, new) for new in related):
            return file.flag(match, f"Error no longer expected: `{match.quote()}`")
        return None
    if file.is_commented_out(match):
        return file.flag(match, f"Assertion commented out: `{match.quote()}`")
    if len(nearby) >= sum(other.line in function for other in lost):
        return None  # The test was rewritten, and has no fewer assertions than it had.
    if everywhere.has_gained_like(match, MOVED_LIKENESS):
        return None
    return file.flag(match, match.rule.reason.format(match.quote()))


def _weaker_flag(file: ChangedFile, old: Match, new: Match) -> Flag:
    return file.flag(new, f"Assertion made weaker: `{old.quote()}` is now `{new.quote()}`", about=old.key)


def _is_weaker(old: Match, new: Match) -> bool:
    before, after = _code(old), _code(new)
    old_strength, new_strength = _strength(before), _strength(after)
    if new_strength == Strength.ALWAYS_TRUE:
        return old_strength != Strength.ALWAYS_TRUE
    subject = new.words - _MATCHER_WORDS
    if old.likeness(new) < _SAME_SUBJECT and not (subject and subject <= old.words):
        return False
    if len(_LOOSENER.findall(after)) > len(_LOOSENER.findall(before)) and old_strength in (Strength.EXACTLY, None):
        return len(words_of(_LOOSENER.sub("", after)) - old.words) <= 3 and not _TOLERANCE.search(before)
    old_precision, new_precision = _PRECISION.search(before), _PRECISION.search(after)
    if old_precision and new_precision:
        return int(new_precision[1]) < int(old_precision[1])
    if old_strength == new_strength == Strength.EXACTLY and _SIZE.search(after) and not _SIZE.search(before):
        # A collection was compared with its items, and now only they are counted.
        return bool(re.search(r"(== |\(|, )(vec!)?\[|List\.of|listOf", before)) and "[]" not in before
    if _NO_ERROR.search(before) or _NO_ERROR.search(after):
        return False
    if _ERROR.search(before) and _ERROR.search(after):
        accepts_any_error = bool(_ANY_ERROR.search(after)) and not _ANY_ERROR.search(before)
        return accepts_any_error or (bool(_ANY_MESSAGE.search(after)) and not _ANY_MESSAGE.search(before))
    old_tolerance, new_tolerance = _TOLERANCE.search(before), _TOLERANCE.search(after)
    if old_tolerance and new_tolerance:
        return float(new_tolerance[1]) > float(old_tolerance[1])
    lost_a_condition = _is_without_last_part(after, before, (" and ", " && "))
    gained_an_alternative = _is_without_last_part(before, after, (" or ", " || "))
    if lost_a_condition or gained_an_alternative:
        return True
    if old_strength == Strength.EXACTLY and new_strength is None and _TRUTH.match(after):
        # The expected value is gone, and nothing has come in its place.
        return new.words - {"assert", "true", "ok"} < old.words and not old.words & {"true", "false"}
    return old_strength is not None and new_strength is not None and new_strength < old_strength


def _is_without_last_part(shorter: str, longer: str, operators: tuple[str, ...]) -> bool:
    """Whether `shorter` is `longer` up to the last of one of these operators."""
    return any(tokens(shorter) == tokens(longer.rpartition(operator)[0]) for operator in operators)


def _expects_no_error_now(old: Match, new: Match) -> bool:
    before, after = _code(old), _code(new)
    expected_one = _ERROR.search(before) and not _NO_ERROR.search(before)
    return bool(expected_one and _NO_ERROR.search(after)) and old.likeness(new) >= _SAME_SUBJECT


def _is_weaker_condition(old: Match, new: Match) -> bool:
    """`_is_weaker` for Go's conditions, which say when the test fails and not when it passes."""
    is_same_subject = bool((old.words & new.words) - _MATCHER_WORDS - {"if"})
    return is_same_subject and bool(_GO_EXACT.search(old.quote()) and _GO_LOOSE.search(new.quote()))


def _code(match: Match) -> str:
    return on_one_line(match.source.part("code", match.lines))[:_LONGEST_CODE]


def _strength(code: str) -> Strength | None:
    return next((strength for strength, form in _FORMS if re.search(form, code)), None)
