import pytest

from diffwalker.recorder.recorder import sweep_pause


@pytest.mark.parametrize(
    ("took", "quiet_for", "polling", "pause"),
    [
        pytest.param(0.01, 3600, False, 30, id="a small workspace at rest"),
        pytest.param(0.2, 5, False, 30, id="a large one being edited"),
        pytest.param(0.2, 30, False, 120, id="a large one that has just come to rest"),
        pytest.param(0.2, 3600, False, 400, id="a large one at rest"),
        pytest.param(9, 3600, False, 600, id="a huge one at rest"),
        pytest.param(0.01, 3600, True, 0.5, id="polling a small one"),
        pytest.param(0.2, 3600, True, 2, id="polling a large one takes a tenth of a core"),
        pytest.param(9, 3600, True, 30, id="polling is never slower than reconciling"),
    ],
)
def test_the_pause_between_sweeps(took, quiet_for, polling, pause):
    assert sweep_pause(30, took, quiet_for, polling) == pytest.approx(pause)
