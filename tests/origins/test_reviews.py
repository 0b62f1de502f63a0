"""What a mark leaves in the line history, for a later session to find."""

from diffwalker.model.changes import GIT
from diffwalker.model.notes import Mark
from diffwalker.origins.reviews import mark_from, reviewed_names
from tests.undo.played import Played
from tests.undo.story import by, numbered


def test_reviewed_work_is_known_after_a_stash_and_a_rebase(tmp_path):
    base, work, upstream = numbered(20), "total = 1\n", "upstream = True\n"
    played = Played(tmp_path / "then", f=base)
    played.write("f", base + work, by("claude:a", 1))
    played.write("f", base, by("claude:a", 1))
    played.write("f", base + work, GIT)
    later = Played(tmp_path / "later", f=upstream + base)
    later.write("f", upstream + base + work)

    names = reviewed_names(played.changes, Mark(3), lambda version: played.stored[version.sha256])

    reviewed = {name for name, is_reviewed in names.items() if is_reviewed}
    assert mark_from(later.changes, reviewed, lambda version: later.stored[version.sha256]) == Mark(1)
