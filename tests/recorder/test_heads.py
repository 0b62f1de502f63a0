"""Heads come out of their packed form as they went in."""

from typing import get_args

from hypothesis import given
from hypothesis import strategies as st

from diffwalker.model.changes import EXECUTABLE, REGULAR, SYMLINK, Body, FileClass, Head, Version
from diffwalker.recorder.heads import Heads

versions = st.builds(
    Version,
    st.binary(min_size=32, max_size=32).map(bytes.hex),
    st.integers(0, 2**53),
    st.sampled_from([REGULAR, EXECUTABLE, SYMLINK]),
    st.sampled_from(get_args(FileClass)),
    st.sampled_from(get_args(Body)),
    st.none() | st.integers(0, 0o7777),
)
stamps = st.integers(-(2**63), 2**63 - 1)


@given(st.builds(Head, st.none() | versions, st.none() | stamps, st.booleans()), stamps)
def test_a_head_is_kept_exactly(head, stamp):
    heads = Heads()
    heads["a"] = head
    assert dict(heads) == {"a": head}
    assert heads.is_followed("a") is not head.ignored
    assert heads.skipped() == ([] if head.version else ["a"])
    for asked in (stamp, head.stamp or 0):
        assert heads.has_stamp("a", asked) is (head.stamp == asked and not head.ignored)
