"""When dirty paths are handed over, and when a reading counts as settled."""

import pytest

from diffwalker.files.events import FileEvent, WriteState
from diffwalker.files.reading import Snapshot
from diffwalker.model.changes import Head, Version
from diffwalker.model.status import RoomState
from diffwalker.recorder.batcher import Batcher, Dirty, Moment, is_complete, is_quiet


def moment(at):
    return Moment(at, RoomState("local", "local"))


class Clocked(Batcher):
    def __init__(self):
        super().__init__(quiet=2, hard_cap=10, unsettled_cap=50)

    def hear(self, at, path, writer=WriteState.CLOSED, is_folder=False):
        self.note(FileEvent(path, writer, is_folder), at, moment(at))


@pytest.fixture
def batcher():
    return Clocked()


def test_a_batch_closes_after_a_quiet_window_and_shares_one_attribution_window(batcher):
    assert batcher.due_at() is None
    batcher.hear(0, "a")
    batcher.hear(1, "b")
    assert batcher.due_at() == 3
    assert {path: dirty.since.at for path, dirty in batcher.take(3).items()} == {"a": 0, "b": 0}
    batcher.finished("a")
    assert (batcher.due_at(), len(batcher)) == (None, 1)


def test_a_path_that_never_rests_holds_up_others_once_and_is_taken_overdue(batcher):
    batcher.hear(0, "a")
    for at in range(11):
        batcher.hear(at, "log")
    assert batcher.due_at() == 10
    assert list(batcher.take(10)) == ["a"]

    batcher.hear(11, "b")
    for at in range(11, 14):
        batcher.hear(at, "log")
    assert batcher.due_at() == 13
    assert list(batcher.take(13)) == ["b"]

    for at in range(14, 51):
        batcher.hear(at, "log")
    assert batcher.due_at() == 50
    log = batcher.take(50)["log"]
    assert (log.overdue, log.since.at) == (True, 0)
    batcher.hear(51, "log")
    assert not batcher.is_open


def test_an_open_file_waits_for_its_close_whatever_else_is_heard(batcher):
    batcher.hear(0, "a", WriteState.OPEN)
    batcher.hear(1, "a", WriteState.UNKNOWN)
    assert batcher.take(3) == {}
    assert batcher.due_at() == 50
    batcher.hear(20, "a")
    assert batcher.due_at() == 22
    assert not batcher.take(22)["a"].overdue


def test_stopping_takes_everything(batcher):
    batcher.hear(0, "a", WriteState.OPEN)
    assert batcher.take(0, everything=True)["a"].overdue


def test_time_spent_suspended_does_not_count_against_a_writer(batcher):
    batcher.hear(0, "a", WriteState.OPEN)
    batcher.allow_for_stall(100)
    assert batcher.take(101) == {}


def test_a_path_put_back_or_written_again_keeps_its_window_and_what_was_known_of_it(batcher):
    for path in ("put back", "written again"):
        batcher.hear(0, path, WriteState.CREATED)
    taken = batcher.take(2)
    batcher.hear(3, "written again", WriteState.UNKNOWN)
    assert [path for path, dirty in taken.items() if batcher.holds(path, dirty)] == ["put back"]
    batcher.put_back("put back", 2)
    again = [(dirty.first, dirty.since.at, dirty.writer) for dirty in batcher.take(5).values()]
    assert again == [(0, 0, WriteState.CREATED)] * 2


def test_a_path_with_an_event_is_never_called_recovered(batcher):
    batcher.hear(0, "taken")
    batcher.take(2)
    batcher.hear(2, "heard before")
    for path in ("taken", "heard before", "heard after", "unheard"):
        batcher.suspect(path, 2, moment(-30), 2)
    batcher.put_back("taken", 2)
    batcher.hear(2, "heard after")
    assert [path for path, dirty in batcher.take(4).items() if dirty.recovered] == ["unheard"]


def test_lost_events_void_what_was_known_of_writers(batcher):
    batcher.hear(0, "taken")
    batcher.hear(0, "waiting", WriteState.OPEN)
    batcher.take(2)
    batcher.forget_writers()
    batcher.put_back("taken", 2)
    assert [(dirty.writer, dirty.after_gap) for dirty in batcher.take(4).values()] == [(WriteState.UNKNOWN, True)] * 2


def test_a_dirty_folder_holds_back_the_paths_below_it(batcher):
    batcher.hear(0, "moved", is_folder=True)
    batcher.hear(0, "rules", WriteState.OPEN, is_folder=True)
    paths = ["moved/x/a", "moved2/a", "rules/a"]
    assert [path for path in paths if batcher.in_dirty_folder(path)] == ["moved/x/a", "rules/a"]
    assert [path for path in paths if batcher.in_dirty_folder(path, followed=True)] == ["moved/x/a"]


def test_settled_files_are_handed_over_while_other_events_keep_the_batch_open(batcher):
    batcher.hear(0, "settled")
    batcher.hear(0, "open", WriteState.OPEN)
    batcher.hear(0, "new", is_folder=True)
    batcher.hear(0, "new/inside")
    batcher.hear(2, "busy")
    assert batcher.early_at() < 3 < batcher.due_at()
    assert list(batcher.take_early(3)) == ["settled"]
    assert list(batcher.take(4)) == ["new", "new/inside", "busy"]


def test_taking_a_folder_takes_its_files_from_their_earlier_reader(batcher):
    batcher.hear(0, "d/a")
    batcher.hear(0, "b")
    earlier = batcher.take(2)
    batcher.hear(2, "d", is_folder=True)
    assert batcher.take(4)["d/a"].writer is WriteState.UNKNOWN
    assert [path for path, dirty in earlier.items() if batcher.holds(path, dirty)] == ["b"]


def test_a_settled_state_that_is_overwritten_unread_leaves_a_gap(batcher):
    for path in ("unread", "quick", "slow writer"):
        batcher.hear(0, path, WriteState.OPEN if path == "slow writer" else WriteState.CLOSED)
    batcher.hear(1, "quick")
    batcher.hear(5, "unread")
    batcher.hear(5, "slow writer")
    assert [path for path, dirty in batcher.take(7).items() if dirty.after_gap] == ["unread"]


def present(size, **more):
    return Snapshot("present", Head(Version("0" * 64, size, 0o100644, "source", "stored"), 1), **more)


@pytest.mark.parametrize(
    ("writer", "reading", "held_open", "complete"),
    [
        (WriteState.CLOSED, present(0), False, True),
        (WriteState.CLOSED, present(1, torn=True), False, False),
        (WriteState.OPEN, present(1), False, False),
        (WriteState.OPEN, Snapshot("absent"), False, True),
        (WriteState.CLOSED, Snapshot("absent", torn=True), False, False),
        (WriteState.CREATED, present(0), False, False),
        (WriteState.CREATED, present(1), False, True),
        (WriteState.UNKNOWN, present(1), False, True),
        (WriteState.UNKNOWN, present(1), True, False),
    ],
)
def test_a_reading_is_complete_once_its_writer_is_done(writer, reading, held_open, complete):
    assert is_complete(Dirty(0, 0, moment(0), writer=writer), reading, held_open) is complete


@pytest.mark.parametrize(("age", "quiet"), [(0.01, False), (0.15, True), (-0.5, False), (-3600, True)])
def test_a_file_is_quiet_by_its_own_time_unless_that_is_far_in_the_future(age, quiet):
    assert is_quiet(present(1, age=age), 0.15) is quiet
