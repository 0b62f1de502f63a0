"""Settings from `watch.toml` and the environment, as people really write them."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from diffwalker.base.errors import WalkError
from diffwalker.base.settings import ENVIRONMENT_PREFIX, Settings, load_settings, parse_settings

SAMPLE = (
    '# café\nquiet_window_ms = 120\ntheme = "Dark"\nsource_extensions_extra = [".CSV", "*.mdc"]\n[keys]\nquit = "x"\n'
)
EXPECTED = Settings(quiet_window_ms=120, theme="dark", source_extensions_extra=("csv", "mdc"), keys={"quit": ("x",)})


def from_environment(**variables):
    return parse_settings(b"", {ENVIRONMENT_PREFIX + name: text for name, text in variables.items()})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "latin-1"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_any_usual_encoding_and_line_ending_reads_the_same(encoding, ending):
    assert parse_settings(SAMPLE.replace("\n", ending).encode(encoding), {}) == EXPECTED


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("quiet_windw_ms = 1", ["`quiet_windw_ms`", "Did you mean `quiet_window_ms`?"]),
        ("quiet-window-ms = 1", ["Did you mean `quiet_window_ms`?"]),
        ('quiet_window_ms = "150"', ["`quiet_window_ms`", "without quotes", "quiet_window_ms = 150"]),
        ("quiet_window_ms = 1.5", ["whole number"]),
        ("quiet_window_ms = true", ["whole number"]),
        ("max_files = 0", ["`max_files`", "1 or more"]),
        ("poll = true\nmax_blob_bytes = 8MB", ["not valid TOML", "max_blob_bytes = 8MB"]),
        ("poll =\xa0true", ["poll =<U+00A0>true"]),
        ('poll = "yes"', ["`poll`", "true or false"]),
        ('theme = "pink"', ["auto, dark, light"]),
        ('undo_text = ""', ["`undo_text`", "some text"]),
        ('source_extensions = "py"', ["`source_extensions`", "a list"]),
        ('source_extensions = ["csv, tsv"]', ["`source_extensions`", '["csv", "mdc"]']),
        ("[watch]\npoll = true", ["Remove the [watch] line"]),
        ("[keys]\npoll = true", ["`poll`", "above the [keys] line"]),
        ("[keys]\nquit = 1", ["`quit`", "a key"]),
    ],
)
def test_a_bad_setting_is_named_with_its_fix(content, said):
    with pytest.raises(WalkError) as refusal:
        parse_settings(content.encode(), {})
    assert [words for words in ["watch.toml", *said] if words not in str(refusal.value)] == []


def test_the_environment_wins_over_the_file_unless_it_is_empty():
    environment = {ENVIRONMENT_PREFIX + "QUIET_WINDOW_MS": " 7 ", ENVIRONMENT_PREFIX + "THEME": ""}
    settings = parse_settings(SAMPLE.encode(), environment)
    assert (settings.quiet_window_ms, settings.theme) == (7, "dark")


@pytest.mark.parametrize("text", ["csv,001", ".CSV 001", '["csv", "001"]', "[csv, 001]", '"csv", "001"', "'csv,001'"])
def test_a_list_in_the_environment_needs_no_particular_syntax(text):
    assert from_environment(SOURCE_EXTENSIONS=text).source_extensions == ("csv", "001")


def test_other_types_in_the_environment():
    found = from_environment(POLL="Yes", TWS="0", UNDO_TEXT="42", KEYS='{ quit = ["x"] }', SOURCE_EXTENSIONS="1")
    assert found == Settings(poll=True, undo_text="42", keys={"quit": ("x",)}, source_extensions=("1",))


@pytest.mark.parametrize(
    ("variables", "said"),
    [({"MAX_FILES": "many"}, "TALKING_STICK_WATCH_MAX_FILES"), ({"POL": "1"}, "mean `TALKING_STICK_WATCH_POLL`")],
)
def test_a_bad_variable_is_named(variables, said):
    with pytest.raises(WalkError, match=said):
        from_environment(**variables)


@given(
    st.sampled_from(["theme", "poll", "max_files", "keys", "keys.quit", "source_filenames", "undo_text"]),
    st.sampled_from(["[1]", "[[]]", "{}", "{a=1}", "1979-05-27", "nan", "-1", "9" * 5000, "[" * 2000]) | st.text(),
)
def test_any_value_is_taken_or_refused_with_a_remedy(name, value):
    for content, environment in ((f"{name} = {value}".encode(), {}), (b"", {ENVIRONMENT_PREFIX + name.upper(): value})):
        try:
            assert isinstance(parse_settings(content, environment), Settings)
        except WalkError as refusal:
            assert refusal.remedy


def test_a_missing_file_means_defaults_and_an_unreadable_one_is_named():
    assert load_settings() == Settings()
    (Path.home() / ".config/talking-stick/watch.toml").mkdir(parents=True)
    with pytest.raises(WalkError, match=r"Cannot read .*watch\.toml"):
        load_settings()


def test_the_writer_obeys_the_file_and_refuses_a_bad_one(repo):
    path = Path.home() / ".config/talking-stick/watch.toml"
    repo.write(path, "quiet_windw_ms = 10\n")
    assert "Did you mean `quiet_window_ms`?" in repo.run("watch", "start", expect=1).err
    repo.write(path, 'source_extensions_extra = [".CSV"]\r\n'.encode("utf-8-sig"))
    repo.watch()
    assert repo.edit("table.csv", "1,2\n")["class"] == "source"
