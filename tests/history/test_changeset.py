from diffwalker.history.changeset import net
from diffwalker.model.changes import Attribution, Turn
from tests.support.changes import Story, version


def described(story, **options):
    return [(delta.kind, delta.rename_from, delta.path) for delta in net(story.changes, **options)]


def test_what_cancels_out_is_nothing():
    story = Story(a="1", b="2")
    story.write("new", "x")
    story.delete("new")
    story.write("a", "edited")
    story.write("a", "1")
    story.move("b", "c")
    story.move("c", "b")
    assert described(story) == []


def test_created_then_moved_is_an_add_at_the_new_path():
    story = Story()
    story.write("a", "1")
    story.move("a", "b")
    assert described(story) == [("added", None, "b")]


def test_renames_chain_through_edits():
    story = Story(a="1")
    story.write("a", "2")
    story.move("a", "b")
    story.move("b", "c", "3")
    (delta,) = net(story.changes)
    assert (delta.rename_from, delta.before, delta.after, delta.first_seq) == ("a", version("1"), version("3"), 1)


def test_a_delete_and_a_later_copy_are_a_rename():
    story = Story(a="1")
    story.delete("a")
    story.write("b", "1")
    assert described(story) == [("renamed", "a", "b")]


def test_a_name_taken_again_is_a_modification():
    story = Story(a="1", gone="3")
    story.move("a", "b")
    story.write("a", "2")
    story.delete("gone")
    assert described(story) == [("modified", None, "a"), ("added", None, "b"), ("deleted", None, "gone")]


def test_a_later_edit_reopens_only_what_is_new():
    story = Story(a="1")
    story.write("a", "2")
    story.move("a", "b")
    marks = net(story.changes)[0].marks
    assert described(story, reviewed=marks) == []
    story.write("b", "3")
    (delta,) = net(story.changes, marks)
    assert (delta.kind, delta.before) == ("modified", version("2"))


def test_reviewing_a_rename_does_not_cover_a_new_file_under_the_old_name():
    story = Story(a="1")
    story.move("a", "b")
    marks = net(story.changes)[0].marks
    story.write("a", "other")
    assert described(story, reviewed=marks) == [("added", None, "a")]


def test_a_file_that_went_out_of_sight_is_not_shown_as_deleted():
    story = Story(big="1", ignored="1")
    story.write("ignored", "2")
    story.changes.append(story.write("big", "2")._replace(seq=3, file_class="skipped", before=version("2"), after=None))
    assert described(story, without={"ignored"}) == []


def test_a_turn_is_its_own_changes():
    story = Story(a="0")
    for number in (1, 2, 2, 3):
        story.write("a", f"v{len(story.changes)}", by=Attribution("owner", "x", turn=Turn("k", "x", number=number)))
    (delta,) = net(change for change in story.changes if change.attribution.turn.number == 2)
    assert (delta.before, delta.after) == (version("v0"), version("v2"))
