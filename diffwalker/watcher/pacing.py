"""How long to wait between sweeps, which cost a `stat` for every file."""

_POLL_SECONDS = 0.5
_POLL_SHARE = 0.1  # Of one core, which is what slows polling down in a large workspace.
_COSTLY_SECONDS = 0.1
_RESTING_SECONDS = 20.0


def sweep_pause(interval: float, took: float, quiet_for: float, polling: bool) -> float:
    """`took` is how long the last sweep lasted, and `quiet_for` the time since anything was recorded."""
    if polling:
        return min(interval, max(_POLL_SECONDS, took / _POLL_SHARE))
    return 2 * interval if took > _COSTLY_SECONDS and quiet_for > _RESTING_SECONDS else interval
