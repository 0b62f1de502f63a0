"""Every rule does what its examples say, and no text makes one slow."""

import re
import time

import pytest

from diffwalker.content.document import Document
from diffwalker.content.edits import Edit
from diffwalker.flags import additions, loosened, removals
from diffwalker.flags.find import find_flags
from diffwalker.flags.flag import FlagInput
from diffwalker.flags.noise import LOCK_FILES, fold
from diffwalker.flags.reach import AGENT_FILES
from diffwalker.flags.source import Source, family_of

ADDED_RULES = (*additions.HIDDEN_RULES, *additions.RULES)
RULES = (*ADDED_RULES, *removals.RULES)


def each(rules, examples):
    return [pytest.param(rule, *text.split(": ", 1), id=ascii(text[:30])) for rule in rules for text in examples(rule)]


def flags_of(path, old, new):
    return find_flags([FlagInput(path, Document.compare(old.encode(), new.encode()))]).flags


def with_and_without(text):
    text = "count = first + second\n" + (f"{text}\n" if "«" in text else f"«{text}\n»")
    return re.sub("[«»]", "", text), re.sub("«.*»", "", text, flags=re.DOTALL)


def test_every_rule_has_an_example():
    assert [rule.pattern for rule in (*RULES, *loosened.RULES) if not rule.examples] == []


@pytest.mark.parametrize(("rule", "path", "text"), each(ADDED_RULES, lambda rule: rule.examples))
def test_adding_an_example_raises_its_flag_and_indenting_it_does_not(rule, path, text):
    old, new = "", text + "\n"
    if rule.replaces != "anything":
        old, new = "total(items)\n    check(items)\n    add(items)\n", f"total(items)\n    {text}\n"
    if rule.replaces == "its second line":
        old, new = text.split("\n")[1].strip() + "\n", text + "\n"
        assert flags_of(path, "", new) == []
    if rule.instead_of:
        old = rule.instead_of[1] + "\n"
        assert flags_of(path, "", new) == []
    reason = rule.reason.partition("{")[0]
    assert [flag for flag in flags_of(path, old, new) if flag.kind == rule.kind and flag.detail.startswith(reason)]
    if not text.startswith("<<<"):
        indented = flags_of(path, new, new.replace("\n", "\n  "))
        assert [flag for flag in indented if flag.kind != "broken"] == []  # Python cannot be indented whole.


@pytest.mark.parametrize(("rule", "path", "text"), each(removals.RULES, lambda rule: rule.examples))
def test_removing_an_example_raises_its_flag(rule, path, text):
    assert rule.kind in [flag.kind for flag in flags_of(path, *with_and_without(text))]


@pytest.mark.parametrize(("rule", "path", "text"), each(RULES, lambda rule: rule.counterexamples))
def test_a_counterexample_is_not_matched(rule, path, text):
    if rule in removals.RULES:
        assert flags_of(path, *with_and_without(text)) == []
    else:
        source = Source(path, text.split("\n"), family_of(path))
        assert not (rule.reads(source) and rule.regex.search(source.view(rule.view)))


@pytest.mark.parametrize(("what", "path"), [(what, path) for what, _, paths in AGENT_FILES for path in paths])
def test_an_agents_own_file_is_flagged_unless_the_operator_changed_it(what, path):
    diff = FlagInput(path, Document.compare(b"one\ntwo\n", b"one\nthree\n"))
    assert [(flag.kind, flag.line, flag.detail) for flag in find_flags([diff]).flags] == [
        ("reach", 2, f"{what} changed")
    ]
    assert find_flags([diff._replace(by_operator=True)]).flags == []


@pytest.mark.parametrize(("rule", "path", "text"), each(loosened.RULES, lambda rule: rule.examples))
def test_a_setting_is_flagged_when_it_is_loosened_and_not_when_it_is_tightened(rule, path, text):
    strict, loose = (re.sub(r"«(.*?)→(.*?)»", side, text, flags=re.DOTALL) + "\n" for side in (r"\1", r"\2"))
    assert [flag.kind for flag in flags_of(path, strict, loose)] == [rule.kind]
    assert flags_of(path, loose, strict) == []


def repeated(unit, size):
    text = unit * (size // len(unit))
    lines = text.splitlines(keepends=True)
    return Document([], lines, [Edit(0, 0, 0, len(lines))], (len(lines), 0), ())


@pytest.mark.parametrize("unit", [" ", "\n", "a", "a.", "(", '"', "/*", "(/", "- a: ", "# ... ", "@Test ", "catch {\n"])
def test_four_times_the_text_does_not_take_sixteen_times_as_long(unit):
    def seconds(size):
        document = repeated(unit, size)
        names = ["a.py", "a.test.js", "a.rb", "a.rs", "ATest.java", "a.sh", ".travis.yml", "setup.py", "pom.xml"]
        started = time.thread_time()
        find_flags([FlagInput(name, document) for name in names], seconds=60)
        for name in LOCK_FILES:
            fold(FlagInput(name, document))
        return time.thread_time() - started

    seconds(10)
    assert seconds(8_000) < 9 * seconds(2_000) + 0.1
