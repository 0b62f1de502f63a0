"""The operations on notes and drafts, on a real session."""

import pytest

from diffwalker.base.errors import UsageError
from diffwalker.model.notes import Draft
from diffwalker.operations import notes
from diffwalker.operations.declaration import operations
from diffwalker.operations.inbox import answer_note
from tests.review.headless import HeadlessReview


@pytest.fixture
def review(repo):
    review = HeadlessReview(repo)
    review.edit("a.py", "one\nTWO\nthree\n")
    review.session = review.controller.session
    review.run = lambda operation, *arguments: review.call(operation(review.session, *arguments))
    review.anchor = review.call(review.session.notes.target(1, "after", (2, 2)))
    yield review
    review.stop()


def bodies(review):
    return sorted(draft.body for draft in review.call(review.session.notes.drafts()))


def kept_draft(review, body):
    return review.run(notes.save_draft, review.run(notes.open_note, review.anchor).draft._replace(body=body), "")


def test_a_draft_that_two_editors_change_keeps_both_texts(review):
    draft, seen, _ = kept_draft(review, "First")
    review.run(notes.save_draft, draft._replace(body="First, and more"), seen)

    stale = [review.run(notes.save_draft, draft._replace(body="First, or not"), seen) for _ in range(2)]
    review.run(notes.save_draft, stale[0].draft._replace(body="First, or not at all"), stale[0].seen)

    assert "changed elsewhere" in stale[0].message
    assert bodies(review) == ["First, and more", "First, or not at all"]


def test_sending_and_withdrawing_a_stale_draft_leaves_the_newer_one(review):
    draft, seen, _ = kept_draft(review, "Half")
    review.run(notes.save_draft, draft._replace(body="Half and the rest"), seen)

    (sent,) = review.run(notes.send_note, draft._replace(body="Half."), seen).notes
    review.run(notes.withdraw, sent.id)

    assert bodies(review) == ["Half and the rest"]


def test_a_discarded_draft_can_be_recalled_and_a_blank_one_is_none(review):
    draft, seen, _ = kept_draft(review, "Worth keeping")

    review.run(notes.discard_draft, draft._replace(body="Worth keeping, really"), seen)
    review.run(notes.save_draft, draft._replace(body=""))
    kept_draft(review, "  \n")
    assert bodies(review) == []

    review.run(notes.recall_draft)
    assert bodies(review) == ["Worth keeping, really"]


def test_a_ready_made_request_is_opened_first_and_sent_once(review):
    first, second = (review.run(notes.ask_to_undo, review.anchor).draft for _ in range(2))
    assert first.body == "Please undo this change." and review.call(review.session.notes.all()) == []

    review.run(notes.send_note, first)

    assert "already" in review.run(notes.send_note, second).message
    assert len(review.call(review.session.notes.all())) == 1


def test_a_reply_is_unread_until_seen_even_in_a_resolved_thread(review):
    (note,) = review.run(notes.send_note, Draft("0123456789ab", review.anchor, "Why?")).notes
    review.call(review.session.notes.deliver())
    review.run(notes.resolve, note.id)

    answer_note(note.id, "Because.", "bob")

    review.until(lambda: review.call(review.session.notes.thread(note.id)).unread_replies == 1)
    assert review.run(notes.see_replies, note.id).notes[0].unread_replies == 0


def test_arguments_come_as_json_and_are_checked(review):
    draft = Draft("0123456789ab", review.anchor, "Sent from a page").to_json()
    save = operations()["save_draft"]

    assert review.run(save.run, {"draft": draft}).draft.target == review.anchor
    for wrong in ({}, {"draft": 1}, {"draft": draft | {"target": {"seq": "1"}}}, {"draft": draft, "seen": 2}):
        with pytest.raises(UsageError):
            review.run(save.run, wrong)


def test_annotate_takes_a_path_and_lines_of_any_file(repo):
    repo.write("src/c.py", "x\ny\n")
    repo.watch(quiet_window_ms=20)
    repo.write("a.py", "zero\none\ntwo\nthree\n")

    (changed,) = repo.json("annotate", "a.py:1-2", "-m", "New")
    (unchanged,) = repo.json("annotate", "c.py:2", "-m", "Old", cwd=repo.path / "src")
    repo.edit("src/c.py", "w\nx\ny\n")

    assert (changed["seq"], changed["line_start"], changed["line_end"]) == (1, 1, 2)
    assert (unchanged["seq"], unchanged["path"], unchanged["quote"]) == (None, "src/c.py", "  y")
    assert [note["current_line"] for note in repo.json("annotations")] == [1, 3]
    assert "[diff-walker] src/c.py:2\n>   y\nOld" in repo.run("inbox", "--agent", "bob").out
    assert "no line 9" in repo.run("annotate", "b.py:9", "-m", "x", expect=1).err
    assert "no file nowhere.py" in repo.run("annotate", "nowhere.py:1", "-m", "x", expect=1).err
