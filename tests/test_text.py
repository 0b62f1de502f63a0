"""Any bytes become text, and any text becomes safe to show."""

import codecs
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from diffwalker.base.text import byte_size, count, decode, is_binary, split_lines, visible

CODE = "def total(price):\n    return price\n" * 5000


@pytest.mark.parametrize(
    ("words", "encoding"),
    [
        ("é", "utf-8"),
        ("é", "utf-8-sig"),
        ("é", "utf-16"),
        ("é", "utf-32"),
        ("Größe ändern", "latin-1"),
        ("Le café coûte 5 €, c’est déjà très cher", "cp1252"),
        ("计算总价格并返回结果", "gbk"),
        ("合計金額を計算して返します", "shift_jis"),
        ("Привет, мир", "cp1251"),
    ],
)
def test_a_few_words_at_the_end_of_much_code_are_read_in_their_encoding(words, encoding):
    text = f"{CODE}# {words}\n"
    assert not is_binary(text.encode(encoding))
    assert decode(text.encode(encoding))[len(CODE) :] == f"# {words}\n"


@pytest.mark.parametrize("content", [b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", bytes(500), b"\xff\xfe\0\xd8a\0", b"a\0"])
def test_a_nul_that_is_no_part_of_wide_text_means_binary(content):
    assert is_binary(content)


@given(st.sampled_from([b"", codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF32_BE]), st.binary())
def test_any_bytes_decode_into_lines_that_lose_nothing(mark, content):
    text = decode(mark + content)
    assert "".join(split_lines(text)) == text


def test_a_lone_cr_ends_a_line_only_where_there_is_no_lf():
    assert split_lines("a\rb\r") == ["a\r", "b\r"]
    assert split_lines("a\rb\x0c\u2028\r\nc") == ["a\rb\x0c\u2028\r\n", "c"]


def test_no_control_or_direction_override_survives():
    steering = {"LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI"}
    shown = set(visible("".join(map(chr, range(0x10000)))))
    assert not [c for c in shown if unicodedata.category(c) in ("Cc", "Cs") or unicodedata.bidirectional(c) in steering]


def test_marks_say_what_stood_there_and_ordinary_text_is_untouched():
    assert visible("\x1b[2J\u202e\udce9\x7f\t\n", keep="\n") == "␛[2J<U+202E><0xE9>␡␉\n"
    assert visible("한국어 café 👩‍💻") == "한국어 café 👩‍💻"


def test_sizes_and_counts_read_naturally():
    sizes = [byte_size(size) for size in (999, 1000, 999_999, 12_400_000, 5e12)]
    assert sizes == ["999 B", "1.0 KB", "1.0 MB", "12.4 MB", "5000.0 GB"]
    assert (count(1, "file"), count(1284, "file")) == ("1 file", "1,284 files")
