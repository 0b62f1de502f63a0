"""Which guessed changes an undo has to ask about: all but those that it would only bring something back from."""

from diffwalker.content.bodies import Bodies, UnavailableError
from diffwalker.git.committed import Committed
from diffwalker.model.changes import Change, comparable

# The reflog's times are whole seconds, and a change is noticed a little after it was made.
_CLOCK_DOUBT_SECONDS = 2


class Guesses:
    """`first_commit` is the one that HEAD was on when the session began. Blocking."""

    def __init__(self, bodies: Bodies, committed: Committed, first_commit: str | None) -> None:
        self._bodies = bodies
        self._committed = committed
        self._first_commit = first_commit

    def needs_asking(self, change: Change) -> bool:
        """Whether a change is a guess, and taking it out would remove something that its author wrote."""
        if not change.attribution.is_unproved or change.kind == "deleted":
            return False
        if change.rename_from or change.after is None:
            return True
        try:
            return not (self._only_removed_lines(change) or self._is_revert(change))
        except UnavailableError:
            return True

    def _only_removed_lines(self, change: Change) -> bool:
        before, after = change.before, change.after
        if not (before and after and comparable(before, after) and after.size < before.size):
            return False
        remaining = iter(self._bodies.checked(before).splitlines())
        return all(line in remaining for line in self._bodies.checked(after).splitlines())

    def _is_revert(self, change: Change) -> bool:
        """Whether it left the file as a commit has it. That commit must be the older, or it may be of this change."""
        assert change.after is not None
        certainly_before = change.batch.opened_at - _CLOCK_DOUBT_SECONDS
        moves = [] if change.batch.after_gap else self._committed.moves
        latest = next((move.commit for move in moves if move.second < certainly_before), None)
        commits = filter(None, dict.fromkeys([latest, self._first_commit]))
        return any(self._committed.has(commit, change.path, self._bodies.checked(change.after)) for commit in commits)
