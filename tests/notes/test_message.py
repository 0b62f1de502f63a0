"""The delivered text: its form, its size, and that nothing in it can act on a terminal."""

import shlex

from hypothesis import given, settings
from hypothesis import strategies as st

from diffwalker.base.text import UNSAFE, visible
from diffwalker.model.notes import Note, NoteAnchor
from diffwalker.notes.message import NoteInContext, format_note, format_parts

any_text = st.binary(max_size=60).map(lambda data: data.decode(errors="surrogateescape")) | st.text(max_size=60)
any_length = st.builds(lambda text, times: text * times, any_text, st.sampled_from([1, 20, 70, 300]))


def note(body="Keep .message.", quote="- old\n+ new", path="src/service.ts", **target):
    place = NoteAnchor(4731, 312, path, None, None, line_start=412, line_end=418, quote=quote, **target)
    return Note("3f9c2a1b77de", place, body, "human:operator", 0, None, 0)


def parts_of(written):
    return format_parts(NoteInContext(written), "s-1", 4096)


def test_a_note_stands_alone():
    assert format_note(note(), "s-1").split("\n") == [
        "[diff-walker] src/service.ts:412-418 (change #4731, batch #312)",
        "> - old",
        "> + new",
        "Keep .message.",
        "-- The operator's note 3f9c2a1b77de, session s-1.",
        "-- To answer: diffwalker reply 3f9c2a1b77de 'your answer'",
    ]


def test_it_says_when_line_numbers_are_not_those_of_the_file_now():
    assert "Line numbers are from before the change." in format_note(note(side="before"), "s-1")


def test_the_reply_command_holds_nothing_from_the_workspace():
    command = format_note(note(path="$(rm x)'.py"), "s-1").rpartition("To answer: ")[2]
    assert shlex.split(command) == ["diffwalker", "reply", "3f9c2a1b77de", "your answer"]


def test_the_quotation_gives_way_to_the_words():
    body = "w" * 3500
    (part,) = parts_of(note(body, "\n".join(f"+ line {number}" for number in range(500))))
    assert f"more lines\n{body}\n" in part
    assert "> + line 0\n" in part
    assert 4000 < len(part.encode()) <= 4096


def test_one_huge_quoted_line_keeps_its_start():
    (part,) = parts_of(note(quote="+ " + "한" * 9000))
    assert "> + 한한한" in part
    assert "…\nKeep .message." in part


@settings(max_examples=150)
@given(body=any_length.filter(str.strip), quote=any_length, path=any_length)
def test_parts_fit_carry_every_word_and_hold_no_control_character(body, quote, path):
    written = note("!" + body, quote, path)
    parts = parts_of(written)
    texts = [part.partition("\n")[2].rpartition("\n-- The operator's note ")[0] for part in parts]
    while texts[0].startswith("> "):
        texts[0] = texts[0].partition("\n")[2]
    assert "".join(texts) == visible(written.body.replace("\r\n", "\n"), keep="\n\t")
    assert len(set(parts)) == len(parts)
    assert all(len(part.encode()) <= 4096 and written.id in part for part in parts)
    assert set(UNSAFE.findall("".join(parts) + format_note(written, "s-1"))) <= {"\n", "\t"}
