"""The words for a rename, and for a change that has no lines."""

import pytest

from diffwalker.history.changeset import Delta
from diffwalker.history.wording import titled, why_no_body
from tests.support.changes import Story


@pytest.mark.parametrize(
    ("old", "new", "title"),
    [
        ("docs/old/cli.rst", "docs/new/cli.rst", "docs/{old → new}/cli.rst"),
        ("old/cli.rst", "new/deep/cli.rst", "{old → new/deep}/cli.rst"),
        ("src/a.py", "src/b.py", "src/{a.py → b.py}"),
        ("src/a.py", "src/lib/a.py", "src/{a.py → lib/a.py}"),
        ("a.py", "b.py", "a.py → b.py"),
    ],
)
def test_a_rename_shows_the_part_that_changed(old, new, title):
    assert titled(new, old) == title


@pytest.mark.parametrize(
    ("file_class", "body", "size", "said"),
    [
        ("opaque", "stored binary", 9, "can be restored"),
        ("opaque", "binary", 2**21, "keep_binary_bytes"),
        ("opaque", "text", 2**21, "over 1 MiB"),
        ("opaque", "text", 9, 'source_extensions_extra = ["csv"]'),
        ("source", "text", 2**24, "max_blob_bytes"),
        ("source", "forgotten", 9, "forgotten"),
    ],
)
def test_the_reason_for_no_lines_fits_what_was_kept(file_class, body, size, said):
    change = Story().write("rows.csv", "x")
    change = change._replace(after=change.after._replace(file_class=file_class, body=body, size=size))
    assert said in " ".join(why_no_body(Delta.of(change)))
