import random

import pytest

from diffwalker.content.document import Document
from diffwalker.history.lines import Followed, LineHistories
from diffwalker.history.revisions import revisions
from diffwalker.model.changes import GIT
from tests.undo.story import KeptStory, by, numbered

FUNCTION = "def total(prices):\n    return sum(price.amount for price in prices)\n"


def history(story):
    return LineHistories(story.read).of(story.changes)


def seqs(story, at=None):
    return [author and author.seq for author in history(story).authors(at)]


def test_each_line_has_the_change_that_wrote_it_at_any_version_and_through_a_rename():
    story = KeptStory(f="a\nb\nc\n")
    story.write("f", "a\nB\nc\n")
    story.move("f", "g", "top\na\nB\nc\n")
    story.write("g", "top\nB\nc\nend\n")
    assert seqs(story) == [2, 1, None, 3]
    assert seqs(story, 2) == [2, None, 1, None]
    assert seqs(story, 0) == [None, None, None]
    assert history(story).written_by({1, 3}) == [1, 3]


def test_lines_that_come_back_regain_their_first_author_though_other_edits_stay():
    story = KeptStory(f=numbered(9))
    story.write("f", numbered(9, _2="x", _3="y", _4="z"))
    story.write("f", numbered(9, _2="1", _3="y", _4="z"))
    story.write("f", numbered(9, _2="1", _3="y", _4="3"))
    story.write("f", numbered(9, _2="1", _3="2", _4="3", _8="other"))
    story.write("f", numbered(9, _2="x", _3="y", _4="z", _8="other"))
    assert seqs(story) == [None, 1, 1, 1, None, None, None, 4, None]


def test_a_deleted_file_that_returns_has_its_authors():
    story = KeptStory(f="a\n")
    story.write("f", "a\nb\n")
    story.delete("f")
    story.write("f", "a\nb\n")
    story.delete("f")
    story.write("f", "a\nb\nc\n")
    assert (seqs(story, 2), seqs(story, 3), seqs(story)) == ([], [None, 1], [None, 1, 5])


def test_a_common_line_written_elsewhere_is_a_new_line():
    story = KeptStory(f=numbered(9, _2="pass"))
    story.write("f", numbered(9))
    story.write("f", numbered(9, _7="pass"))
    assert seqs(story)[6] == 2


def test_moved_code_keeps_its_author_and_is_followed():
    story = KeptStory(f=numbered(9))
    story.write("f", FUNCTION + numbered(9))
    story.write("f", numbered(9) + FUNCTION)
    story.write("f", numbered(9) + FUNCTION.replace("total", "cost").replace("amount", "net"))
    assert seqs(story, 2)[-2:] == [1, 1]
    assert history(story).erased_by(2) == []
    assert history(story).follow(range(2), 1, 2) == Followed("unchanged", range(9, 11))
    assert history(story).follow(range(2), 1) == Followed("changed", range(9, 11))


def test_following_says_unchanged_changed_or_gone_in_both_directions():
    story = KeptStory(f="a\nb\nc\nd\n")
    story.write("f", "top\na\nb\nc\nd\n")
    story.write("f", "top\na\nB\nB2\nc\nd\n")
    story.write("f", "top\na\nd\n")
    story.write("f", "a\nb\nc\nd\nend\n")
    follow = history(story).follow
    assert follow(range(1, 3), 0, 1) == Followed("unchanged", range(2, 4))
    assert follow(range(1, 3), 0, 2) == Followed("changed", range(2, 5))
    assert follow(range(1, 3), 0, 3) == Followed("gone", range(2, 2))
    assert follow(range(1, 3), 0) == Followed("unchanged", range(1, 3))
    assert follow(range(2, 4), 2, 0) == Followed("changed", range(1, 2))
    assert follow(range(1), 1, 0).code == "gone"


def test_erased_lines_come_with_their_authors():
    story = KeptStory(f="a\nb\n")
    first = story.write("f", "a\nb\nmine\n", by=by("codex:1"))
    story.write("f", "b\n")
    story.write("f", "b\nmine\n")
    assert history(story).erased_by(2) == [(0, None), (2, first)]
    assert history(story).erased_by(2, until=3) == [(0, None)]


def test_one_more_edit_reads_one_more_body_and_a_sharper_attribution_shows():
    story = KeptStory(f="a\n")
    histories = LineHistories(story.read)
    story.write("f", "a\nb\n")
    histories.of(story.changes)
    story.changes[0] = story.changes[0]._replace(attribution=by("codex:1"))
    story.write("f", "a\nb\nc\n")
    story.reads = 0
    assert histories.of(story.changes).authors()[1].attribution.agent == "codex:1"
    assert story.reads == 1


def test_fewer_histories_are_kept_when_they_are_large():
    story = KeptStory()
    histories = LineHistories(story.read)

    def reads_for_the_first_of_eight(lines):
        files = [[story.write(f"{lines}-{n}", "".join(f"{n} {line}\n" for line in range(lines)))] for n in range(8)]
        for changes in files:
            histories.of(changes)
        story.reads = 0
        histories.of(files[-1])
        assert story.reads == 0
        histories.of(files[0])
        return story.reads

    assert reads_for_the_first_of_eight(lines=100) == 0
    assert reads_for_the_first_of_eight(lines=10_000) > 0


@pytest.mark.parametrize(
    ("ending", "encoding"), [("\r\n", "utf-8"), ("\r", "utf-8"), ("\n", "utf-16"), ("\n", "cp1252")]
)
def test_lines_are_numbered_as_the_screen_numbers_them(ending, encoding):
    old, new = (ending.join(["é", "form\ffeed", word, "end"]).encode(encoding) for word in ("old", "new"))
    story = KeptStory(f=old)
    story.write("f", new)
    assert len(Document.compare(old, new).new) == 4
    assert seqs(story) == [None, None, 1, None]


@pytest.mark.parametrize("seed", range(6))
def test_random_edits_keep_every_identity_on_one_text(seed):
    rng = random.Random(seed)

    def fresh():
        return rng.choice(["\n", "}\n", f"    value = compute({rng.random()})\n", f"x{rng.randrange(9)}\n"])

    versions = [[fresh() for _ in range(rng.choice([5, 2000]))]]
    story = KeptStory(f="".join(versions[0]))
    for _ in range(25):
        lines = list(rng.choice(versions) if rng.random() < 0.2 else versions[-1])
        for _ in range(rng.randrange(5)):
            start = rng.randint(0, len(lines))
            lines[start : start + rng.randrange(4)] = [fresh() for _ in range(rng.randrange(4))]
        versions.append(lines)
        story.write("f", "".join(lines))
    found, texts = history(story), {}
    for seq, lines in enumerate(versions):
        ids = found.identities(seq)
        assert len(set(ids)) == len(lines)
        assert all(texts.setdefault(line, text) == text for line, text in zip(ids, lines, strict=True))
    for old, new, revision in zip(
        versions, versions[1:], revisions("".join(v).encode() for v in versions), strict=False
    ):
        rebuilt = list(old)
        for edit, added in reversed(list(zip(revision.edits, revision.added, strict=True))):
            rebuilt[edit.old_start : edit.old_end] = [line.decode() + "\n" for line in added]
        assert rebuilt == new


def function(name, *body):
    return "".join([f"function {name}() {{\n", *(f"    {line};\n" for line in body), "}\n"])


BASE = function("base", "start(engine, options)")
OWN = function("own", "return totalOfAllPrices(cart)")
THEIRS = function("theirs", "return shippingCostsOf(order)")


@pytest.mark.parametrize("passes_through_upstream", [False, True])
def test_own_lines_keep_their_author_through_a_rebase_and_upstreams_are_gits(passes_through_upstream):
    story = KeptStory(f=BASE)
    story.write("f", BASE + OWN, by=by("claude:1"))
    if passes_through_upstream:
        story.write("f", BASE + THEIRS, by=GIT)
        assert seqs(story) == [None] * 3 + [2] * 3  # Its `}` is not the agent's.
    story.write("f", BASE + THEIRS + OWN, by=GIT)
    labels = [author and author.attribution.label for author in history(story).authors()]
    assert labels == [None] * 3 + ["by git"] * 3 + ["by claude"] * 3
    assert history(story).without({1}) == (BASE + THEIRS).encode()


def test_a_short_line_is_its_authors_inside_a_conflict_and_the_resolution_is_the_agents():
    story = KeptStory(f="top\nend\n")
    story.write("f", "top\nx = 1\nend\n", by=by("claude:1"))
    story.write("f", "top\ny = 2\nend\n", by=GIT)
    story.write("f", "top\n<<<<<<< HEAD\ny = 2\n=======\nx = 1\n>>>>>>> own\nend\n", by=GIT)
    story.write("f", "top\ny = 2\nx = 1\nz = x + y\nend\n", by=by("claude:1"))
    assert seqs(story) == [None, 2, 1, 4, None]


def test_an_author_that_turns_out_to_be_git_is_taken_into_account():
    story = KeptStory(f=BASE)
    histories = LineHistories(story.read)
    story.write("f", BASE + OWN, by=by("claude:1"))
    story.write("f", BASE + THEIRS)
    assert histories.of(story.changes).authors()[-1].seq == 1
    story.changes[1] = story.changes[1]._replace(attribution=GIT)
    assert histories.of(story.changes).authors()[-1].seq == 2


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-8-sig"])
def test_taking_changes_out_brings_back_what_they_removed_and_moved(encoding):
    def body(text):
        return text.encode(encoding)

    story = KeptStory(f=body(FUNCTION + numbered(9)))
    story.write("f", body(numbered(9, _3="x").replace("line 6\n", "") + FUNCTION))
    story.write("f", body("up\n" + numbered(9, _3="x").replace("line 6\n", "") + FUNCTION), by=GIT)
    taken_out = history(story).without({1}).decode(encoding)
    assert sorted(taken_out.splitlines()[:3]) == sorted(["up", *FUNCTION.splitlines()])
    assert taken_out.endswith(numbered(9))


@pytest.mark.parametrize("names", [("first", "second"), ("a", "b")])
def test_a_line_is_followed_to_its_own_function_when_two_alike_are_swapped(names):
    one, other = (f"def {name}(x):\n    if x is None:\n        return None\n    return x\n\n\n" for name in names)
    story = KeptStory(f=one + other)
    story.write("f", other + one)
    story.write("f", one)
    assert history(story).follow(range(8, 9), 0, 1) == Followed("unchanged", range(2, 3))
    assert history(story).follow(range(2, 3), 0, 1) == Followed("unchanged", range(8, 9))
    assert history(story).follow(range(8, 9), 0).code != "unchanged"


def test_authors_and_followed_lines_pass_through_formatting():
    story = KeptStory(**{"f.py": "a = 'one'\nb = 'two'\n"})
    story.write("f.py", "a = 'one'\nx=call( 1,2 )\nb = 'two'\n", by=by("claude:1"))
    story.write("f.py", 'a = "one"\nx = call(\n    1,\n    2,\n)\nb = "two"\n')
    story.write("f.py", 'a = "one"\nx = call(1, 2)\nb = "two"\nc = 3\n')
    assert seqs(story, 2) == [None, 1, 1, 1, 1, None]
    assert seqs(story) == [None, 1, None, 3]
    assert history(story).follow(range(1, 2), 1, 2) == Followed("unchanged", range(1, 5))
    assert history(story).follow(range(1, 2), 1) == Followed("unchanged", range(1, 2))
    assert history(story).follow(range(1, 5), 2, 1) == Followed("unchanged", range(1, 2))
    assert history(story).without({1}, 2) == b'a = "one"\nb = "two"\n'


def test_an_indentation_that_changes_behaviour_is_authorship():
    story = KeptStory(**{"f.py": "if a:\n    b()\n    c()\n"})
    story.write("f.py", "if a:\n    b()\nc()\n")
    assert seqs(story) == [None, None, 1]
