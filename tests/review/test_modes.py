import pytest

from diffwalker.review.modes import Modes


def modes(settle=1.5, idle=30.0, eager=False):
    return Modes(settle, idle, eager)


def test_follow_advances_once_the_first_unseen_change_has_settled():
    state = modes()
    state.saw_changes(1, 10.0, pane_is_empty=False)
    state.saw_changes(2, 11.4, pane_is_empty=False)
    assert (state.tick(11.4), state.unseen) == (None, 3)
    assert (state.tick(11.5), state.unseen) == ("advance", 0)
    assert state.due_at() is None


def test_an_empty_pane_fills_at_once():
    state = modes()
    state.saw_changes(1, 10.0, pane_is_empty=True)
    assert state.tick(10.0) == "advance"


def test_eager_shows_a_change_after_a_lull_at_once_and_then_leaves_it_up():
    state = modes(eager=True)
    state.saw_changes(1, 10.0, pane_is_empty=False)
    assert state.tick(10.0) == "advance"
    state.saw_changes(1, 10.2, pane_is_empty=False)
    assert state.due_at() == 11.5


def test_taking_control_cancels_an_advance_and_changes_pile_up():
    state = modes()
    state.saw_changes(1, 10.0, pane_is_empty=False)
    state.take_control(10.5)
    state.saw_changes(2, 11.0, pane_is_empty=False)
    assert (state.tick(20.0), state.mode, state.unseen) == (None, "review", 3)


def test_any_input_restarts_the_idle_timer():
    state = modes()
    state.take_control(0.0)
    state.touch(20.0)
    assert [state.tick(49.0), state.tick(50.0)] == [None, "go live"]


def test_an_idle_timeout_of_zero_never_returns():
    state = modes(idle=0)
    state.take_control(0.0)
    assert state.tick(1e9) is None


@pytest.mark.parametrize("held", [False, True])
def test_a_layer_stops_the_clock_and_closes_onto_what_was_under_it(held):
    state = modes()
    if held:
        state.press_hold(0.0)
    state.set_composing(True, 1.0)
    state.saw_changes(1, 2.0, pane_is_empty=True)
    assert (state.tick(1e6), state.mode) == (None, "compose")
    state.set_composing(False, 1e6)
    assert (state.tick(1e6 + 2), state.mode) == ((None, "hold") if held else ("advance", "follow"))


def test_a_tap_holds_until_the_next_tap():
    state = modes()
    state.press_hold(0.0)
    state.take_control(1.0)
    assert (state.tick(500.0), state.mode) == (None, "hold")
    state.press_hold(600.0)
    assert (state.mode, state.due_at()) == ("review", 630.0)


@pytest.mark.parametrize("repeats", [7, 8])
def test_a_held_key_holds_until_its_repeats_stop(repeats):
    state = modes()
    state.press_hold(0.0)
    for number in range(repeats):
        state.press_hold(0.5 + 0.03 * number)
    assert (state.tick(0.8), state.mode) == (None, "hold")
    assert (state.tick(2.0), state.mode, state.due_at()) == (None, "review", 32.0)


def test_the_back_anchor_is_one_slot_used_once():
    state = modes()
    assert state.step_back(0.0) is None
    state.take_control(1.0)
    state.go_live(2.0, "there")
    state.go_live(3.0, "the newest, as we were following already")
    assert state.step_back(4.0) == "there"
    assert (state.mode, state.due_at(), state.step_back(5.0)) == ("review", 34.0, None)


def test_navigating_leaves_the_anchor_until_the_next_return_to_live():
    state = modes()
    state.take_control(0.0)
    state.go_live(1.0, "first")
    state.take_control(2.0)
    assert state.step_back(3.0) is None
    state.go_live(4.0, "second")
    assert state.step_back(5.0) == "second"
