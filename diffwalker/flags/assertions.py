"""Whether one assertion is weaker than another. Only forms that we know are compared."""

import re
from enum import IntEnum

from diffwalker.flags.matching import Match
from diffwalker.flags.source import tokens


class Strength(IntEnum):
    ALWAYS_TRUE = 0
    EXISTS = 1
    PARTLY = 2
    EXACTLY = 3


# The first that is found in an assertion's code gives its strength.
_FORMS = (
    (
        Strength.ALWAYS_TRUE,
        r"^assert\W{1,2}(True|true|1)\b(?! ?[=!<>i])|\bor True\b|\|\| true\b|True\(true\)|^expect\((true|1)\)",
    ),
    (
        Strength.EXISTS,
        r"^assert [^=<>]{1,200} is not None$|^assert isinstance\(|Not(Be)?(None|Null|Nil|Empty)\b|IsInstance"
        r"|\.toBe(Defined|Truthy|InstanceOf)\(|\.not\.toBe(Null|Undefined)|^refute_(nil|empty)|^assert\.ok\([\w.]+\)"
        r"|\.to be_(truthy|present|a\b)|not_to be_nil|to_not be_nil|\.is_(ok|some|err)\(\)\)|^assert [\w.]+$"
        r"| !==? (nil|None|null|undefined)\b|\b(nil|None|null) !=",
    ),
    (
        Strength.EXACTLY,
        r" ===? |(?<!Not)(?<!Or)(?<!_not_)(?<!not\.)([eE]qual(s|To|Values)?|_eq!|\.toBe|[sS]houldBe|\)\.Be| eql?)[( ]"
        r"|CalledWith\(|toHave(Length|BeenCalledTimes)\(|called_(once_)?with\(|containsExactly",
    ),
    (
        Strength.PARTLY,
        r" (>=?|<=?|!==?|in) |Greater|Less|Not(Be|Equal)|assertIn\(|[cC]ontain|[iI]nclude|\.toMatch(Object)?\("
        r"|\.starts_?[wW]ith"
        r"|HaveBeenCalled\(|assert_called(_once)?\(|assert_ne!",
    ),
)
_ANY_ERROR = re.compile(r"(raises|Raises|Throws\w*|raise_error)[(<](Base)?(Exception|Throwable|StandardError)\b")
_ANY_MESSAGE = re.compile(r"\.toThrow(Error)?\(\)|raises\([\w.]+\)")
_TRUTH = re.compile(r"assert[ (]|assert!|[\w.]*(True|\.ok)\(")
_ERROR = re.compile(r"raises|Raises|Throw|raise_error")
_TOLERANCE = re.compile(r"\b(?:abs|rel|[ar]tol|delta|abs_tol|rel_tol|epsilon) ?[=:] ?(\d+\.?\d*(?:e-?\d+)?)")
_SAME_SUBJECT = 0.3


def is_weaker(old: Match, new: Match) -> bool:
    before, after = _code(old), _code(new)
    old_strength, new_strength = _strength(before), _strength(after)
    if new_strength == Strength.ALWAYS_TRUE:
        return old_strength != Strength.ALWAYS_TRUE
    if old.likeness(new) < _SAME_SUBJECT:
        return False
    if _ERROR.search(before) and _ERROR.search(after):
        accepts_any_error = bool(_ANY_ERROR.search(after)) and not _ANY_ERROR.search(before)
        return accepts_any_error or (bool(_ANY_MESSAGE.search(after)) and not _ANY_MESSAGE.search(before))
    old_tolerance, new_tolerance = _TOLERANCE.search(before), _TOLERANCE.search(after)
    if old_tolerance and new_tolerance:
        return float(new_tolerance[1]) > float(old_tolerance[1])
    if tokens(after) in (tokens(before.rpartition(joint)[0]) for joint in (" and ", " && ")):
        return True
    if tokens(before) in (tokens(after.rpartition(joint)[0]) for joint in (" or ", " || ")):
        return True
    if old_strength == Strength.EXACTLY and new_strength is None and _TRUTH.match(after):
        # The expected value is gone, and nothing has come in its place.
        return new.words - {"assert", "true", "ok"} < old.words and not old.words & {"true", "false"}
    return old_strength is not None and new_strength is not None and new_strength < old_strength


def _code(match: Match) -> str:
    code = " ".join(match.source.part("code", match.lines).split())[:1000]
    return code.replace("( ", "(").replace(" )", ")").replace(" .", ".")


def _strength(code: str) -> Strength | None:
    return next((strength for strength, form in _FORMS if re.search(form, code)), None)
