"""A guess reads as one, and no key removes it unasked."""

from tests.agents.players import Agent


def busy_turn(repo):
    """The agent edits a.py, and NOTES.md appears while it runs its tests."""
    claude = Agent("claude", repo)
    claude.send("UserPromptSubmit", prompt="Fix it")
    claude.writes("a.py", "fixed\n")
    claude.runs("pytest", meanwhile=lambda: repo.edit("NOTES.md", "mine\n"))
    claude.answers("Done.")
    return claude


def test_a_guess_reads_as_one_in_the_feed_in_blame_and_in_its_turn(repo, pane):
    screen = pane()
    busy_turn(repo)
    screen.sees("#2 probably claude", "during $ pytest").press("B").sees("#2 probably claude Fix it")
    screen.press("2").sees("? guess", "#2 only probably by claude")
    screen.press("1").resize(44, 30).sees("NOTES.md", "? guess")


def test_the_preview_of_an_undo_leaves_guesses_out_until_a_key_takes_them_in(repo, pane):
    screen = pane()
    busy_turn(repo)
    screen.sees("#2 probably").press("ctrl u").sees("Guesses, left out", "U apply to 1 file", "i include guesses")
    assert screen.find("+ one")[1] < screen.find("Guesses, left out")[1] < screen.find("- mine")[1]
    screen.press("i").sees("U apply to 2 files", "probably claude", without="Guesses, left out")
    screen.press("i", "U").sees("takes it back")
    assert [(repo.path / name).read_text() for name in ("a.py", "NOTES.md")] == ["one\ntwo\nthree\n", "mine\n"]


def test_a_file_of_a_turn_that_is_only_a_guess_takes_the_extra_key_too(repo, pane):
    screen = pane()
    busy_turn(repo)
    screen.sees("#2 probably").press("2").sees("A NOTES.md").press("U", "U").sees("Guesses, left out")
    assert (repo.path / "NOTES.md").exists()
    screen.press("i", "U").sees("takes it back")
    assert not (repo.path / "NOTES.md").exists()


def test_a_guess_in_the_feed_is_undone_with_the_extra_key(repo, pane):
    screen = pane()
    busy_turn(repo)
    screen.sees("#2 probably").press("U").sees("Guesses, left out", "i include guesses", without="U apply to")
    screen.press("i", "U").sees("takes it back")
    assert not (repo.path / "NOTES.md").exists()


def test_a_guess_that_comes_after_the_preview_can_be_included_in_the_new_one(repo, pane):
    screen, claude = pane(), Agent("claude", repo)
    claude.send("UserPromptSubmit", prompt="Fix it")
    claude.writes("a.py", "fixed\n")
    screen.sees("+ fixed").press("ctrl u").sees("U apply to 1 file")
    claude.writes("b.py", "fixed\n")
    claude.runs("pytest", meanwhile=lambda: repo.edit("NOTES.md", "mine\n"))
    screen.press("U").sees("nothing was written", "i include guesses")


def test_a_git_clean_is_undone_in_two_keys(repo, pane):
    repo.write("untracked.py", "precious\n")
    screen, claude = pane(), Agent("claude", repo)
    claude.send("UserPromptSubmit", prompt="Tidy")
    claude.runs("make tidy", meanwhile=lambda: (repo.git("clean", "-fdq"), repo.changes(1)))
    screen.sees("D untracked.py", "claude", "- precious").press("ctrl u", "U").sees("takes it back")
    assert (repo.path / "untracked.py").read_text() == "precious\n"


def test_a_preview_that_is_outdated_writes_nothing_and_shows_the_new_plan(repo, pane):
    screen = pane()
    screen.edit("a.py", "ONE\ntwo\nthree\n")
    screen.press("U")
    repo.edit("a.py", "ONE\ntwo\nthree\nfour\n")
    screen.press("U").sees("four", "U apply to 1 file")
    assert (repo.path / "a.py").read_text().startswith("ONE")
    screen.press("U").sees("takes it back")
    assert (repo.path / "a.py").read_text() == "one\ntwo\nthree\nfour\n"


def test_an_edit_by_hand_is_under_no_later_prompt(repo, pane):
    screen, claude = pane(), Agent("claude", repo)
    screen.edit("a.py", "mine\n")
    claude.send("UserPromptSubmit", prompt="Only a question")
    screen.sees("Only a question", "no files")
    assert not any(line[:36].lstrip(" ▌•").startswith("│") for line in screen.lines)


def test_a_key_corrects_the_author_and_blame_and_undo_follow(repo, pane):
    screen = pane()
    busy_turn(repo)
    screen.sees("#2 probably claude", "E who made it").press("B", "E").sees("Who made change 2?", "That was claude")
    screen.press("enter").sees("#2 by you", "#2 you", without="probably")
    screen.press("left", "ctrl u").sees("Undo turn 1", "U apply to 1 file", without="NOTES.md")


def test_what_git_brought_in_is_gits_and_is_not_left_to_review(repo, pane):
    repo.git("checkout", "-qb", "other")
    repo.write("a.py", "upstream\n")
    repo.commit()
    repo.git("checkout", "-q", "main")
    screen, claude = pane(), Agent("claude", repo)
    claude.send("UserPromptSubmit", prompt="Switch")
    claude.runs("git checkout other", meanwhile=lambda: (repo.git("checkout", "-q", "other"), repo.changes(1)))
    screen.sees("#1 by git", "+ upstream", without="probably").press("4").sees("Nothing is left to review")
    screen.press("3").sees("· by git", without=["✓", "· reviewed"])
