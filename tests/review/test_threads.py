"""Reviews and threads on the controller."""

from diffwalker.tui.views.notes import stage_of

LINES = [f"line {number}\n" for number in range(40)]


def with_edits(*numbers):
    return "".join(f"edited {index}\n" if index in numbers else line for index, line in enumerate(LINES))


def test_drafts_go_as_one_review_and_a_claim_stands_out_from_a_fix(repo, start_review):
    repo.write("a.py", with_edits())
    review = start_review()
    review.edit("a.py", with_edits(5, 30))
    review.do("pane", "down", "annotate", "'Fix five", "live", "next_hunk", "down", "annotate", "'Fix thirty", "live")
    review.until(lambda: len(review.state.drafts) == 2)
    assert "2 drafts not sent" in review.do("retry").said

    review.do("send_review", "'Two things", "send").until(lambda: review.said.startswith("Review saved."))
    review.until(lambda: not any(note.undelivered for note in review.state.sent_notes))
    assert repo.run("inbox").out.count("Two things") == 1
    review.edit("a.py", with_edits(30).replace("line 5\n", "mended\n"))
    for note in review.state.sent_notes:
        repo.run("reply", note.id, "Fixed.")

    stages = ["replied", "replied, code unchanged"]
    review.until(lambda: [stage_of(note, review.state) for note in review.state.sent_notes] == stages)
    (since,) = review.do("session", "next_thread", "since_note").state.overlay.files
    assert "mended\n" in [since.loaded.document.new[row.new] for row in since.rows if row.kind == "changed" and row.new]
    assert review.do("since_note", "resolve").said == "Resolved; 1 left."
    assert "as they were" in review.do("next_thread", "since_note").state.overlay.warnings[0]

    review.do("live", "reply", "'It is not.", "send")
    review.until(lambda: review.state.sent_notes[1].replies[-1].body == "It is not.")
    assert [note.is_open for note in review.do("resolve").state.sent_notes] == [False, False]
    assert review.do("resolve").said == "Reopened."


def test_a_note_stays_under_its_line_through_an_edit_elsewhere_and_a_rename(repo, start_review):
    repo.write("a.py", with_edits())
    review = start_review()
    review.edit("a.py", with_edits(30))
    review.do("pane", "down", "explain", "send").until(lambda: review.state.sent_notes)
    review.do("live").edit("a.py", "top\n" + with_edits(30))
    repo.shell("mv a.py c.py")
    review.until(lambda: review.state.feed.changes == 3)

    for file in (review.do("top", "pane", "top", "older").state.file, review.do("session").state.file):
        ((_, position),) = file.notes
        assert file.loaded.document.new[position.line] == "edited 30\n" and file.shows("after", position.line)


def test_a_suggestion_starts_from_the_lines_and_an_unread_note_can_be_withdrawn(repo, review):
    review.edit("a.py", "one\nTWO\nthree\n")
    review.do("pane", "down", "annotate", "'Lower case:", "suggest")
    assert review.state.overlay.draft.body.startswith("Lower case:\n```suggestion\nTWO\n```")
    review.do("send").until(lambda: [note.status for note in review.state.sent_notes] == ["noted"])
    assert review.do("withdraw").state.notes == [] and repo.json("inbox") == []


def test_withdrawing_means_the_note_just_sent_and_not_an_older_one_on_its_line(repo, review):
    review.edit("a.py", "new\n")
    review.do("pane", "annotate", "'First", "send").until(lambda: review.state.sent_notes)
    review.until(lambda: not review.state.sent_notes[0].undelivered)
    repo.run("inbox")
    review.until(lambda: review.state.sent_notes[0].read_at)
    assert "c replies to it" in review.do("next_thread", "withdraw").said
    review.do("explain", "send").until(lambda: len(review.state.file.notes) == 2)
    review.do("resolve").until(lambda: any("may still get this note" in said for said in review.messages))
    assert [note.body for note in review.do("withdraw").state.sent_notes] == ["First"]


def test_a_renamed_file_keeps_its_notes_on_its_row(repo, review):
    review.edit("a.py", with_edits(1))
    review.do("annotate", "'Why?", "send").until(lambda: review.state.sent_notes)
    repo.shell("mv a.py moved.py")
    review.until(lambda: [note.body for note in review.state.notes_by_path.get("moved.py", ())] == ["Why?"])
